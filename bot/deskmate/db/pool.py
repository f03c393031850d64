"""The connection pool that every part shares."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

import psycopg
from pgvector.psycopg import register_vector_async
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from deskmate.db.embedded import EmbeddedPostgres
from deskmate.db.migrate import migrate
from deskmate.errors import DeskmateError, first_line
from deskmate.settings import Settings

Connection = psycopg.AsyncConnection[DictRow]
DatabaseError, DatabaseUnavailable = psycopg.Error, psycopg.OperationalError
"""For cli/ and web/, which report these errors but may not import the driver."""
Parameters = Sequence[Any] | Mapping[str, Any]
P = ParamSpec("P")
Result = TypeVar("Result")

CONNECT_SECONDS = 10


class Pool(AsyncConnectionPool[Connection]):
    """`async with pool.connection()` is one transaction."""

    async def run(
        self, work: Callable[Concatenate[Connection, P], Awaitable[Result]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Result:
        """Calls `work` in a transaction of its own, with the connection as its first argument."""
        async with self.connection() as connection:
            return await work(connection, *args, **kwargs)


async def fetch_all(connection: Connection, query: str, parameters: Parameters = ()) -> list[DictRow]:
    return await (await connection.execute(query, parameters)).fetchall()


async def fetch_one(connection: Connection, query: str, parameters: Parameters = ()) -> DictRow | None:
    return await (await connection.execute(query, parameters)).fetchone()


async def fetch_value(connection: Connection, query: str, parameters: Parameters = ()) -> Any:
    """The first column of the first row, or None."""
    row = await fetch_one(connection, query, parameters)
    return next(iter(row.values())) if row else None


@asynccontextmanager
async def open_pool(settings: Settings) -> AsyncIterator[Pool]:
    async with AsyncExitStack() as stack:
        if settings.database_url:
            external = _parse(settings.database_url.get_secret_value())
        else:
            server = EmbeddedPostgres(settings.home, settings.cache)
            stack.push_async_callback(asyncio.to_thread, server.release)

        # The pool calls this for each new connection, which restarts an embedded server that has died.
        async def conninfo() -> str:
            return external if settings.database_url else await asyncio.to_thread(server.conninfo)

        try:
            first = await psycopg.AsyncConnection.connect(await conninfo())
        except psycopg.OperationalError as error:
            fix = "Check DESKMATE_DATABASE_URL and that its server runs" if settings.database_url else "Try again"
            raise DeskmateError(f"Cannot reach the database: {first_line(error)}. {fix}.") from error
        async with first:
            await migrate(first, settings)
        pool = Pool(
            conninfo,
            kwargs={"row_factory": dict_row},
            min_size=1,
            max_size=16,
            configure=register_vector_async,
            check=AsyncConnectionPool.check_connection,
            open=False,
        )
        yield await stack.enter_async_context(pool)


@asynccontextmanager
async def plain_connection(pool: Pool) -> AsyncIterator[psycopg.AsyncConnection]:
    """A connection outside the pool, for backups: its rows are tuples, and it is in autocommit mode."""
    address: Any = pool.conninfo
    async with await psycopg.AsyncConnection.connect(await address(), autocommit=True) as connection:
        yield connection


def _parse(url: str) -> str:
    try:
        given: dict[str, Any] = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # libpq's message would repeat the password.
        raise DeskmateError(
            "DESKMATE_DATABASE_URL is not a Postgres URL. Write it as postgresql://user:password@host/database."
        ) from None
    return make_conninfo("", **{"connect_timeout": CONNECT_SECONDS, **given})
