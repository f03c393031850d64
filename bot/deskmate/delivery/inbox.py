"""The messages that the bot deals with. Each is stored once, before it is acknowledged."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection, fetch_all, fetch_one, fetch_value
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
        files = row["files"] and [Attachment(**file) for file in row["files"]]
        return replace(cls(**{field.name: row[field.name] for field in fields(cls)}), files=files)

    @property
    def line(self) -> str:
        """What its jobs take turns with."""
        return self.thread if self.kind == MessageKind.QUESTION else self.home_channel or self.channel

    @property
    def sender(self) -> Identity:
        return Identity(self.platform, self.author or "")

    @property
    def is_direct(self) -> bool:
        return self.home_channel is None


async def store(connection: Connection, message: Incoming, kind: MessageKind) -> Received | None:
    """None for a resend, and for an edit that is out of date or changes nothing."""
    text = printable(message.text).strip()
    files = [{**asdict(file), "name": printable(file.name)} for file in message.files]
    row = await fetch_one(
        connection,
        """INSERT INTO inbox (platform, channel, message, reply_thread, kind, author, thread, home_channel, link,
                              is_addressed, text, files, digest, revision, written_at)
           VALUES (%(platform)s, %(channel)s, %(message)s, %(reply_thread)s, %(kind)s, %(user)s, %(thread)s,
                   %(home_channel)s, %(link)s, %(is_addressed)s, %(text)s, %(files)s, %(digest)s, %(revision)s,
                   coalesce(%(written_at)s, now()))
           ON CONFLICT (platform, channel, message) DO UPDATE SET
               (author, text, files, digest, revision, received_at) =
                   (excluded.author, excluded.text, excluded.files, excluded.digest, excluded.revision, now()),
               is_addressed = inbox.is_addressed OR excluded.is_addressed, pasted = NULL, has_unread_files = false
           WHERE NOT inbox.is_erased AND inbox.kind = excluded.kind AND inbox.kind <> 'upload'
             AND excluded.revision > inbox.revision AND excluded.digest IS DISTINCT FROM inbox.digest
           RETURNING *""",
        {
            **vars(message),
            **vars(message.author),
            "channel": message.address.channel,
            "message": message.address.message,
            "reply_thread": message.address.thread,
            "kind": kind,
            "text": text,
            "files": Jsonb(files) if files else None,
            "digest": hashlib.sha256(repr((message.is_addressed, text, len(files))).encode()).digest(),
        },
    )
    return Received.of(row) if row else None


async def find(connection: Connection, condition: str, *values: object) -> list[Received]:
    rows = await fetch_all(connection, f"SELECT * FROM inbox WHERE {condition} ORDER BY id", values)
    return [Received.of(row) for row in rows]


async def load(connection: Connection, inbox_id: int | None) -> Received | None:
    return next(iter(await find(connection, "id = %s", inbox_id)), None)


async def update(connection: Connection, message: Received, **values: object) -> bool:
    """False, and nothing changes, if the message has been edited or erased since it was loaded. Locks its row."""
    assignments = ", ".join(f"{column} = %({column})s" for column in values) or "kind = kind"
    return bool(
        await fetch_value(
            connection,
            f"UPDATE inbox SET {assignments} WHERE id = %(id)s AND revision = %(seen)s AND NOT is_erased RETURNING id",
            {**values, "id": message.id, "seen": message.revision},
        )
    )


async def mark_deleted(connection: Connection, platform: str, channel: str, message: str) -> Received:
    """Also one that is not here, since its event may yet come."""
    [row] = await fetch_all(
        connection,
        """INSERT INTO inbox (platform, channel, message, is_erased) VALUES (%s, %s, %s, true)
           ON CONFLICT (platform, channel, message) DO UPDATE SET is_erased = true RETURNING *""",
        [platform, channel, message],
    )
    return Received.of(row)


async def blank(connection: Connection, inbox_id: int, *, for_good: bool) -> None:
    """Leaves only what tells a resend. Unless it is `for_good`, an edit brings the message back."""
    await connection.execute(
        """UPDATE inbox SET author = NULL, text = NULL, files = NULL, pasted = NULL, digest = NULL, received_at = now(),
               is_erased = is_erased OR %s
           WHERE id = %s""",
        [for_good, inbox_id],
    )


async def purge_blanks(connection: Connection) -> None:
    """Once neither a resend nor catching up can bring them again."""
    await connection.execute(
        """DELETE FROM inbox USING gateways
           WHERE gateways.platform = inbox.platform AND received_at < heard_until - interval '1 day' AND author IS NULL
             AND (kind = 'question' OR is_erased) AND question_id IS NULL
             AND NOT EXISTS (SELECT FROM outbox WHERE inbox_id = inbox.id)"""
    )
