"""Times in which a course's bot answers nothing, such as an exam."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deskmate.courses import sql
from deskmate.db.pool import Connection


@dataclass(frozen=True)
class Pause:
    starts_at: datetime
    ends_at: datetime | None
    has_begun: bool


async def pauses_of(connection: Connection, course_ids: Sequence[int | None]) -> list[Pause]:
    """The current and planned pauses, earliest first."""
    return [Pause(**row) for row in await sql.pauses(connection, course_ids=list(filter(None, course_ids)))]


async def present_pause(connection: Connection, course_ids: Sequence[int | None]) -> Pause | None:
    """The pause that is in force now. Of several, it is the one that ends last."""
    begun = [pause for pause in await pauses_of(connection, course_ids) if pause.has_begun]
    return max(begun, key=lambda pause: (pause.ends_at is None, pause.ends_at or pause.starts_at), default=None)
