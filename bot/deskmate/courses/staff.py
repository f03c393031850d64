"""A course's staff and instructors, and the log of what they have done.

Being an admin of the chat gives no role, since anybody can set up a chat server of their own.
"""

import secrets
from dataclasses import dataclass
from typing import Any

from deskmate.courses import sql
from deskmate.courses.credentials import digest
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.text import printable

INVITATION_DAYS = 7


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


async def dismiss(connection: Connection, course_id: int, identity: Identity) -> None:
    await sql.dismiss(connection, course_id=course_id, **vars(identity))


async def invite(connection: Connection, course_id: int) -> str:
    """Returns a single-use code that makes whoever enters it an instructor."""
    code = secrets.token_hex(10)
    await sql.insert_invitation(connection, digest=_digest(code), course_id=course_id, days=INVITATION_DAYS)
    return code


async def accept_invitation(connection: Connection, code: str, identity: Identity) -> int:
    """Makes the person an instructor of the code's course, and returns that course's id."""
    course_id: int | None = await sql.use_invitation(connection, digest=_digest(code))
    if not course_id:
        raise DeskmateError("That code is wrong, used or too old. The operator gets one with: deskmate staff invite")
    await appoint(connection, course_id, identity, is_instructor=True)
    return course_id


async def log_action(connection: Connection, course_id: int, person: Identity, action: str) -> None:
    person_id = await person_id_of(connection, person)
    await sql.log_action(connection, course_id=course_id, person_id=person_id, action=printable(action)[:300])


async def latest_actions(connection: Connection, course_id: int, count: int) -> list[dict[str, Any]]:
    return list(await sql.latest_actions(connection, course_id=course_id, count=count))


def _digest(code: str) -> bytes:
    return digest(code.strip().lower())
