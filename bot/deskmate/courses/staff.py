"""Who runs a course. Nobody does by being an admin of the chat, since anyone can be admin of a server of their own."""

import secrets
from dataclasses import dataclass

from deskmate.courses.credentials import digest
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.errors import DeskmateError
from deskmate.messages import Identity

INVITATION_DAYS = 7


@dataclass(frozen=True)
class Member:
    identity: Identity
    is_instructor: bool

    @property
    def role(self) -> str:
        return "instructor" if self.is_instructor else "staff"


async def staff_of(connection: Connection, course_id: int | None) -> list[Member]:
    rows = await fetch_all(
        connection,
        "SELECT * FROM staff JOIN identities USING (person_id) WHERE course_id = %s ORDER BY person_id",
        [course_id],
    )
    return [Member(Identity(row["platform"], row["platform_user"]), row["is_instructor"]) for row in rows]


async def courses_run_by(connection: Connection, identity: Identity) -> dict[int, bool]:
    """For each, whether as an instructor."""
    rows = await fetch_all(
        connection,
        "SELECT * FROM staff JOIN identities USING (person_id) WHERE platform = %s AND platform_user = %s",
        [identity.platform, identity.user],
    )
    return {row["course_id"]: row["is_instructor"] for row in rows}


async def appoint(connection: Connection, course_id: int, identity: Identity, *, is_instructor: bool) -> None:
    """Never demotes."""
    await connection.execute(
        """INSERT INTO staff VALUES (%s, %s, %s) ON CONFLICT (course_id, person_id)
           DO UPDATE SET is_instructor = staff.is_instructor OR excluded.is_instructor""",
        [course_id, await person_id_of(connection, identity), is_instructor],
    )


async def dismiss(connection: Connection, course_id: int, identity: Identity) -> None:
    await connection.execute(
        """DELETE FROM staff USING identities WHERE staff.person_id = identities.person_id
           AND course_id = %s AND platform = %s AND platform_user = %s""",
        [course_id, identity.platform, identity.user],
    )


async def invite(connection: Connection, course_id: int) -> str:
    """A code that makes one person an instructor."""
    code = secrets.token_hex(10)
    await connection.execute(
        f"INSERT INTO invitations VALUES (%s, %s, now() + interval '{INVITATION_DAYS} days')",
        [_digest(code), course_id],
    )
    return code


async def accept_invitation(connection: Connection, code: str, identity: Identity) -> int:
    """The course's id."""
    course_id: int | None = await fetch_value(
        connection,
        "DELETE FROM invitations WHERE code_sha256 = %s AND expires_at > now() RETURNING course_id",
        [_digest(code)],
    )
    if not course_id:
        raise DeskmateError("That code is wrong, used or too old. The operator gets one with: deskmate staff invite")
    await appoint(connection, course_id, identity, is_instructor=True)
    return course_id


def _digest(code: str) -> bytes:
    return digest(code.strip().lower())
