"""A record of who was erased, as salted hashes, so that restoring an older backup does not bring them back.

The record is kept both in the database and in the home folder, since a restore is needed when one of them is lost.
"""

import hashlib
import secrets
from datetime import UTC, datetime
from pathlib import Path

from deskmate.courses import sql
from deskmate.db.pool import Connection
from deskmate.messages import Identity

_FILE = "erased.txt"


def _salted_hash(salt: str, person: Identity) -> str:
    return hashlib.sha256(f"{salt} {person.id}".encode()).hexdigest()


async def note_erasure(connection: Connection, home: Path, person: Identity) -> None:
    salt = secrets.token_hex(8)
    line = f"{datetime.now(UTC).isoformat()} {salt} {_salted_hash(salt, person)}"
    await sql.insert_erasures(connection, lines=[line])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (home / _FILE).open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")


async def known_erasures(connection: Connection, home: Path) -> set[str]:
    kept = (home / _FILE).read_text("utf-8").splitlines() if (home / _FILE).exists() else []
    rows = await sql.erasures(connection)
    return {line for line in (*kept, *(row["line"] for row in rows)) if len(line.split()) == 3}


async def erased_since(connection: Connection, erasures: set[str], moment: datetime) -> list[Identity]:
    """The stored people who were erased after `moment`. The erasures are written back to the restored database."""
    await sql.insert_erasures(connection, lines=list(erasures))
    people = [Identity(*row.values()) for row in await sql.all_identities(connection)]
    return _erased_among(people, erasures, moment)


async def was_erased_since(connection: Connection, person: Identity, moment: datetime) -> bool:
    return bool(_erased_among([person], {row["line"] for row in await sql.erasures(connection)}, moment))


def _erased_among(people: list[Identity], erasures: set[str], moment: datetime) -> list[Identity]:
    later = [(salt, hashed) for at, salt, hashed in map(str.split, erasures) if datetime.fromisoformat(at) >= moment]
    return [person for person in people if any(_salted_hash(salt, person) == hashed for salt, hashed in later)]
