"""Applies the numbered files in migrations/ that a database lacks."""

import re
from importlib.resources import files

import psycopg

from deskmate.errors import DeskmateError, first_line

_LOCK = int.from_bytes(b"deskmate")
_INCLUDE = re.compile(r"^-- include (\S+) (\S+)$", re.MULTILINE)


async def migrate(connection: psycopg.AsyncConnection) -> None:
    """All or nothing, and one process at a time."""
    steps = {int(file.name[:4]): file for file in files("deskmate.migrations").iterdir() if file.name.endswith(".sql")}
    try:
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            await connection.execute("CREATE TABLE IF NOT EXISTS deskmate_migrations (number integer PRIMARY KEY)")
            applied = {number async for (number,) in await connection.execute("SELECT number FROM deskmate_migrations")}
            if applied - steps.keys():
                raise DeskmateError("This database was written by a newer deskmate. Upgrade deskmate to open it.")
            for number in sorted(steps.keys() - applied):
                script = _INCLUDE.sub(_included, steps[number].read_text("utf-8"))
                await connection.execute(script.encode())
                await connection.execute("INSERT INTO deskmate_migrations VALUES (%s)", [number])
    except (psycopg.ProgrammingError, psycopg.NotSupportedError, psycopg.errors.UndefinedFile) as error:
        raise DeskmateError(
            f"Could not set up the database: {first_line(error)}. "
            "It needs a database of its own, in which a superuser has run CREATE EXTENSION vector."
        ) from error


def _included(directive: re.Match[str]) -> str:
    package, name = directive.groups()
    return files(package).joinpath(name).read_text("utf-8")
