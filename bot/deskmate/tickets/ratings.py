"""Thumbs up and down. A person has one rating for each answer, and can change it."""

from collections.abc import AsyncIterator
from typing import Any

from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating
from deskmate.tickets import sql


async def rate(connection: Connection, answer_id: int, rater: Identity, rating: Rating) -> None:
    person_id = await person_id_of(connection, rater)
    if not await sql.rate(connection, answer_id=answer_id, person_id=person_id, rating=rating, origin=rater.platform):
        raise DeskmateError(f"There is no answer {answer_id}. Use the number that is printed with an answer.")


async def give_reason(connection: Connection, answer_id: int, rater: Identity, reason: str) -> None:
    await sql.give_reason(
        connection, answer_id=answer_id, person_id=await person_id_of(connection, rater), reason=reason
    )


async def retract(connection: Connection, answer_id: int, rater: Identity, rating: Rating) -> None:
    """Deletes the person's rating, unless they have since changed it to the other one."""
    person_id = await person_id_of(connection, rater)
    await sql.retract_rating(connection, answer_id=answer_id, person_id=person_id, rating=rating)


async def export(connection: Connection, course_id: int | None) -> AsyncIterator[dict[str, Any]]:
    """Streams each rating with its question, answer and passages. People appear only as numbers."""
    async with connection.cursor("ratings") as rows:
        async for row in await rows.execute(sql.export_ratings.sql, {"course_id": course_id}):
            yield row
