"""The figures behind /metrics and `deskmate doctor`. They come from the database, so they cover every worker."""

from typing import Any

from deskmate.db.pool import Pool
from deskmate.services import sql

_GAUGES = {
    "recent_answers": ("Answers in the last five minutes.", sql.recent_answers),
    "recent_seconds": ("Seconds until the quote and the whole answer, in the last five minutes.", sql.recent_seconds),
    "jobs": ("Jobs that wait (todo), run (doing) or were given up (failed).", sql.job_counts),
    "workers": ("Live workers. Each process has several.", sql.worker_count),
    "gateway_silence_seconds": ("Seconds since the platform was last known to be connected.", sql.gateway_silence),
    "open_tickets": ("Open tickets in all courses.", sql.open_ticket_count),
    "database_bytes": ("The size of the database.", sql.database_bytes),
}


async def gauges(pool: Pool) -> list[tuple[str, str, list[dict[str, Any]]]]:
    """Each gauge's name, description and rows. A row has a `value`, and its other columns are labels."""
    return [(name, meaning, await pool.run(query)) for name, (meaning, query) in _GAUGES.items()]


async def database_status(pool: Pool) -> str:
    status = await pool.run(sql.database_status)
    return "Postgres {postgres}, pgvector {pgvector}, {size}, {failed} jobs given up".format(**status)
