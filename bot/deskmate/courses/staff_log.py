"""What staff have done in a course, from the console or from chat."""

from typing import Any

from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection, fetch_all
from deskmate.messages import Identity
from deskmate.text import printable


async def log_action(connection: Connection, course_id: int, person: Identity, action: str) -> None:
    query = "INSERT INTO staff_log (course_id, person_id, action) VALUES (%s, %s, %s)"
    await connection.execute(query, [course_id, await person_id_of(connection, person), printable(action)[:300]])


async def latest_actions(connection: Connection, course_id: int, count: int) -> list[dict[str, Any]]:
    query = """SELECT action, at, platform, platform_user FROM staff_log LEFT JOIN identities USING (person_id)
               WHERE course_id = %s ORDER BY id DESC LIMIT %s"""
    return await fetch_all(connection, query, [course_id, count])
