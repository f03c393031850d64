"""A course's staff and instructors.

Being an admin of the chat gives no role, since anybody can set up a chat server of their own.
"""

from dataclasses import dataclass

from deskmate.courses import sql
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.messages import Identity


@dataclass(frozen=True)
class Member:
    identity: Identity
    is_instructor: bool

    @property
    def role(self) -> str:
        return "instructor" if self.is_instructor else "staff"


async def staff_of(connection: Connection, course_id: int | None) -> list[Member]:
    rows = await sql.staff(connection, course_id=course_id)
    return [Member(Identity(row["platform"], row["platform_user"]), row["is_instructor"]) for row in rows]


async def courses_run_by(connection: Connection, identity: Identity) -> dict[int, bool]:
    """The ids of the courses where the person is staff, each with whether they are an instructor there."""
    rows = await sql.staff_roles(connection, **vars(identity))
    return {row["course_id"]: row["is_instructor"] for row in rows}


async def appoint(connection: Connection, course_id: int, identity: Identity, *, is_instructor: bool) -> None:
    """Adds the person to the staff. An instructor stays one, even if `is_instructor` is false."""
    person_id = await person_id_of(connection, identity)
    await sql.appoint(connection, course_id=course_id, person_id=person_id, is_instructor=is_instructor)
