"""Sign-in links, sessions and API keys. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

from deskmate.courses.catalog import EXAMPLE_COURSE
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection, fetch_all, fetch_one, fetch_value
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.text import printable

LINK_MINUTES, SESSION_DAYS = 15, 14
MAX_KEYS = 50


@dataclass(frozen=True)
class Session:
    person: Identity
    person_id: int
    is_operator: bool
    has_all_courses: bool
    courses: dict[int, str]
    """Looked up for each request, since a session outlives a role."""
    instructs: frozenset[int]


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


async def new_link(
    connection: Connection, person: Identity, *, is_operator: bool = False, course_id: int | None = None
) -> str:
    await connection.execute("DELETE FROM sessions WHERE expires_at < now()")
    await connection.execute(
        f"INSERT INTO sessions VALUES (%s, %s, %s, %s, true, now() + interval '{LINK_MINUTES} minutes')",
        [digest(token := secrets.token_urlsafe(32)), await person_id_of(connection, person), is_operator, course_id],
    )
    return token


async def open_link(connection: Connection, token: str, browser: str = "") -> str | None:
    """Uses the link up, and returns the token of the session that it becomes.

    `browser` is a secret that only the signing-in browser holds. The session's token is derived from it, so the
    second request of a double click gets the same session, and nobody else gets any.
    """
    own = digest(f"session {token} {browser or secrets.token_urlsafe(32)}").hex()
    await connection.execute(
        f"""UPDATE sessions SET token_sha256 = %s, is_link = false, expires_at = now() + interval '{SESSION_DAYS} days'
            WHERE token_sha256 = %s AND is_link AND expires_at > now()""",
        [digest(own), digest(token)],
    )
    return own if await session_of(connection, own) else None


async def spend_form(connection: Connection, token: str, form: str) -> bool:
    """Notes that the session has sent this form. False if it had sent it before."""
    query = """UPDATE sessions SET spent_forms = spent_forms || %(form)s
               WHERE token_sha256 = %(token)s AND NOT %(form)s = ANY(spent_forms) RETURNING true"""
    return bool(await fetch_value(connection, query, {"token": digest(token), "form": digest(form)}))


async def session_of(connection: Connection, token: str) -> Session | None:
    query = """SELECT * FROM sessions JOIN identities USING (person_id)
               WHERE token_sha256 = %s AND NOT is_link AND expires_at > now()"""
    if not (row := await fetch_one(connection, query, [digest(token)])):
        return None
    courses = await fetch_all(
        connection,
        """SELECT id, name, %(is_operator)s OR is_instructor AS instructs
           FROM courses LEFT JOIN staff ON course_id = id AND person_id = %(person_id)s
           WHERE CASE WHEN %(is_operator)s THEN coalesce(id = %(course_id)s, name <> %(example)s)
                      ELSE person_id IS NOT NULL END
           ORDER BY name""",
        {**row, "example": EXAMPLE_COURSE},
    )
    return Session(
        Identity(row["platform"], row["platform_user"]),
        row["person_id"],
        row["is_operator"],
        row["is_operator"] and not row["course_id"],
        {course["id"]: course["name"] for course in courses},
        frozenset(course["id"] for course in courses if course["instructs"]),
    )


async def end_session(connection: Connection, token: str) -> None:
    await connection.execute("DELETE FROM sessions WHERE token_sha256 = %s", [digest(token)])


async def new_key(connection: Connection, course_id: int, name: str) -> str:
    if not 0 < len(name := " ".join(printable(name).split())) <= 100:
        raise DeskmateError("Give the key a name of up to 100 characters, which says what uses it.")
    if len(await keys_of(connection, course_id)) >= MAX_KEYS:
        raise DeskmateError(f"A course has at most {MAX_KEYS} keys. Revoke one first.")
    query = "INSERT INTO api_keys (course_id, name, key_sha256) VALUES (%s, %s, %s)"
    await connection.execute(query, [course_id, name, digest(key := f"dm-{secrets.token_urlsafe(32)}")])
    return key


async def keys_of(connection: Connection, course_id: int) -> list[dict[str, Any]]:
    return await fetch_all(
        connection, "SELECT id, name, made_at FROM api_keys WHERE course_id = %s ORDER BY id", [course_id]
    )


async def revoke_key(connection: Connection, course_id: int, key_id: int) -> None:
    if not (
        await connection.execute("DELETE FROM api_keys WHERE (course_id, id) = (%s, %s)", [course_id, key_id])
    ).rowcount:
        raise DeskmateError("This course has no such key, or it is revoked. Take a number from the list of keys.")


async def key_holder(connection: Connection, key: str) -> dict[str, Any] | None:
    query = """SELECT api_keys.id, course_id, courses.name AS course, made_at
               FROM api_keys JOIN courses ON courses.id = course_id WHERE key_sha256 = %s"""
    return await fetch_one(connection, query, [digest(key)])
