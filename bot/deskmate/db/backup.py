"""A backup: one zip with every table as COPY text, and the trained models.

It needs no pg_dump, whose version would have to match the server's, and no rights beyond owning the tables.
"""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

from deskmate import machine
from deskmate.errors import DeskmateError
from deskmate.settings import Settings

MANIFEST = "deskmate-backup.json"
_CHECKED_BYTES = 2**24
# Jobs would send old answers again, and sessions would let in whoever has been signed out since.
_TABLES = """
    SELECT relname, array_agg(attname::text ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
      AND attgenerated = '' AND relname !~ '^(procrastinate_.*|deskmate_migrations|sessions)$' GROUP BY 1"""
_SEQUENCES = """SELECT sequencename, last_value FROM pg_sequences
                WHERE schemaname = current_schema() AND last_value IS NOT NULL AND sequencename !~ '^procrastinate_'"""
_FOREIGN_KEYS = """SELECT relname, conname, pg_get_constraintdef(pg_constraint.oid)
                   FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
                   WHERE contype = 'f' AND connamespace = current_schema()::regnamespace"""
_DROPS = """
    SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM (
        SELECT 1, 'TABLE', oid, oid::regclass::text, relnamespace FROM pg_class WHERE relkind = 'r'
        UNION ALL SELECT 2, 'ROUTINE', oid, oid::regprocedure::text, pronamespace FROM pg_proc
        UNION ALL SELECT 3, 'TYPE', oid, oid::regtype::text, typnamespace FROM pg_type WHERE typtype IN ('c', 'd', 'e')
    ) _ (turn, kind, id, name, namespace)
    WHERE namespace = current_schema()::regnamespace AND id NOT IN (SELECT objid FROM pg_depend WHERE deptype = 'e')
    ORDER BY turn"""


async def _rows(connection: psycopg.AsyncConnection, query: str) -> list[Any]:
    return await (await connection.execute(query)).fetchall()


async def write_backup(connection: psycopg.AsyncConnection, settings: Settings, target: Path) -> None:
    """In the caller's transaction, which should see one moment throughout. The file exists whole or not at all."""
    if target.exists():
        with opened(target):  # Only a backup is replaced.
            pass
    [(version, moment)] = await _rows(connection, "SELECT max(number), now() FROM deskmate_migrations")
    tables, unfinished = dict(await _rows(connection, _TABLES)), target.with_name(f".{target.name}.unfinished")
    manifest = {"format": version, "at": moment.isoformat(), "tables": tables}
    manifest["sequences"] = dict(await _rows(connection, _SEQUENCES))
    await connection.execute("SET LOCAL DateStyle = ISO")
    try:
        machine.check_room(target.parent, settings.min_free_mb)
        with open(unfinished, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr(MANIFEST, json.dumps(manifest))
                for table, columns in tables.items():
                    await _write_table(connection, archive, table, columns, target.parent, settings.min_free_mb)
                for path in _model_files(settings.home):
                    machine.check_room(target.parent, settings.min_free_mb, path.stat().st_size)
                    archive.write(path, path.relative_to(settings.home))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


async def _write_table(
    connection: psycopg.AsyncConnection,
    archive: zipfile.ZipFile,
    table: str,
    columns: list[str],
    folder: Path,
    floor_mb: int,
) -> None:
    unchecked = 0
    with archive.open(f"tables/{table}", "w", force_zip64=True) as member:
        async with connection.cursor().copy(_copy(table, columns, "TO STDOUT")) as rows:
            async for row in rows:
                if (unchecked := unchecked + len(row)) > _CHECKED_BYTES:
                    machine.check_room(folder, floor_mb, unchecked)
                    unchecked = 0
                member.write(row)


def _copy(table: str, columns: list[str], direction: str) -> Any:
    return SQL("COPY {} ({}) {}").format(Identifier(table), SQL(", ").join(map(Identifier, columns)), SQL(direction))


def _model_files(home: Path) -> Iterator[Path]:
    """Of finished jobs. One that is unfinished starts again after a restore."""
    for scores in sorted(home.glob("models/*/report.html")):
        if scores.parent.name.isdecimal():
            yield from (path for path in sorted(scores.parent.rglob("*")) if path.is_file() and path.name != "job.json")


class Backup:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._manifest = archive, json.loads(archive.read(MANIFEST))
        self.format: int = self._manifest["format"]
        self.at = datetime.fromisoformat(self._manifest["at"])
        self.size = sum(member.file_size for member in archive.infolist())

    async def fill(self, connection: psycopg.AsyncConnection) -> None:
        """Empty tables of its own format. Foreign keys run in circles, so they are checked once all is in."""
        keys = await _rows(connection, _FOREIGN_KEYS)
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
            await connection.execute("SELECT setval(quote_ident(%s), %s)", [name, value])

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


async def drop_everything(connection: psycopg.AsyncConnection) -> None:
    """But pgvector, which only a superuser could make again."""
    for (statement,) in await _rows(connection, _DROPS):
        await connection.execute(statement)
