"""People, and the courses that they have been seen in."""

from deskmate.db.pool import Connection, fetch_all, fetch_one, fetch_value
from deskmate.messages import Identity


async def person_id_of(connection: Connection, identity: Identity) -> int:
    """Adds the person if they are new."""
    key = [identity.platform, identity.user]
    # Two first messages of one person may arrive together.
    await connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s), hashtext(%s))", key)
    person_id: int = await fetch_value(
        connection, "SELECT person_id FROM identities WHERE platform = %s AND platform_user = %s", key
    ) or await fetch_value(
        connection,
        """WITH person AS (INSERT INTO people DEFAULT VALUES RETURNING id)
           INSERT INTO identities SELECT %s, %s, id FROM person RETURNING person_id""",
        key,
    )
    return person_id


async def note_membership(connection: Connection, person_id: int, course_id: int) -> None:
    await connection.execute(
        "INSERT INTO memberships VALUES (%s, %s) ON CONFLICT (person_id, course_id) DO UPDATE SET seen_at = now()",
        [person_id, course_id],
    )


async def courses_seen_in(connection: Connection, identity: Identity, *, unvisited_too: bool = False) -> list[int]:
    """The latest first. An unvisited one is known only because the person is in its channel."""
    rows = await fetch_all(
        connection,
        """SELECT course_id FROM memberships JOIN identities USING (person_id)
           WHERE platform = %s AND platform_user = %s AND (isfinite(seen_at) OR %s) ORDER BY seen_at DESC""",
        [identity.platform, identity.user, unvisited_too],
    )
    return [row["course_id"] for row in rows]


async def identity_of(connection: Connection, person_id: int | None) -> Identity | None:
    row = await fetch_one(connection, "SELECT * FROM identities WHERE person_id = %s", [person_id])
    return Identity(row["platform"], row["platform_user"]) if row else None
