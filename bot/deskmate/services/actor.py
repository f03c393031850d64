"""Who is calling a service: what they may do, and the log of what they did."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from deskmate.courses.catalog import real_courses
from deskmate.courses.people import person_id_of
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection, Pool
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services import sql
from deskmate.text import printable

NOT_STAFF = (
    "Only staff can do that. One of them can add you with /deskmate staff add. The first gets a code from the "
    "operator's command: deskmate staff invite"
)


@dataclass(frozen=True)
class Actor:
    """A `course_id` of None stands for all courses, on which only the operator may act."""

    person: Identity
    is_operator: bool = False
    """The operator runs the server, and so may do what an instructor may in every course."""

    async def is_instructor(self, connection: Connection, course_id: int) -> bool:
        return self.is_operator or (await courses_run_by(connection, self.person)).get(course_id, False)

    async def is_staff(self, connection: Connection, course_id: int | None) -> bool:
        """The role is looked up each time, because a page or a button can outlive it."""
        return self.is_operator or course_id in await courses_run_by(connection, self.person)

    async def require_staff(self, connection: Connection, course_id: int | None) -> None:
        if not await self.is_staff(connection, course_id):
            raise DeskmateError(NOT_STAFF)

    def require_operator(self, command: str) -> None:
        if not self.is_operator:
            raise DeskmateError(f"Only the operator can do that, with the command: deskmate {command}")

    @asynccontextmanager
    async def as_staff(self, pool: Pool, course_id: int | None) -> AsyncIterator[Connection]:
        """Opens a transaction, and raises DeskmateError unless the actor is on the course's staff."""
        async with pool.connection() as connection:
            await self.require_staff(connection, course_id)
            yield connection

    async def log(
        self,
        connection: Connection,
        course_id: int | None,
        action: str,
        change: tuple[str, str] | None = None,
        subject: Identity | None = None,
    ) -> None:
        """Adds to the log that staff see in the console. `change` is a value as it was and as it is now.

        Erasure leaves the action, so it must name nobody. A person to whom it was done is given as `subject`.
        """
        old, new = change or (None, None)
        for logged_in in [course_id] if course_id else (await real_courses(connection)).values():
            await sql.log_action(
                connection,
                course_id=logged_in,
                person_id=await person_id_of(connection, self.person),
                action=printable(action)[:300],
                old=old,
                new=new,
                subject_id=await person_id_of(connection, subject) if subject else None,
            )


OPERATOR = Actor(Identity("terminal", "operator"), is_operator=True)
"""Whoever runs a command on the server."""
