"""The audit log: what staff have done in a course."""

from typing import Any

from deskmate.courses import sql
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.messages import Identity
from deskmate.text import printable


async def log_action(connection: Connection, course_id: int, person: Identity, action: str) -> None:
    person_id = await person_id_of(connection, person)
    await sql.log_action(connection, course_id=course_id, person_id=person_id, action=printable(action)[:300])


async def latest_actions(connection: Connection, course_id: int, count: int) -> list[dict[str, Any]]:
    return list(await sql.latest_actions(connection, course_id=course_id, count=count))
