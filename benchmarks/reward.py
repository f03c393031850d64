"""Trains the reward model on people's preferences, and scores it on the questions that were held out."""

import argparse
import asyncio
import gzip
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, permutations
from pathlib import Path
from statistics import fmean

from deskmate.inference.encoders import Encoders
from deskmate.settings import Settings
from harness import deskmate, given_lines, import_lessons

GRADES = ["Bad", "Could be Improved", "Acceptable", "Excellent"]


def read(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def feedbackqa(data):
    """Of two answers, the one with the higher mean rating is preferred."""
    rows = sorted(read(data / "feedbackqa/train.jsonl.gz"), key=lambda row: row["question"])
    for question, group in groupby(rows, lambda row: row["question"]):
        answers = {row["answer"]: fmean(map(GRADES.index, row["ratings"])) for row in group}
        means = list(answers.values())
        pairs = [(a, b) for a, b in permutations(range(len(means)), 2) if means[a] > means[b]]
        if pairs:
            yield {"question": question, "answers": list(answers), "preferences": pairs}


def qa_rankings(data):
    for row in read(data / "qa_rankings/rankings.jsonl.gz"):
        yield {key: row[key] for key in ("question", "answers", "preferences")}


def accuracy(rankings, scores):
    margins = [
        scores[row["question"], row["answers"][winner]] - scores[row["question"], row["answers"][loser]]
        for row in rankings
        for winner, loser in row["preferences"]
    ]
    return round(fmean(0.5 if margin == 0 else margin > 0 for margin in margins), 3)


def measure(rankings, home):
    import_lessons(home, rankings)
    exported = map(json.loads, deskmate(home, "feedback", "export", "--format", "reward").splitlines())
    held_out = {row["prompt"][0]["content"] for row in exported if row["split"] == "test"}
    start = time.monotonic()
    deskmate(home, "train", "reward")
    seconds = round(time.monotonic() - start)
    tested = [row for row in rankings if row["question"].strip() in held_out]
    pairs = [(row["question"], answer) for row in tested for answer in row["answers"]]
    scored = given_lines(home, [{"question": question, "answer": answer} for question, answer in pairs], "score")
    untuned = asyncio.run(Encoders(Settings().cache, ThreadPoolExecutor(2)).reranker.run(pairs))[:, 0]
    rivals = {
        "reward model": [row["reward"] for row in scored],
        "untuned reranker": untuned,
        "longer wins": [len(answer) for _, answer in pairs],
    }
    sizes = {"questions": len(tested), "pairs": sum(len(row["preferences"]) for row in tested), "training_s": seconds}
    return sizes | {name: accuracy(tested, dict(zip(pairs, scores, strict=True))) for name, scores in rivals.items()}


if __name__ == "__main__":
    sources = {source.__name__: source for source in (feedbackqa, qa_rankings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds feedbackqa/ and qa_rankings/")
    parser.add_argument("--only", nargs="+", choices=sources, default=sources)
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as home:
            print(json.dumps({name: measure(list(sources[name](options.data)), home)}), flush=True)
