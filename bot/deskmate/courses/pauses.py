"""Times in which a course's bot answers nothing, such as an exam."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deskmate.db.pool import Connection, fetch_all


@dataclass(frozen=True)
class Pause:
    starts_at: datetime
    ends_at: datetime | None
    has_begun: bool = False


async def add_pause(connection: Connection, course_id: int, pause: Pause) -> None:
    await connection.execute("INSERT INTO pauses VALUES (%s, %s, %s)", [course_id, pause.starts_at, pause.ends_at])


async def pauses_of(connection: Connection, course_ids: Sequence[int | None]) -> list[Pause]:
    """Those that are not over, by their start."""
    rows = await fetch_all(
        connection,
        """SELECT starts_at, ends_at, starts_at <= now() AS has_begun FROM pauses
           WHERE course_id = ANY(%s) AND coalesce(ends_at > now(), true) ORDER BY starts_at""",
        [[course_id for course_id in course_ids if course_id]],
    )
    return [Pause(**row) for row in rows]


async def present_pause(connection: Connection, course_ids: Sequence[int | None]) -> Pause | None:
    """Of those in force, the one that ends last."""
    begun = [pause for pause in await pauses_of(connection, course_ids) if pause.has_begun]
    return max(begun, key=lambda pause: (pause.ends_at is None, pause.ends_at or pause.starts_at), default=None)


async def end_pauses(connection: Connection, course_id: int, *, planned_too: bool) -> None:
    query = "DELETE FROM pauses WHERE course_id = %s AND (starts_at <= now() OR %s)"
    await connection.execute(query, [course_id, planned_too])
