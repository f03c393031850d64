"""Scores written replies on every set, at default settings. With --stock, also the stock recipe, and both sides' times.

DESKMATE_MODEL chooses the model. The model's outputs are kept in the home, so a second pass takes minutes.
"""

import argparse
import asyncio
import json
import statistics
from dataclasses import replace
from pathlib import Path

import reply_sets
from deskmate.app import open_app
from deskmate.inference.chat_model import ChatModel
from deskmate.settings import Settings
from harness import load_scorer, write_lines
from model_cache import cached_app
from stock import Stock, pdf_pages

SIZES = {"syllabi": 250}  # The other sets are asked whole.


def scorer_for(options, name):
    return load_scorer(options.tools / ("score_answers.py" if name == "syllabi" else "score_replies.py"))["score"]


async def score_sets(options, sets):
    async with cached_app(options.home) as app:
        for name, chosen in sets.items():
            asked = chosen.questions
            answers = [answer async for answer in reply_sets.answered(app, asked, quote_only=options.quote_only)]
            write_lines(options.home / f"replies-{options.part}-{name}.jsonl", answers)
            print(json.dumps({name: scorer_for(options, name)(asked, answers)}), flush=True)


async def timed(options, questions):
    """One at a time, with the models loaded and no output kept."""
    async with open_app(Settings(home=options.home)) as app:
        await app.conversation.warm_up()
        return [answer async for answer in reply_sets.answered(app, questions, at_once=1)]


def compare_with_stock(options, sets):
    """On the questions of each set that stand alone, since the stock recipe has no threads."""
    stock, settings, asked = Stock(), Settings(), {}
    for name, chosen in sets.items():
        asked[name] = [row for row in chosen.questions if not (row.get("thread") or row.get("earlier"))]
        for course in {row["course"] for row in asked[name]}:
            path = chosen.documents[course]
            stock.add(course, [file.read_text() for file in path.iterdir()] if path.is_dir() else pdf_pages(path))
    questions = [row for rows in asked.values() for row in rows]
    ours = asyncio.run(timed(options, questions))
    theirs = [stock.answer(row, ChatModel.named(settings.model, settings.cache).path) for row in questions]
    for side, answers in (("deskmate", ours), ("stock", theirs)):
        scores = {name: scorer_for(options, name)(rows, answers) for name, rows in asked.items()}
        median = statistics.median(answer["timings"]["total_s"] for answer in answers)
        print(json.dumps({side: {"median_total_s": round(median, 2), **scores}}), flush=True)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds replies/ and syllabusqa/")
    parser.add_argument("--tools", type=Path, required=True, help="holds score_replies.py and score_answers.py")
    parser.add_argument("--home", type=Path, required=True, help="a scratch DESKMATE_HOME, reused between runs")
    parser.add_argument("--part", choices=["tune", "report"], default="report")
    parser.add_argument(
        "--only",
        nargs="+",
        default=reply_sets.NAMES,
        metavar="SET[:N]",
        help=f"each with its first N questions, among {', '.join(reply_sets.NAMES)}",
    )
    return parser


def chosen_sets(options):
    """The sets that were asked for, with their documents added to the home."""
    sets = {}
    for name, _, most in (wanted.partition(":") for wanted in options.only):
        chosen = reply_sets.load(options.data, name, options.part)
        reply_sets.add_documents(options.home, chosen)
        sets[name] = replace(chosen, questions=chosen.questions[: int(most) if most else SIZES.get(name)])
    return sets


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--quote-only", action="store_true")
    parser.add_argument("--stock", action="store_true", help="compare with the stock recipe instead")
    options = parser.parse_args()
    sets = chosen_sets(options)
    compare_with_stock(options, sets) if options.stock else asyncio.run(score_sets(options, sets))
