"""Makes and revokes a course's keys for the HTTP API."""

from deskmate.courses import credentials
from deskmate.db.pool import Connection
from deskmate.services.actor import Actor
from deskmate.services.edits import lock_settings


async def make_key(connection: Connection, actor: Actor, course_id: int, name: str) -> str:
    """Returns the key, which cannot be shown again because only its hash is stored."""
    await actor.require_staff(connection, course_id)
    await lock_settings(connection, course_id)
    key = await credentials.new_key(connection, course_id, name)
    await actor.log(connection, course_id, "made an API key")
    return key


async def revoke_key(connection: Connection, actor: Actor, course_id: int, key_id: int) -> None:
    await actor.require_staff(connection, course_id)
    await credentials.revoke_key(connection, course_id, key_id)
    await actor.log(connection, course_id, "revoked an API key")
