"""Issues sign-in links for the console, and makes and revokes a course's keys for the HTTP API."""

from deskmate.app import App
from deskmate.courses import credentials
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.services.actor import NOT_STAFF, Actor
from deskmate.services.edits import lock_settings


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
    await lock_settings(connection, course_id)
    key = await credentials.new_key(connection, course_id, name)
    await actor.log(connection, course_id, "made an API key")
    return key


async def revoke_key(app: App, actor: Actor, course_id: int, key_id: int) -> None:
    async with actor.as_staff(app.pool, course_id) as connection:
        await credentials.revoke_key(connection, course_id, key_id)
        await actor.log(connection, course_id, "revoked an API key")
