"""Replaces the database and the trained models with a backup, without sending any old message again."""

import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

import psycopg

from deskmate import machine
from deskmate.db import backup, sql
from deskmate.db.migrate import FORMAT, analyze_all, apply_steps, locked_format, refuse_if_running, safety_copy
from deskmate.errors import DeskmateError
from deskmate.settings import Settings


async def restore(
    connection: psycopg.AsyncConnection,
    settings: Settings,
    path: Path,
    then: Callable[[backup.Backup], Awaitable[None]],
    *,
    overwrite: bool,
) -> Path | None:
    """Restores in one transaction, in which `then` runs too. Returns the path of a backup of what was overwritten."""
    unpacked, models, copy = settings.home / "restoring", settings.home / "models", None
    try:
        with backup.opened(path) as archive:
            if archive.format > FORMAT:
                raise DeskmateError(f"{path} was written by a newer deskmate. Upgrade deskmate to restore it.")
            machine.check_room(settings.home, settings.min_free_mb, archive.size)
            async with connection.transaction():
                await locked_format(connection)
                await refuse_if_running(connection, "A restore replaces the database")
                if await sql.holds_data(connection):
                    if not overwrite:
                        raise DeskmateError(
                            "This deskmate holds data. To replace all of it by the backup, add --overwrite."
                        )
                    copy = await safety_copy(connection, settings, "restore")
                archive.unpack_models(unpacked)
                for (statement,) in await sql.drop_statements(connection):
                    await connection.execute(statement)
                await apply_steps(connection, await locked_format(connection), archive.format)
                await archive.fill(connection)
                await apply_steps(connection, archive.format, FORMAT)
                await sql.clear_pending_work(connection)
                await then(archive)
                await analyze_all(connection)
        shutil.rmtree(models, ignore_errors=True)
        (unpacked / "models").replace(models)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)
    return copy
