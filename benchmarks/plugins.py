"""What the calendar and the calculator answer, and which questions of other sets they take.

The chooser and the tools are called directly, on documents that are read but not indexed, so a run takes minutes.
"""

import argparse
import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

import deskmate_calculator
import deskmate_calendar
from deskmate.documents.formats import readers_by_suffix
from deskmate.inference.encoders import Encoders
from deskmate.plugin import Document, Passage, Person
from deskmate.plugins.tools import ToolChooser
from deskmate.settings import Settings
from deskmate_calendar.review import review
from harness import read_lines

MESSAGES = Path(__file__).parent / "messages"
TOOLS = [*deskmate_calculator.deskmate_tools(), *deskmate_calendar.deskmate_tools()]
NOW = datetime(2026, 10, 6, 10, tzinfo=UTC)  # A Tuesday in week 5 of term.md.
run = asyncio.new_event_loop().run_until_complete
chooser = ToolChooser(Encoders(Settings().cache, ThreadPoolExecutor(1)), Settings().cache)


class Course:
    """As much of a plugin's context as the tools use. Its search finds every document."""

    zone, asker = UTC, Person("terminal:staff", is_staff=True)

    def __init__(self, paths, is_confirmed=False):
        self.course, self.storage, self.settings = (
            f"{paths[0]} {is_confirmed}",
            {},
            deskmate_calendar.CalendarSettings(),
        )
        self._blocks = {path.name: list(readers_by_suffix()[path.suffix].read(path.read_bytes())) for path in paths}
        words = ""
        while is_confirmed and "1. " in review(self, words):
            words = "confirm all"

    def now(self):
        return NOW

    def documents(self):
        return [Document(name, NOW, "1") for name in self._blocks]

    def read(self, name):
        return self._blocks[name]

    def search(self, query):
        return [Passage(" ".join(b.text for b in blocks), name, "", "") for name, blocks in self._blocks.items()]

    def closeness(self, text, groups):
        return run(chooser.closeness(text, groups))

    def send(self, text, once):
        return True

    def ask(self, question):
        """The name of the tool that answers, and its reply."""
        fitting = (TOOLS[number] for number in run(chooser.fitting(question, TOOLS)))
        return next(((tool.name, text) for tool in fitting if (text := tool.run(self, question))), ("none", ""))


def rows_of(name):
    return [line.split("\t") for line in (MESSAGES / name).read_text("utf-8").splitlines() if line[0] != "#"]


def chosen_tools():
    course, right = Course([Path(str(files("deskmate.example"))) / "syllabus.md"], is_confirmed=True), 0
    for label, question in (rows := rows_of("tools.val.tsv")):
        right += (chosen := course.ask(question)[0]) == label
        if chosen != label:
            print(f"{chosen}, not {label}: {question}")
    return f"{right} of {len(rows)}"


def worked_out():
    course, verdicts = Course([MESSAGES / "term.md"], is_confirmed=True), Counter()
    for expected, question in rows_of("term.val.tsv"):
        reply = course.ask(question)[1][:400]
        if expected == "-":
            verdict = "taken wrongly" if reply else "rightly left to the documents"
        else:
            verdict = "missed" if not reply else "right" if all(x in reply for x in expected.split("|")) else "wrong"
        verdicts[verdict] += 1
        if "right" not in verdict:
            print(f"{verdict}: {question} {reply!r}")
    return verdicts


def taken(questions, documents):
    """Prints each reply, to be read. `documents` holds a file or a folder for each course."""
    courses, count = {}, 0
    for row in (rows := read_lines(questions)):
        if row["course"] not in courses:
            [path] = [path for path in documents.iterdir() if row["course"] in (path.name, path.stem)]
            courses[row["course"]] = Course(sorted(path.iterdir()) if path.is_dir() else [path])
        if reply := courses[row["course"]].ask(row["question"])[1]:
            print(f"{row['question']}\n    {reply[:400]!r}\n    Reference: {row.get('answer') or row.get('answers')}")
            count += 1
    return f"{count} of {len(rows)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", nargs=2, type=Path, action="append", default=[], metavar=("QUESTIONS", "DOCUMENTS"))
    sets = parser.parse_args().set
    report = {"right tool": chosen_tools(), "term": worked_out()}
    print(json.dumps(report | {f"taken of {pair[0]}": taken(*pair) for pair in sets}, indent=2))
