"""Remembers that somebody was erased, without their id, so that a restore does not bring them back.

It is kept in the database and in the home, since a restore is called for when one of them is lost.
"""

import hashlib
import secrets
from datetime import UTC, datetime
from pathlib import Path

from deskmate.db.pool import Connection, fetch_all
from deskmate.messages import Identity

_FILE = "erased.txt"


def _mark(salt: str, person: Identity) -> str:
    return hashlib.sha256(f"{salt} {person.id}".encode()).hexdigest()


async def note_erasure(connection: Connection, home: Path, person: Identity) -> None:
    salt = secrets.token_hex(8)
    line = f"{datetime.now(UTC).isoformat()} {salt} {_mark(salt, person)}"
    await connection.execute("INSERT INTO erasures VALUES (%s)", [line])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (home / _FILE).open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")


async def known_erasures(connection: Connection, home: Path) -> set[str]:
    kept = (home / _FILE).read_text("utf-8").splitlines() if (home / _FILE).exists() else []
    rows = await fetch_all(connection, "SELECT line FROM erasures")
    return {line for line in (*kept, *(row["line"] for row in rows)) if len(line.split()) == 3}


async def erased_since(connection: Connection, erasures: set[str], moment: datetime) -> list[Identity]:
    """Those of the people who are stored now. It stores the erasures too."""
    await connection.execute("INSERT INTO erasures SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [list(erasures)])
    query = """SELECT platform, platform_user FROM identities
               UNION SELECT platform, author FROM inbox WHERE author IS NOT NULL"""
    people = [Identity(*row.values()) for row in await fetch_all(connection, query)]
    later = [(salt, mark) for at, salt, mark in map(str.split, erasures) if datetime.fromisoformat(at) >= moment]
    return [person for person in people if any(_mark(salt, person) == mark for salt, mark in later)]
