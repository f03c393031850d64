"""Issues sign-in links for the console, and makes and revokes a course's keys for the HTTP API."""

import secrets

from deskmate.app import App
from deskmate.courses import credentials
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError, FieldError
from deskmate.services import sql
from deskmate.services.actor import NOT_STAFF, Actor
from deskmate.text import printable

MAX_KEYS = 50


async def sign_in_link(app: App, actor: Actor, course_id: int | None = None) -> str:
    """Returns a link that works once. `course_id` limits the operator's session to that course."""
    async with app.pool.connection() as connection:
        if not (actor.is_operator or await courses_run_by(connection, actor.person)):
            raise DeskmateError(NOT_STAFF)
        token = await credentials.new_link(connection, actor.person, is_operator=actor.is_operator, course_id=course_id)
    return app.settings.sign_in_link(token)


async def make_key(connection: Connection, actor: Actor, course_id: int, name: str) -> str:
    """Returns the key, which cannot be shown again because only its hash is stored.

    It runs in the caller's transaction, in which the console also checks that the form was not sent twice.
    """
    await actor.require_staff(connection, course_id)
    await sql.lock_settings(connection, course_id=course_id)
    if not 0 < len(name := " ".join(printable(name).split())) <= 100:
        raise FieldError("name", "Give the key a name of up to 100 characters, which says what uses it.")
    if len(await credentials.keys_of(connection, course_id)) >= MAX_KEYS:
        raise DeskmateError(f"A course has at most {MAX_KEYS} keys. Revoke one first.")
    key = f"dm-{secrets.token_urlsafe(32)}"
    await sql.insert_key(connection, course_id=course_id, name=name, digest=credentials.digest(key))
    await actor.log(connection, course_id, f"made the API key “{name}”")
    return key


async def revoke_key(app: App, actor: Actor, course_id: int, key_id: int) -> None:
    async with actor.as_staff(app.pool, course_id) as connection:
        if not (name := await sql.delete_key(connection, course_id=course_id, id=key_id)):
            raise DeskmateError("This course has no such key, or it is revoked. Take a number from the list of keys.")
        await actor.log(connection, course_id, f"revoked the API key “{name}”")
