"""Counts the planted contradictions that `deskmate conflicts` finds in real syllabi, and its false alarms.

Each syllabus is first a course by itself, in which anything found counts as a false alarm. It then gets a second
document, made of its rows in planted/. Most rows contradict a line of the syllabus, which has the word in `against`.
The rows of kind "agrees" restate a line, and must not be reported.
"""

import argparse
import asyncio
import csv
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

from deskmate.app import open_app
from deskmate.courses.catalog import find_course
from deskmate.documents.library import Upload
from deskmate.services.actor import OPERATOR
from deskmate.services.conflicts import find_conflicts, list_conflicts
from deskmate.settings import Settings


async def conflicts_after_adding(app, course, name, data, totals):
    """The two lines of each conflict in the course."""
    await app.library.add(course, Upload(name, data))
    course_id, started = await app.pool.run(find_course, course), time.process_time()
    [_ async for _ in find_conflicts(app, OPERATOR, course_id)]
    totals[f"CPU seconds on {name}"] += round(time.process_time() - started, 1)
    return {one.number: [side.line for side in one.sides] for one in await list_conflicts(app, OPERATOR, course_id)}


async def measure(app, syllabus, plants, totals):
    course = syllabus.stem[:40]
    untouched = await conflicts_after_adding(app, course, "syllabus.pdf", syllabus.read_bytes(), totals)
    notes = "\n\n".join(f"# {plant['heading']}\n\n{plant['text']}" for plant in plants)
    found = await conflicts_after_adding(app, course, "notes.md", notes.encode(), totals)
    unexplained = {number: lines for number, lines in found.items() if number not in untouched}
    for plant in (plant for plant in plants if plant["kind"] != "agrees"):
        hits = [
            number
            for number, (old, new) in unexplained.items()
            if new.text == plant["text"] and plant["against"].lower() in old.in_context.lower()
        ][:1]
        totals.update(
            {"planted": 1, "found": bool(hits), f"{plant['kind']}s planted": 1, f"{plant['kind']}s found": bool(hits)}
        )
        print(
            "found " if hits else "MISSED", plant["text"], *(f"<> {unexplained.pop(number)[0].text}" for number in hits)
        )
    for label, alarms in (
        ("false alarms in untouched syllabi", untouched),
        ("other reports after planting", unexplained),
    ):
        totals[label] += len(alarms)
        for old, new in alarms.values():
            print(f"{label.upper()}, {course}: {old.text} <> {new.text}")
    totals["most false alarms in one"] = max(totals["most false alarms in one"], len(untouched))
    totals["syllabi"] += 1


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="SyllabusQA, with its folder documents/")
    parser.add_argument("--split", choices=["train", "val"], default="val")
    options, totals = parser.parse_args(), Counter()
    with (Path(__file__).parent / "planted" / f"{options.split}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    with tempfile.TemporaryDirectory() as home:
        async with open_app(Settings(home=Path(home), database_url=None)) as app:
            for course, plants in groupby(rows, lambda row: row["course"]):
                await measure(app, options.data / "documents" / f"{course}.pdf", list(plants), totals)
    for label, total in sorted(totals.items()):
        print(f"{label}: {total:g}")


if __name__ == "__main__":
    asyncio.run(main())
