"""Backs up and restores the whole installation. db/backup.py knows the file's format."""

from pathlib import Path
from typing import Any

from psycopg.rows import dict_row, tuple_row

from deskmate.app import App
from deskmate.courses.erasures import erased_since, known_erasures
from deskmate.db.backup import Backup, write_backup
from deskmate.db.pool import plain_connection
from deskmate.db.restore import restore
from deskmate.services.actor import Actor
from deskmate.services.erasure import erase_person


async def back_up(app: App, actor: Actor, file: Path) -> None:
    """The backup is a snapshot of one moment, so the bot can keep running."""
    actor.require_operator("backup")
    async with plain_connection(app.pool) as connection, connection.transaction():
        await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        await write_backup(connection, app.settings, file.absolute())


async def restore_backup(app: App, actor: Actor, file: Path, *, overwrite: bool) -> tuple[int, Path | None]:
    """Restores the file, and erases again whoever has been erased since it was written.

    Returns how many people that was, and the path of a backup of whatever was overwritten. The App must be opened
    again afterwards, because its connections remember the old tables.
    """
    actor.require_operator("restore")
    erased = []
    async with app.pool.connection() as pooled:
        erasures = await known_erasures(pooled, app.settings.home)
    async with plain_connection(app.pool) as connection:

        async def erase_again(backup: Backup) -> None:
            same: Any = connection  # Restoring reads rows as tuples, and erasing reads them as dictionaries.
            same.row_factory = dict_row
            erased.extend(await erased_since(same, erasures, backup.at))
            for person in erased:
                await erase_person(app, same, person)
            same.row_factory = tuple_row

        copy = await restore(connection, app.settings, file, erase_again, overwrite=overwrite)
    return len(erased), copy
