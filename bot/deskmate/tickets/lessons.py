"""Feedback on no stored answer: imports, questions and answers that staff write, and their rankings."""

import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection, fetch_value
from deskmate.errors import DeskmateError
from deskmate.messages import Rating
from deskmate.text import printable

MAX_CHARACTERS = 200_000


@dataclass(frozen=True)
class Lesson:
    course_id: int | None
    question: str
    answers: Sequence[str]
    rating: Rating | None = None
    """Of the only answer."""
    preferences: Sequence[tuple[int, int]] = ()
    passages: Sequence[str] = ()
    rater: str | None = None
    is_staff: bool = True
    origins: Sequence[str] = ()
    is_safety: bool = False
    question_id: int | None = None
    """If the question is a student's."""


def lesson_text(typed: str, name: str) -> str:
    if not 0 < len(text := printable(typed).strip()) <= MAX_CHARACTERS:
        raise DeskmateError(f"The {name} needs 1 to {MAX_CHARACTERS:,} characters. Write it again.")
    return text


def preferences_in(tiers: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
    """All pairs of a ranking, best first. Those in one tier are tied."""
    return [(a, b) for rank, tier in enumerate(tiers) for worse in tiers[rank + 1 :] for a in tier for b in worse]


async def store_lessons(connection: Connection, lessons: Sequence[Lesson]) -> list[int]:
    """The ids of the new ones. Two like lines of one file are two ratings, but a file that comes again adds none."""
    seen, new = Counter[str](), []
    for lesson in lessons:
        seen[content := json.dumps(asdict(lesson))] += 1
        new.append(
            await fetch_value(
                connection,
                """INSERT INTO lessons (course_id, digest, question, answers, rating, preferences, passages, rater,
                                        is_staff, origins, is_safety, question_id)
                   VALUES (%(course_id)s, %(digest)s, %(question)s, %(answers)s, %(rating)s, %(preferences)s,
                           %(passages)s, %(rater)s, %(is_staff)s, %(origins)s, %(is_safety)s, %(question_id)s)
                   ON CONFLICT DO NOTHING RETURNING id""",
                {
                    **asdict(lesson),
                    **{name: list(getattr(lesson, name)) for name in ("answers", "passages", "origins")},
                    "preferences": Jsonb(list(lesson.preferences)),
                    "digest": hashlib.sha256(f"{seen[content]}{content}".encode()).digest(),
                },
            )
        )
    return [lesson_id for lesson_id in new if lesson_id]


async def remove_lessons(connection: Connection, ids: Sequence[int]) -> int:
    return (await connection.execute("DELETE FROM lessons WHERE id = ANY(%s)", [list(ids)])).rowcount


async def export(connection: Connection, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """As lines that `feedback import` reads."""
    async with connection.cursor("lessons") as rows:
        await rows.execute(
            """SELECT lessons.*, name FROM lessons LEFT JOIN courses ON courses.id = course_id
               WHERE %(course_id)s::bigint IS NULL OR course_id = %(course_id)s ORDER BY lessons.id""",
            {"course_id": course_id},
        )
        async for row in rows:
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
