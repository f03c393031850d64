"""Who is doing something, and whether they may. Every service starts by asking."""

from dataclasses import dataclass

from deskmate.courses.staff import courses_run_by
from deskmate.courses.staff_log import log_action
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Identity

NOT_STAFF = (
    "Only staff can do that. One of them can add you with /deskmate staff add. The first gets a code from the "
    "operator's command: deskmate staff invite"
)


@dataclass(frozen=True)
class Actor:
    person: Identity
    is_operator: bool = False
    """The operator runs the server, and so may do what an instructor may in every course."""

    async def is_instructor(self, connection: Connection, course_id: int) -> bool:
        return self.is_operator or (await courses_run_by(connection, self.person)).get(course_id, False)

    async def require_staff(self, connection: Connection, course_id: int) -> None:
        """The role is looked up each time, because a page or a button can outlive it."""
        if not self.is_operator and course_id not in await courses_run_by(connection, self.person):
            raise DeskmateError(NOT_STAFF)

    async def log(self, connection: Connection, course_id: int, action: str) -> None:
        await log_action(connection, course_id, self.person, action)


OPERATOR = Actor(Identity("terminal", "operator"), is_operator=True)
"""Whoever runs a command on the server."""
