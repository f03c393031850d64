"""One gateway for a token. Slack would deal its events out between two, and Discord would give both all of them."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from deskmate.db.pool import Pool, plain_connection
from deskmate.errors import DeskmateError

_PATIENCE_SECONDS = 5  # For the lock of one that was killed a moment ago.
_LOOK_SECONDS = 3


async def _take(connection: psycopg.AsyncConnection, tokens: dict[str, str]) -> None:
    # So that Postgres notices within a minute when the holder's machine is gone.
    await connection.execute(
        "SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4"
    )
    await connection.execute(f"SET lock_timeout = '{_PATIENCE_SECONDS}s'")
    for platform, token in tokens.items():
        try:
            await connection.execute(
                "SELECT pg_advisory_lock(%s)", [int.from_bytes(hashlib.sha256(token.encode()).digest()[:7])]
            )
        except psycopg.errors.LockNotAvailable:
            raise DeskmateError(
                f"Another `deskmate up` is the gateway for this {platform} token. Stop it, or start this one with "
                "--role answers or --role background."
            ) from None


@asynccontextmanager
async def claimed(pool: Pool, tokens: dict[str, str]) -> AsyncIterator[psycopg.AsyncConnection]:
    async with plain_connection(pool) as connection:
        await _take(connection, tokens)
        yield connection


async def keep_claim(pool: Pool, tokens: dict[str, str], connection: psycopg.AsyncConnection) -> None:
    """Until cancelled. The locks go with their connection, so after an outage they are taken again."""
    with suppress(psycopg.OperationalError):
        await _watch(connection)
    while True:
        with suppress(psycopg.OperationalError):
            async with claimed(pool, tokens) as connection:
                await _watch(connection)
        await asyncio.sleep(_LOOK_SECONDS)


async def _watch(connection: psycopg.AsyncConnection) -> None:
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        await connection.execute("SELECT 1")
