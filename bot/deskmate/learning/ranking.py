"""Drafts several answers to one question for staff to rank, and turns their ranking into training data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from deskmate.answering.dry_run import DryRun
from deskmate.answering.write import as_statement
from deskmate.documents.split import with_heading
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Tuning
from deskmate.messages import AnswerSource, Rating
from deskmate.tickets.lessons import Lesson, preferences_in

MOST_DRAFTS = 8


@dataclass(frozen=True)
class Drafts:
    quotes: Sequence[AnswerSource]
    answers: Sequence[str]
    """As the model wrote them, without the checks that a student's answer goes through."""

    @property
    def passages(self) -> list[str]:
        return [with_heading(quote.heading, quote.text) for quote in self.quotes]


async def drafts_for(dry_run: DryRun, course_id: int | None, question: str, tuning: Tuning, count: int) -> Drafts:
    prepared = await dry_run.prepare(course_id, question, tuning)
    if not (prepared.quotes and (prompt := await dry_run.prompt(prepared))):
        raise DeskmateError(
            "The documents have nothing on that, so there is nothing to rank. Write the answer yourself."
        )
    answers: dict[str, None] = {}
    for seed in range(3 * count):
        if len(answers) < count and (answer := as_statement(await dry_run.draft(prompt, tuning, seed))):
            answers[answer] = None
    return Drafts(prompt.sources, list(answers))


def order_in(typed: str, count: int) -> list[int]:
    order = [int(digit) - 1 for digit in re.findall("[0-9]", typed)]
    is_sound = order and len(set(order)) == len(order) and all(0 <= number < count for number in order)
    if not (is_sound or typed.strip().lower() == "none"):
        raise DeskmateError(f'Nothing was saved. Type numbers from 1 to {count}, each at most once, or "none".')
    return order


def lessons_from(blank: Lesson, order: Sequence[int]) -> list[Lesson]:
    """`order` lists the indices of the right answers, best first. The lesson's other answers count as wrong."""
    wrong = [number for number in range(len(blank.answers)) if number not in order]
    thumbs = [*((number, Rating.UP) for number in order[:1]), *((number, Rating.DOWN) for number in wrong)]
    lessons = [replace(blank, answers=[blank.answers[number]], rating=rating) for number, rating in thumbs]
    pairs = preferences_in([*([number] for number in order), wrong])
    return [*lessons, replace(blank, preferences=pairs)] if pairs else lessons
