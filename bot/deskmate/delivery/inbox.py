"""The inbox: each message that the bot handles is stored here once, before the platform gets its acknowledgement."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection, fetch_all
from deskmate.delivery import sql
from deskmate.delivery.platform import Attachment, Incoming
from deskmate.messages import Identity
from deskmate.text import printable


class MessageKind(StrEnum):
    QUESTION = "question"
    UPLOAD = "upload"
    ANNOUNCEMENT = "announcement"


@dataclass(frozen=True)
class Received:
    """A row of the inbox. migrations/0004_desk.sql describes the fields."""

    id: int
    platform: str
    channel: str
    message: str
    reply_thread: str | None
    question_id: int | None
    kind: str
    author: str | None
    thread: str
    home_channel: str | None
    link: str | None
    course_id: int | None
    is_addressed: bool
    text: str | None
    files: Sequence[Attachment] | None
    pasted: str | None
    has_unread_files: bool
    refusal: str | None
    revision: float
    is_erased: bool
    is_draft: bool
    is_first: bool
    announcement: str | None
    documents: Sequence[str]
    priority: int
    written_at: datetime
    received_at: datetime

    @classmethod
    def of(cls, row: dict[str, Any]) -> "Received":
        row = row | {"files": row["files"] and [Attachment(**file) for file in row["files"]]}
        return cls(**{field.name: row[field.name] for field in fields(cls)})

    @property
    def sender(self) -> Identity:
        return Identity(self.platform, self.author or "")

    @property
    def is_direct(self) -> bool:
        return self.home_channel is None


async def store(connection: Connection, message: Incoming, kind: MessageKind) -> Received | None:
    """Stores a new message or an edit. Returns None for a resend, and for an edit that is stale or changes nothing."""
    text = printable(message.text).strip()
    files = [{**asdict(file), "name": printable(file.name)} for file in message.files]
    columns = vars(message) | vars(message.author) | vars(message.address) | {"kind": kind, "text": text}
    columns |= {"thread": message.thread, "reply_thread": message.address.thread}
    columns["files"] = Jsonb(files) if files else None
    columns["digest"] = hashlib.sha256(repr((message.is_addressed, text, len(files))).encode()).digest()
    row = await sql.store_message(connection, **columns)
    return Received.of(row) if row else None


async def rows_where(connection: Connection, table: str, columns: dict[str, object]) -> list[dict[str, Any]]:
    """The rows whose columns have these values, oldest first. A list stands for any of its items."""
    tests = [f"{name} = {'ANY' * isinstance(value, list)}(%({name})s)" for name, value in columns.items()]
    return await fetch_all(connection, f"SELECT * FROM {table} WHERE {' AND '.join(tests)} ORDER BY id", columns)


async def find(connection: Connection, /, **columns: object) -> list[Received]:
    return [Received.of(row) for row in await rows_where(connection, "inbox", columns)]


async def load(connection: Connection, inbox_id: int | None) -> Received | None:
    return next(iter(await find(connection, id=inbox_id)), None)


async def update(connection: Connection, message: Received, **values: object) -> bool:
    """Sets columns and locks the row. Returns False instead if the message was edited or erased since it was loaded."""
    assignments = ", ".join(f"{column} = %({column})s" for column in values) or "kind = kind"
    query = f"UPDATE inbox SET {assignments} WHERE id = %(id)s AND revision = %(seen)s AND NOT is_erased"
    return bool((await connection.execute(query, {**values, "id": message.id, "seen": message.revision})).rowcount)


async def mark_deleted(connection: Connection, platform: str, channel: str, message: str) -> Received:
    """An unknown message gets a row too, since events can come out of order and it must then stay deleted."""
    return Received.of(await sql.mark_deleted(connection, platform=platform, channel=channel, message=message))


async def blank(connection: Connection, inbox_id: int, *, for_good: bool) -> None:
    """Erases all but what is needed to recognize a resend. Unless it is `for_good`, an edit restores the message."""
    await sql.blank_message(connection, id=inbox_id, for_good=for_good)
