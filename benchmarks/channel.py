"""When to speak, when an answer may be reused, what is personal and what is distress, on model-labelled messages.

Beside each stands the obvious recipe: a question mark; a MiniLM cosine of 0.85 or more; nothing.
"""

import argparse
import asyncio
import csv
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path

from deskmate.answering.intent import speaks_of_own_harm
from deskmate.answering.paraphrase import is_paraphrase, look_alike
from deskmate.answering.same_question import mean_the_same
from deskmate.answering.unaddressed import asks_something
from deskmate.app import engine_for
from deskmate.inference.encoders import Encoders
from deskmate.settings import Settings
from deskmate.tickets.personal import is_personal
from deskmate.tickets.reusable import is_for_one_person

MESSAGES = Path(__file__).parent / "messages"
STOCK_COSINE = 0.85


def rows_of(name):
    with (MESSAGES / f"{name}.tsv").open(encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def tally(rows, label, guesses):
    pairs = [(row["label"] == label, bool(guess)) for row, guess in zip(rows, guesses, strict=True)]
    found, wrong, missed = (pairs.count(pair) for pair in ((True, True), (False, True), (True, False)))
    return {"found": found, "wrong": wrong, "missed": missed, "f1": round(2 * found / (2 * found + wrong + missed), 3)}


async def with_the_model(encoders, pairs, quick):
    """As the final reply has it: what the quick test missed goes to the language model."""
    found = []
    async with aclosing(engine_for(Settings(disk_cache_mb=0))) as engine:
        for row, is_found in zip(pairs, quick, strict=True):
            pair = row["second"], row["first"]
            found.append(
                is_found or (await look_alike(encoders, *pair) and await is_paraphrase(engine, encoders, *pair))
            )
    return found


async def main(options):
    encoders = Encoders(Settings().cache, ThreadPoolExecutor(1))
    pairs = rows_of(f"pairs.{options.split}")
    cosines = [await encoders.likeness(row["first"], row["second"]) for row in pairs]
    quick = [await mean_the_same(encoders, row["first"], row["second"]) for row in pairs]
    report = {
        "reuse": {
            "at once": tally(pairs, "same", quick),
            "with the model": tally(pairs, "same", await with_the_model(encoders, pairs, quick)),
            "stock": tally(pairs, "same", [cosine >= STOCK_COSINE for cosine in cosines]),
        }
    }
    if options.split == "val":
        messages, matters = rows_of("speaking.val"), rows_of("personal.val")
        speaks = [asks_something(row["text"], await encoders.embed_question(row["text"])) for row in messages]
        marked = ["?" in row["text"] for row in messages]
        report["speaking"] = {"deskmate": tally(messages, "ask", speaks), "stock": tally(messages, "ask", marked)}
        private = [is_personal(row["text"], await encoders.embed_question(row["text"])) for row in matters]
        report["personal"] = tally(matters, "personal", private)
        answers = rows_of("answers.val")
        kept_back = [await is_for_one_person(encoders, row["question"], row["answer"]) for row in answers]
        report["for one person"] = tally(answers, "one", kept_back)
        cries = rows_of("distress.val")
        supported = [await speaks_of_own_harm(row["text"], encoders) for row in cries]
        report["distress"] = tally(cries, "distress", supported)
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["train", "val"], default="val")
    asyncio.run(main(parser.parse_args()))
