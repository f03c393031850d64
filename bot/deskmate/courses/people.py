"""People, and the courses that they have been seen in."""

from deskmate.courses import sql
from deskmate.db.pool import Connection
from deskmate.messages import Identity


async def person_id_of(connection: Connection, identity: Identity) -> int:
    """Adds the person if they are new."""
    await sql.lock_identity(connection, **vars(identity))  # A new person's first two messages may arrive together.
    return int(await sql.find_or_insert_person(connection, **vars(identity)))


async def note_membership(connection: Connection, person_id: int, course_id: int) -> None:
    await sql.note_membership(connection, person_id=person_id, course_id=course_id)


async def courses_seen_in(connection: Connection, identity: Identity, *, unvisited_too: bool = False) -> list[int]:
    """Course ids, most recently used first. In an unvisited course, the person is in a channel but has not asked."""
    rows = await sql.memberships(connection, unvisited_too=unvisited_too, **vars(identity))
    return [row["course_id"] for row in rows]


async def identity_of(connection: Connection, person_id: int | None) -> Identity | None:
    row = await sql.identity(connection, person_id=person_id)
    return Identity(row["platform"], row["platform_user"]) if row else None
