"""Finds the lines that belong to another number than the one asked about: CC5 for CC4, week 8 for week 11.

The reranker can hardly tell such lines apart, and each has a date or a figure that would pass for the answer.
"""

import re
from collections.abc import Mapping, Set

from deskmate.documents.passages import Line, Pages, Place, StoredPassage
from deskmate.documents.split import LineKind
from deskmate.text.coursework import codes, is_about_other_work, items, names_another_code
from deskmate.text.dates import dates_in, weeks_in

_PROBLEM = r"(?:problem|question|exercise|task|step|item) ?#?(\d\d?)\b"
ASKED_PROBLEM = re.compile(rf"(?i)\b{_PROBLEM}")
_PROBLEM_LABEL = re.compile(rf"(?i){_PROBLEM}|\(?(\d\d?)[.)](?!\d)")
_SHEET = re.compile(r"(?i)sheet|\b(?:exercises|problems|tasks)\b")


def with_problem_named(question: str, passage: StoredPassage, text: str) -> str:
    """A text from the passage, with "2." written as "exercise 2:" if the passage is of a sheet and that is asked about.

    A sheet seldom says what it calls its items, and the reranker does not connect a bare number with the question.
    """
    title = f"{passage.document}\n{passage.heading}"
    if not (items(title) or _SHEET.search(title)):
        return text
    for asked in ASKED_PROBLEM.finditer(question):
        if not is_about_other_work(question, title):
            text = re.sub(rf"(?m)^\(?{asked[1]}[.)] ", f"{asked[0]}: ", text)
    return text


def of_other_items(question: str, pages: Pages) -> set[Place]:
    lines = [*_of_other_codes(question, pages), *_of_other_weeks(question, pages), *_of_other_problems(question, pages)]
    return {line.place for line in lines}


def _of_other_codes(question: str, pages: Pages) -> list[Line]:
    """The lines on CC5, and the other days of a schedule in which CC4 has its own."""
    if not (asked := codes(question)):
        return []
    own = {line for line in pages if asked & codes(line.in_context) or items(question) & items(line.in_context)}
    schedules = {line.passage.version_id for line in own if line.kind is LineKind.ROW}
    rows = {line for line in pages if line.kind is LineKind.ROW and line.passage.version_id in schedules}
    return [
        line
        for line in pages
        if names_another_code(question, line.in_context) or (line in rows and line not in own and dates_in(line.text))
    ]


def _of_other_weeks(question: str, pages: Pages) -> list[Line]:
    asked = weeks_in(question)
    if len(asked) != 1 or asked[0].is_range or re.search(r"(?i)\b(before|after|until|by|since|from)\b", question):
        return []
    rows = {line: weeks[0] for line in pages if line.kind is LineKind.ROW and (weeks := weeks_in(line.text))}
    numbers = {line: week.week for line, week in rows.items() if not week.is_range}
    return _beside_the_one_asked(numbers, {asked[0].week})


def _of_other_problems(question: str, pages: Pages) -> list[Line]:
    if not (asked := {int(number) for number in ASKED_PROBLEM.findall(question)}):
        return []
    labels = {line: _PROBLEM_LABEL.match(pages.opening_of(line).text) for line in pages}
    return _beside_the_one_asked({line: int(label[1] or label[2]) for line, label in labels.items() if label}, asked)


def _beside_the_one_asked(numbers: Mapping[Line, int | None], asked: Set[int | None]) -> list[Line]:
    """The lines with other numbers, in each document that has a line with the number that was asked about."""
    versions = {line.passage.version_id for line, number in numbers.items() if number in asked}
    return [line for line, number in numbers.items() if number not in asked and line.passage.version_id in versions]
