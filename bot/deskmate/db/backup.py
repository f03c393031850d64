"""A backup: one zip with every table as COPY text, and the trained models.

It needs no pg_dump, whose version would have to match the server's, and no rights beyond owning the tables.
"""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

import psycopg
from psycopg.sql import SQL, Identifier

from deskmate import machine
from deskmate.db import sql
from deskmate.errors import DeskmateError
from deskmate.settings import Settings

MANIFEST = "deskmate-backup.json"
_CHECKED_BYTES = 2**24  # The free disk space is checked each time that this much has been written.


async def write_backup(connection: psycopg.AsyncConnection, settings: Settings, target: Path) -> None:
    """Writes the file atomically. The caller's transaction should see one snapshot of the database throughout."""
    if target.exists():
        with opened(target):  # Raises unless the file is a backup, so that no other file is overwritten.
            pass
    version, moment = await sql.schema_version(connection)
    tables, sequences = dict(await sql.tables_to_back_up(connection)), dict(await sql.sequences(connection))
    manifest = {"format": version, "at": moment.isoformat(), "tables": tables, "sequences": sequences}
    unfinished = target.with_name(f".{target.name}.unfinished")
    check_room = partial(machine.check_room, target.parent, settings.min_free_mb)
    await connection.execute("SET LOCAL DateStyle = ISO")
    try:
        check_room()
        with open(unfinished, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(MANIFEST, json.dumps(manifest))
                for table, columns in tables.items():
                    with archive.open(f"tables/{table}", "w", force_zip64=True) as member:
                        await _write_rows(connection, _copy(table, columns, "TO STDOUT"), member, check_room)
                for path in _model_files(settings.home):
                    check_room(path.stat().st_size)
                    archive.write(path, path.relative_to(settings.home))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


async def _write_rows(
    connection: psycopg.AsyncConnection, copy: Any, member: IO[bytes], check_room: Callable[[int], None]
) -> None:
    unchecked = 0
    async with connection.cursor().copy(copy) as rows:
        async for row in rows:
            if (unchecked := unchecked + len(row)) > _CHECKED_BYTES:
                check_room(unchecked)
                unchecked = 0
            member.write(row)


def _copy(table: str, columns: list[str], direction: str) -> Any:
    return SQL("COPY {} ({}) {}").format(Identifier(table), SQL(", ").join(map(Identifier, columns)), SQL(direction))


def _model_files(home: Path) -> Iterator[Path]:
    """The files of models whose training has finished. Unfinished training starts again after a restore."""
    for report in sorted(home.glob("models/*/report.html")):
        if report.parent.name.isdecimal():
            yield from (path for path in sorted(report.parent.rglob("*")) if path.is_file() and path.name != "job.json")


class Backup:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._manifest = archive, json.loads(archive.read(MANIFEST))
        self.format: int = self._manifest["format"]
        self.at = datetime.fromisoformat(self._manifest["at"])
        self.size = sum(member.file_size for member in archive.infolist())

    async def fill(self, connection: psycopg.AsyncConnection) -> None:
        """Loads empty tables of the backup's format. Foreign keys form cycles, so they are dropped meanwhile."""
        keys = await sql.foreign_keys(connection)
        for table, name, _ in keys:
            await connection.execute(
                SQL("ALTER TABLE {} DROP CONSTRAINT {}").format(Identifier(table), Identifier(name))
            )
        for table, columns in self._manifest["tables"].items():
            with self._archive.open(f"tables/{table}") as member:
                async with connection.cursor().copy(_copy(table, columns, "FROM STDIN")) as rows:
                    while piece := member.read(2**20):
                        await rows.write(piece)
        for table, name, definition in keys:
            await connection.execute(
                SQL("ALTER TABLE {} ADD CONSTRAINT {} {}").format(Identifier(table), Identifier(name), SQL(definition))
            )
        for name, value in self._manifest["sequences"].items():
            await sql.set_sequence(connection, name=name, value=value)

    def unpack_models(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "models").mkdir(mode=0o700, parents=True)
        self._archive.extractall(folder, [name for name in self._archive.namelist() if name.startswith("models/")])


@contextmanager
def opened(path: Path) -> Iterator[Backup]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield Backup(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise DeskmateError(
            f"{path} is not a whole backup of deskmate, and nothing was changed. Name another file."
        ) from error
