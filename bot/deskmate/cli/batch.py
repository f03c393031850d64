"""`ask --batch`, which reads questions as JSON lines and prints the answers as JSON lines in the same order."""

import asyncio
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from deskmate.answering.records import check_question
from deskmate.app import App
from deskmate.cli.common import (
    default_course,
)
from deskmate.cli.output import print_json
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Identity, Question, answer_json
from deskmate.progress import progress_bar
from deskmate.text.json_lines import by_plain_keys, json_lines, read_text

_TURNS = TypeAdapter(list[tuple[str, str]])


@dataclass(frozen=True)
class BatchLine:
    place: str
    """The file and line number, for error messages."""
    id: object
    course: str | None
    question: str
    thread: str | None
    earlier: list[tuple[str, str]]


def read_batch(path: Path) -> list[BatchLine]:
    """Checks every line first, so that a mistake near the end does not waste a long run."""
    lines = json_lines(read_text(path))
    return [_row(by_plain_keys(row), number, f"{path}, line {number}") for number, row in lines]


def _row(fields: dict[str, Any], number: int, place: str) -> BatchLine:
    try:
        check_question(fields["question"])
    except (KeyError, TypeError) as error:
        raise DeskmateError(
            f'{place} is not a question. Write each line as {{"id": 1, "course": "NAME", "question": "TEXT"}}.'
        ) from error
    except DeskmateError as error:
        raise DeskmateError(f"{place}: {error}") from error
    course, thread = (None if fields.get(key) is None else str(fields[key]) for key in ("course", "thread"))
    try:
        earlier = _TURNS.validate_python(fields.get("earlier") or [])
    except ValidationError as error:
        raise DeskmateError(f'{place}: write "earlier" as a list of pairs, [["QUESTION", "REPLY"]].') from error
    return BatchLine(place, fields.get("id", number), course, fields["question"], thread, earlier)


async def answer_batch(
    app: App,
    rows: list[BatchLine],
    asker: Identity,
    course: str | None,
    thread: str | None,
    *,
    quote_only: bool,
    parallel: int,
) -> None:
    """Answers several questions at once, but those of one thread in turn, since each may follow up on the last."""
    courses: dict[str | None, int | None] = {}
    for row in rows:
        try:
            if row.course not in courses:
                courses[row.course] = await default_course(app, row.course or course)
        except DeskmateError as error:
            raise DeskmateError(f"{row.place}: {error}") from error
    await app.conversation.warm_up(quote_only=quote_only)
    free = asyncio.Semaphore(parallel)
    latest: dict[str, asyncio.Task[Answer]] = {}

    async def answer(question: Question, row: BatchLine, previous_turn: asyncio.Task[Answer] | None) -> Answer:
        async with free:
            if previous_turn:
                await previous_turn
            return await app.conversation.final_answer(question, quote_only=quote_only, earlier=row.earlier)

    tasks = []
    for row in rows:
        question = Question(row.question, asker, courses[row.course], row.thread or thread or uuid.uuid4().hex)
        tasks.append(asyncio.create_task(answer(question, row, latest.get(question.thread))))
        latest[question.thread] = tasks[-1]
    try:
        with progress_bar("Answering", len(rows)) as update:
            for row, task in zip(rows, tasks, strict=True):
                print_json(answer_json(await task, row.id))
                update(advance=1)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
