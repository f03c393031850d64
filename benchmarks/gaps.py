"""Measures how questions are grouped into gaps, on model-labelled pairs and lists: `gaps.py train` or `gaps.py val`."""

import asyncio
import csv
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

from deskmate.gaps.grouping import Grouper
from deskmate.inference.encoders import Encoders
from deskmate.settings import Settings


def rows_of(name):
    with (Path(__file__).parent / "messages" / name).open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))[1:]


async def gap_numbers(grouper, questions):
    gaps, numbers = {}, []
    for question in questions:
        meaning = await grouper.meaning_of(question)
        numbers.append(await grouper.gap_for(meaning, gaps) or len(gaps) + 1)
        gaps.setdefault(numbers[-1], []).append(meaning)
    return numbers


def joined(pairs):
    """Of the pairs that belong together and of those that do not, how many were put in one gap."""
    own = {"same": [is_joined for is_same, is_joined in pairs if is_same]}
    own["different"] = [is_joined for is_same, is_joined in pairs if not is_same]
    return {label: f"{sum(found)} of {len(found)}" for label, found in own.items()}


async def main(part):
    grouper = Grouper(Encoders(Settings().cache, ThreadPoolExecutor(1)))
    pairs = [(row[0] == "same", await gap_numbers(grouper, row[1:]) == [1, 1]) for row in rows_of(f"pairs.{part}.tsv")]
    print(json.dumps({"paraphrases and near misses": joined(pairs)}))
    labels, questions = zip(*rows_of(f"gaps.{part}.tsv"), strict=True)
    numbers = await gap_numbers(grouper, questions)
    pairs = [(a[0] == b[0], a[1] == b[1]) for a, b in combinations(zip(labels, numbers, strict=True), 2)]
    print(json.dumps({"a course's list": joined(pairs), "gaps": len(set(numbers)), "labelled": len(set(labels))}))
    for number, label, question in sorted(zip(numbers, labels, questions, strict=True)):
        print(number, label, question, sep="\t", file=sys.stderr)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
