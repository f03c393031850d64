"""Lessons: feedback that is not about a stored answer, such as imported ratings and the examples that staff write."""

import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Rating
from deskmate.text import printable
from deskmate.tickets import sql

MAX_CHARACTERS = 200_000
NO_ANSWER = "no answer"
"""What staff teach as the answer to a question on which the bot should not guess."""


@dataclass(frozen=True)
class Lesson:
    course_id: int | None
    question: str
    answers: Sequence[str]
    rating: Rating | None = None
    """Set if the lesson rates a single answer. A lesson with several has `preferences`, as (better, worse)."""
    preferences: Sequence[tuple[int, int]] = ()
    passages: Sequence[str] = ()
    rater: str | None = None
    is_staff: bool = True
    origins: Sequence[str] = ()
    is_safety: bool = False
    question_id: int | None = None
    """Set if a student asked the question."""


def lesson_text(typed: str, name: str) -> str:
    if not 0 < len(text := printable(typed).strip()) <= MAX_CHARACTERS:
        raise DeskmateError(f"The {name} needs 1 to {MAX_CHARACTERS:,} characters. Write it again.")
    return text


def preferences_in(tiers: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """Every (better, worse) pair in a ranking. The tiers run from best to worst, and answers in one tier are tied."""
    return [(a, b) for rank, tier in enumerate(tiers) for worse in tiers[rank + 1 :] for a in tier for b in worse]


async def store_lessons(connection: Connection, lessons: Sequence[Lesson]) -> list[int | None]:
    """Returns each lesson's id, or None if it was stored before. Equal lines of one file all count."""
    seen, new = Counter[str](), []
    for lesson in lessons:
        seen[content := json.dumps(asdict(lesson))] += 1
        columns = asdict(lesson) | {name: list(getattr(lesson, name)) for name in ("answers", "passages", "origins")}
        columns["preferences"] = Jsonb(list(lesson.preferences))
        digest = hashlib.sha256(f"{seen[content]}{content}".encode()).digest()
        new.append(await sql.insert_lesson(connection, **columns, digest=digest))
    return new


async def export(connection: Connection, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Streams the lessons in the form that `deskmate feedback import` reads."""
    async with connection.cursor("lessons") as rows:
        async for row in await rows.execute(sql.export_lessons.sql, {"course_id": course_id}):
            thumb = {"answer": row["answers"][0], "rating": row["rating"]}
            ranking = {"answers": row["answers"], "preferences": row["preferences"]}
            origins = [*row["origins"], "import"]
            yield {
                **{"lesson_id": row["id"], "course": row["name"], "question": row["question"]},
                **(thumb if row["rating"] else ranking),
                "passages": [{"text": text} for text in row["passages"]],
                **{"rater": row["rater"], "staff": row["is_staff"], "safety": row["is_safety"]},
                **{"origin": origins[0], "question_origin": origins[:-1][-1] if row["origins"] else "import"},
                "rated_at": row["added_at"],
            }
