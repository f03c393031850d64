"""Counts a gateway's starts across restarts, for a platform that punishes too many."""

from deskmate.db.pool import Connection, fetch_value


async def note_start(connection: Connection, platform: str) -> int:
    """How many there have been in the last hour, with this one."""
    count: int = await fetch_value(
        connection,
        """INSERT INTO gateways (platform, starts) VALUES (%s, ARRAY[now()]) ON CONFLICT (platform) DO UPDATE
           SET starts = ARRAY(SELECT at FROM unnest(gateways.starts) at WHERE at > now() - interval '1 hour') || now()
           RETURNING cardinality(starts)""",
        [platform],
    )
    return count
