"""Puts a backup in the place of what is stored, so that nothing that it holds is said again."""

import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

import psycopg

from deskmate import machine
from deskmate.db import backup
from deskmate.db.migrate import FORMAT, apply_steps, locked_format, refuse_if_running, safety_copy
from deskmate.errors import DeskmateError
from deskmate.settings import Settings

# What was waiting then has been answered since, and so has what was asked in chat after it.
_SETTLE = """
    DELETE FROM gateways;
    DELETE FROM outbox WHERE NOT EXISTS (SELECT FROM posts WHERE outbox_id = outbox.id AND message IS NOT NULL);
    UPDATE inbox SET text = NULL, files = NULL, pasted = NULL;
    UPDATE answers SET total_s = quote_s WHERE total_s IS NULL;
    UPDATE tickets SET raised_at = now() WHERE raised_at IS NOT NULL;
    UPDATE plugin_jobs SET due = greatest(due, now() AT TIME ZONE 'UTC' - interval '12 hours');
    UPDATE shelves SET index_kind = 'exact', index_metric = NULL, index_id = NULL, indexed_up_to = NULL,
                       indexed_passages = NULL, index_data = NULL"""
_HOLDS_DATA = "SELECT FROM courses UNION ALL SELECT FROM questions UNION ALL SELECT FROM lessons LIMIT 1"


async def restore(
    connection: psycopg.AsyncConnection,
    settings: Settings,
    path: Path,
    then: Callable[[backup.Backup], Awaitable[None]],
    *,
    overwrite: bool,
) -> Path | None:
    """All or nothing; `then` runs in the same transaction. Gives the copy of what was overwritten."""
    unpacked, models, copy = settings.home / "restoring", settings.home / "models", None
    try:
        with backup.opened(path) as archive:
            if archive.format > FORMAT:
                raise DeskmateError(f"{path} was written by a newer deskmate. Upgrade deskmate to restore it.")
            machine.check_room(settings.home, settings.min_free_mb, archive.size)
            async with connection.transaction():
                await locked_format(connection)
                await refuse_if_running(connection, "A restore replaces the database")
                if (await connection.execute(_HOLDS_DATA)).rowcount:
                    if not overwrite:
                        raise DeskmateError(
                            "This deskmate holds data. To replace all of it by the backup, add --overwrite."
                        )
                    copy = await safety_copy(connection, settings, "restore")
                archive.unpack_models(unpacked)
                await backup.drop_everything(connection)
                await apply_steps(connection, await locked_format(connection), archive.format)
                await archive.fill(connection)
                await apply_steps(connection, archive.format, FORMAT)
                await connection.execute(_SETTLE)
                await then(archive)
        shutil.rmtree(models, ignore_errors=True)
        (unpacked / "models").replace(models)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)
    return copy
