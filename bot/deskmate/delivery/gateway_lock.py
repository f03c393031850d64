"""Lets only one process connect with a token. Slack would split its events between two, and Discord send both all."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import psycopg

from deskmate.db.pool import Pool, plain_connection
from deskmate.delivery import sql
from deskmate.errors import DeskmateError

_CHECK_SECONDS = 3


@asynccontextmanager
async def claimed(pool: Pool, tokens: dict[str, str]) -> AsyncIterator[psycopg.AsyncConnection]:
    """Holds an advisory lock for each platform's token, on a connection of its own."""
    async with plain_connection(pool) as connection:
        await sql.limit_waits(connection)
        for platform, token in tokens.items():
            try:
                await sql.lock_token(connection, key=int.from_bytes(hashlib.sha256(token.encode()).digest()[:7]))
            except psycopg.errors.LockNotAvailable:
                raise DeskmateError(
                    f"Another `deskmate up` is the gateway for this {platform} token. Stop it, or start this one with "
                    "--role answers or --role background."
                ) from None
        yield connection


async def keep_claim(pool: Pool, tokens: dict[str, str], connection: psycopg.AsyncConnection) -> None:
    """Takes the locks again after each database outage, since they end with their connection. Never returns."""
    with suppress(psycopg.OperationalError):
        await _watch(connection)
    while True:
        with suppress(psycopg.OperationalError):
            async with claimed(pool, tokens) as connection:
                await _watch(connection)
        await asyncio.sleep(_CHECK_SECONDS)


async def _watch(connection: psycopg.AsyncConnection) -> None:
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        await connection.execute("")  # Raises an error once the connection is lost.
