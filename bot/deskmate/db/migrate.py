"""Applies the numbered files in migrations/ that a database lacks."""

import logging
import re
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Identifier

from deskmate.db import sql
from deskmate.db.backup import write_backup
from deskmate.errors import DeskmateError, first_line
from deskmate.settings import Settings

log = logging.getLogger(__name__)

OLDEST_POSTGRES, OLDEST_PGVECTOR = 15, (0, 8)
_LOCK = int.from_bytes(b"deskmate")
_INCLUDE = re.compile(r"^-- include (\S+) (\S+)$", re.MULTILINE)
_STEPS = {int(file.name[:4]): file for file in files("deskmate.migrations").iterdir() if file.name.endswith(".sql")}
FORMAT = max(_STEPS)  # The schema version that this release reads and writes.


async def migrate(connection: psycopg.AsyncConnection, settings: Settings) -> None:
    """Upgrades the schema in one transaction, after backing up what is there. Other processes wait meanwhile."""
    if connection.info.server_version < OLDEST_POSTGRES * 10_000:
        raise DeskmateError(
            f"deskmate needs Postgres {OLDEST_POSTGRES} or newer. Upgrade it, or unset DESKMATE_DATABASE_URL."
        )
    try:
        async with connection.transaction():
            if (present := await locked_format(connection)) == FORMAT:
                return
            if present:
                await refuse_if_running(connection, "The database has to be upgraded")
                copy = await safety_copy(connection, settings, f"format-{FORMAT}")
                log.info("Upgrading the database, after a backup to %s", copy)
            await apply_steps(connection, present, FORMAT)
            if present:
                await analyze_all(connection)
    except (psycopg.ProgrammingError, psycopg.NotSupportedError, psycopg.errors.UndefinedFile) as error:
        raise DeskmateError(
            f"Could not set up the database: {first_line(error)}. "
            "It needs a database of its own, in which a superuser has run CREATE EXTENSION vector."
        ) from error


async def locked_format(connection: psycopg.AsyncConnection) -> int:
    """Returns the database's schema version. No other deskmate process can start until the transaction ends."""
    await sql.lock_schema(connection, key=_LOCK)
    await connection.execute("CREATE TABLE IF NOT EXISTS deskmate_migrations (number integer PRIMARY KEY)")
    present, _ = await sql.schema_version(connection)
    if present > FORMAT:
        raise DeskmateError("This database was written by a newer deskmate. Upgrade deskmate to open it.")
    return int(present)


async def apply_steps(connection: psycopg.AsyncConnection, present: int, wanted: int) -> None:
    for number in range(present + 1, wanted + 1):
        await connection.execute(_INCLUDE.sub(_included, _STEPS[number].read_text("utf-8")).encode())
        await sql.record_migration(connection, number=number)
    version = await sql.pgvector_version(connection)
    if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
        raise DeskmateError(
            f"pgvector {version} is too old. Install 0.8 or newer, and run ALTER EXTENSION vector UPDATE."
        )


async def analyze_all(connection: psycopg.AsyncConnection) -> None:
    """Gathers the planner's statistics, which tables lack after they were rebuilt or filled from a backup."""
    for table, _ in await sql.tables_to_back_up(connection):
        await connection.execute(SQL("ANALYZE {}").format(Identifier(table)))


async def refuse_if_running(connection: psycopg.AsyncConnection, why: str) -> None:
    """Detects a running `deskmate up` by its workers' heartbeat, which every release writes."""
    if await sql.has_live_workers(connection):
        raise DeskmateError(f"{why}, and a `deskmate up` is running on it. Stop that, and try again in 15 seconds.")


async def safety_copy(connection: psycopg.AsyncConnection, settings: Settings, before: str) -> Path:
    (folder := settings.home / "backups").mkdir(mode=0o700, parents=True, exist_ok=True)
    await write_backup(connection, settings, path := folder / f"{datetime.now():%Y%m%d-%H%M%S}-before-{before}.zip")
    return path


def _included(directive: re.Match[str]) -> str:
    package, name = directive.groups()
    return files(package).joinpath(name).read_text("utf-8")
