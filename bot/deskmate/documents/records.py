"""A course's documents as they are listed: their labels, and who sees each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import PurePath

from deskmate.db.pool import Connection
from deskmate.documents import sql
from deskmate.documents.holding.holds import DocumentVisibility, Hold
from deskmate.documents.split import Omission
from deskmate.errors import DeskmateError
from deskmate.messages import Audience

_SHARED_FROM = 0.3  # The share of passages that makes a copy. Two formats of one file seldom read exactly alike.


@dataclass(frozen=True)
class StoredDocument:
    course: str
    document: str
    audience: Audience
    passages: int
    added_at: datetime
    release_at: datetime | None
    staff_only: Sequence[str]
    author: str | None
    category: str | None
    date: datetime
    language: str
    id: int
    hold: Hold | None
    closes_at: datetime | None
    left_out: Sequence[Omission]
    is_for_training: bool

    @property
    def revision(self) -> str:
        """A hash of the labels and version, by which a form can tell whether it is out of date."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    @property
    def is_early(self) -> bool:
        return bool(self.release_at and self.release_at > datetime.now(UTC))

    @property
    def is_closed(self) -> bool:
        return bool(self.closes_at and self.closes_at <= datetime.now(UTC))


async def list_documents(
    connection: Connection, course_id: int | None = None, *, ids: list[int] | None = None, name: str | None = None
) -> list[StoredDocument]:
    """The documents that pass each filter that is given, and so those of all courses if none is."""
    rows = await sql.documents(connection, course_id=course_id, ids=ids, name=name)
    for row in rows:
        row.update(audience=Audience(row["audience"]), hold=row["hold"] and Hold(row["hold"]))
        row.update(left_out=[Omission(**one) for one in row["left_out"]])
    return [StoredDocument(**row) for row in rows]


async def find_document(connection: Connection, course_id: int | None, name: str) -> StoredDocument | None:
    return next(iter(await list_documents(connection, course_id or 0, name=name)), None)


async def named_document(connection: Connection, course_id: int | None, name: str, otherwise: str) -> StoredDocument:
    if document := await find_document(connection, course_id, name):
        return document
    close = get_close_matches(
        name, [other.document for other in await list_documents(connection, course_id or 0)], 1, 0.5
    )
    fix = f"Did you mean {close[0]}?" if close else "`deskmate docs` lists the names."
    raise DeskmateError(f"This course has no document named {name}, so {otherwise}. {fix}")


async def set_visibility(connection: Connection, document_id: int, visibility: DocumentVisibility) -> None:
    hold = visibility.hold and visibility.hold.value
    await sql.set_visibility(connection, id=document_id, audience=visibility.audience, hold=hold)


async def set_for_training(connection: Connection, course_id: int | None, name: str, is_for_training: bool) -> None:
    await sql.set_for_training(connection, course_id=course_id, name=name, is_for_training=is_for_training)


async def open_copies(connection: Connection, document: StoredDocument) -> list[str]:
    """The documents for students that repeat much of this one, or have its name in another format."""
    rows = await sql.overlap_with_open_documents(connection, id=document.id)
    stem = _without_suffix(document.document)
    return [row["name"] for row in rows if row["share"] >= _SHARED_FROM or _without_suffix(row["name"]) == stem]


def _without_suffix(name: str) -> str:
    return name.removesuffix(PurePath(name).suffix).lower()
