"""Sign-in links, sessions and API keys. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

from deskmate.courses import sql
from deskmate.courses.catalog import EXAMPLE_COURSE
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.messages import Identity

LINK_MINUTES, SESSION_DAYS = 15, 14


@dataclass(frozen=True)
class Session:
    person: Identity
    person_id: int
    is_operator: bool
    has_all_courses: bool
    courses: dict[int, str]
    """Course names by id. They are read for each request, so that a dismissal takes effect at once."""
    instructs: frozenset[int]


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


async def new_link(
    connection: Connection, person: Identity, *, is_operator: bool = False, course_id: int | None = None
) -> str:
    token, person_id = secrets.token_urlsafe(32), await person_id_of(connection, person)
    rights = {"person_id": person_id, "is_operator": is_operator, "course_id": course_id}
    await sql.insert_link(connection, link=digest(token), minutes=LINK_MINUTES, **rights)
    return token


async def open_link(connection: Connection, token: str, browser: str = "") -> str | None:
    """Uses the link up, and returns the token of the session that it becomes.

    `browser` is a secret that only the signing-in browser holds. The session's token is derived from it, so the
    second request of a double click gets the same session, and nobody else gets any.
    """
    session = digest(f"session {token} {browser or secrets.token_urlsafe(32)}").hex()
    await sql.turn_link_into_session(connection, link=digest(token), session=digest(session), days=SESSION_DAYS)
    return session if await session_of(connection, session) else None


async def spend_form(connection: Connection, token: str, form: str) -> bool:
    """Notes that the session has sent this form. False if it had sent it before."""
    return bool(await sql.spend_form(connection, session=digest(token), form=digest(form)))


async def session_of(connection: Connection, token: str) -> Session | None:
    if not (row := await sql.session(connection, session=digest(token))):
        return None
    courses = await sql.session_courses(connection, example=EXAMPLE_COURSE, **row)
    return Session(
        Identity(row["platform"], row["platform_user"]),
        row["person_id"],
        row["is_operator"],
        row["is_operator"] and not row["course_id"],
        {course["id"]: course["name"] for course in courses},
        frozenset(course["id"] for course in courses if course["instructs"]),
    )


async def end_session(connection: Connection, token: str) -> None:
    await sql.delete_session(connection, session=digest(token))


async def keys_of(connection: Connection, course_id: int) -> list[dict[str, Any]]:
    return list(await sql.keys(connection, course_id=course_id))


async def key_holder(connection: Connection, key: str) -> dict[str, Any] | None:
    holder: dict[str, Any] | None = await sql.key_holder(connection, digest=digest(key))
    return holder
