"""A course's documents: adding, replacing, listing and removing them."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property
from pathlib import PurePath
from typing import Any, Literal

from deskmate import machine
from deskmate.courses.catalog import course_id_of, create_course
from deskmate.courses.rules import rules_of
from deskmate.errors import DeskmateError
from deskmate.knowledge import lineage
from deskmate.knowledge.language import ENGLISH
from deskmate.knowledge.preparation import Prepared, prepare
from deskmate.knowledge.reading import READING, ReaderProcess
from deskmate.knowledge.secrecy import may_be_unreleased
from deskmate.knowledge.shelves import Shelves, lock_course
from deskmate.knowledge.versions import Version, retire_version, store_version
from deskmate.messages import Audience
from deskmate.plugin import Block
from deskmate.settings import Settings
from deskmate.store.database import Connection, Pool, fetch_all, fetch_one, fetch_value

_STORED_TIMES = 3  # With the log of its writing, its passages and their vectors.
_DOCUMENTS = """
    SELECT courses.name AS course, documents.name AS document, audience, added_at, release_at, author, category,
           documents.id,
           dated_at AS date, language, (SELECT count(*) FROM passages WHERE version_id = versions.id) AS passages,
           ARRAY(SELECT DISTINCT staff_only FROM passages
                 WHERE version_id = versions.id AND staff_only <> '' AND NOT shows_hidden ORDER BY 1) AS staff_only
    FROM documents JOIN courses ON courses.id = course_id JOIN versions ON versions.id = version_id
"""
_RELABEL = """
    audience = coalesce(%(audience)s, documents.audience), release_at = coalesce(%(release_at)s, documents.release_at),
    author = coalesce(%(author)s, documents.author), category = coalesce(%(category)s, documents.category)
"""


@dataclass(frozen=True)
class Labels:
    """What staff say about a file. What they leave out stays as it was."""

    audience: Audience | None = None
    release_at: datetime | None = None
    shows_hidden: bool | None = None
    """Whether students may see its notes, solution cells and the like. It holds for this version only."""
    author: str | None = None
    category: str | None = None
    date: datetime | None = None


@dataclass(frozen=True)
class Added:
    document: str
    status: Literal["added", "replaced", "unchanged"]
    audience: Audience
    passages: int
    release_at: datetime | None = None
    staff_only: Sequence[str] = ()
    """The parts that students will not see: "speaker notes"."""
    held_back: bool = False
    """It was made staff-only because it looks like solutions or grades, or is a copy of a staff-only document."""
    without_text: tuple[str, ...] = ()
    copy_of: str | None = None


@dataclass(frozen=True)
class Document:
    course: str
    document: str
    audience: str
    passages: int
    added_at: datetime
    release_at: datetime | None
    staff_only: Sequence[str]
    author: str | None
    category: str | None
    date: datetime
    language: str
    id: int


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes
    folder: str = ""
    """The name of the folder that it came from, which may say that it holds solutions."""
    sent_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    """The same for files that were sent together, since none of them is newer than another."""
    blocks: Sequence[Block] | None = None
    """Of a chat message, which needs no reader and so waits for none."""

    @cached_property
    def sha256(self) -> bytes:
        return hashlib.sha256(self.data).digest()


class Library:
    def __init__(self, pool: Pool, shelves: Shelves, reader: ReaderProcess, settings: Settings) -> None:
        self._settings = settings
        self._pool = pool
        self._shelves = shelves
        self._reader = reader

    async def add(
        self, course: str, upload: Upload, labels: Labels | None = None, *, is_unreviewed: bool = False
    ) -> Added:
        """Creates the course if need be. Nothing changes until the new version is complete.

        Without an audience, a staff-only document stays so, and one that looks like solutions becomes so. So does
        a new file that is named like an exam, if it `is_unreviewed`: it came by chat or from a plugin.
        """
        labels = labels or Labels()
        if is_unreviewed and not (labels.audience or labels.release_at) and may_be_unreleased(upload.name):
            async with self._pool.connection() as connection:
                query = "SELECT 1 FROM documents WHERE course_id = %s AND lower(name) = lower(%s)"
                is_known = await fetch_value(connection, query, [await course_id_of(connection, course), upload.name])
            if not is_known:
                return replace(await self.add(course, upload, replace(labels, audience=Audience.STAFF)), held_back=True)
        if unchanged := await self._if_unchanged(course, upload, labels):
            return unchanged
        if not upload.blocks:  # An announcement is small, and may be what tells students of a change.
            machine.check_room(self._settings.home, self._settings.min_free_mb, _STORED_TIMES * len(upload.data))
        blocks = upload.blocks or await self._read(course, upload)
        prepared = await asyncio.to_thread(prepare, PurePath(upload.folder, upload.name), blocks)
        async with self._pool.connection() as connection:
            course_id = await course_id_of(connection, course)
            relatives = await lineage.relatives(connection, course_id, upload.name, prepared.passages)
        original = next((relative for relative in relatives if relative.is_copy), None)
        copies_secret = original is not None and original.audience is Audience.STAFF
        held_back = labels.audience is None and (prepared.looks_secret or copies_secret)
        labels = replace(labels, audience=Audience.STAFF) if held_back else labels
        added = await self._store(course, upload, labels, prepared, relatives)
        copy_of = original.name if original else None
        return replace(added, held_back=held_back, without_text=prepared.without_text, copy_of=copy_of)

    async def documents(self, course_id: int | None = None) -> list[Document]:
        async with self._pool.connection() as connection:
            query = f"{_DOCUMENTS} WHERE course_id = coalesce(%s, course_id) ORDER BY 1, 2"
            return [Document(**row) for row in await fetch_all(connection, query, [course_id])]

    async def remove(self, course_id: int | None, names: Sequence[str]) -> None:
        """All of them with every version, or none."""
        async with self._pool.connection() as connection:
            await lock_course(connection, course_id)
            for name in names:
                document_id = await _named(connection, course_id, name, "nothing was removed")
                await connection.execute("DELETE FROM documents WHERE id = %s", [document_id])

    async def relabel(self, course_id: int | None, names: Sequence[str], labels: Labels) -> None:
        async with self._pool.connection() as connection:
            for name in names:
                document = {"id": await _named(connection, course_id, name, "nothing was changed")}
                await connection.execute(f"UPDATE documents SET {_RELABEL} WHERE id = %(id)s", vars(labels) | document)

    async def _read(self, course: str, upload: Upload) -> list[Block]:
        async with self._pool.connection() as connection:
            rules = await rules_of(connection, await course_id_of(connection, course))
        return await self._reader.read(upload.name, upload.data, rules.time_zone)

    async def _if_unchanged(self, course: str, upload: Upload, labels: Labels) -> Added | None:
        async with self._pool.connection() as connection:
            file = {
                "course_id": await course_id_of(connection, course),
                "name": upload.name,
                "sha256": upload.sha256,
            }
            document = await fetch_one(
                connection,
                f"""UPDATE documents SET {_RELABEL}, shows_hidden = coalesce(%(shows_hidden)s, shows_hidden)
                    FROM versions
                    WHERE course_id = %(course_id)s AND lower(name) = lower(%(name)s) AND versions.id = version_id
                      AND sha256 = %(sha256)s AND reading = {READING}
                    RETURNING documents.id, version_id""",
                {**vars(labels), **file},
            )
            if not document:
                return None
            if labels.date:
                await connection.execute(
                    """WITH version AS (UPDATE versions SET dated_at = %(date)s WHERE id = %(version_id)s)
                       UPDATE passages SET line_dates = array_fill(%(date)s, ARRAY[length(kinds)])
                       WHERE version_id = %(version_id)s""",
                    {**document, "date": labels.date},
                )
            return await _added(connection, document["id"], "unchanged")

    async def _store(
        self,
        course: str,
        upload: Upload,
        labels: Labels,
        prepared: Prepared,
        relatives: Sequence[lineage.Relative],
    ) -> Added:
        passages, language = prepared.passages, prepared.language
        english = language == ENGLISH
        while True:
            embedder, vectors = await self._shelves.embed(course, english, passages)
            async with self._pool.connection() as connection:
                course_id = await create_course(connection, course)
                if not await self._shelves.is_served_by(connection, course_id, english, embedder):
                    continue  # A re-index finished meanwhile.
                document = await _upsert_document(connection, course_id, upload.name, labels)
                date = labels.date or await _date_if_same(connection, document, upload) or upload.sent_at
                earlier = [document["version_id"] or 0, *(relative.version_id for relative in relatives)]
                dates = await lineage.line_dates(connection, passages, earlier, date)
                version = Version(upload.name, upload.data, date, language, passages, dates, embedder, vectors)
                await store_version(connection, course_id, document["id"], version)
                await retire_version(connection, document["version_id"])
                return await _added(connection, document["id"], "replaced" if document["version_id"] else "added")


async def _named(connection: Connection, course_id: int | None, name: str, otherwise: str) -> int:
    query = "SELECT id FROM documents WHERE course_id = %s AND lower(name) = lower(%s)"
    if document_id := await fetch_value(connection, query, [course_id, name]):
        return int(document_id)
    rows = await fetch_all(connection, "SELECT name FROM documents WHERE course_id = %s", [course_id])
    close = get_close_matches(name, [row["name"] for row in rows], 1, 0.5)
    fix = f"Did you mean {close[0]}?" if close else "`deskmate docs` lists the names."
    raise DeskmateError(f"This course has no document named {name}, so {otherwise}. {fix}")


async def _upsert_document(connection: Connection, course_id: int, name: str, labels: Labels) -> dict[str, Any]:
    folder, in_folder, _ = name.partition("/")
    [document] = await fetch_all(
        connection,
        f"""INSERT INTO documents (course_id, name, audience, release_at, author, category, shows_hidden)
            VALUES (%(course_id)s, %(name)s, coalesce(%(audience)s, 'students'), %(release_at)s, %(author)s,
                    coalesce(%(category)s, %(folder)s), coalesce(%(shows_hidden)s, false))
            ON CONFLICT (course_id, lower(name))
            DO UPDATE SET name = excluded.name, shows_hidden = excluded.shows_hidden, {_RELABEL}
            RETURNING id, version_id""",
        {**vars(labels), "course_id": course_id, "name": name, "folder": folder if in_folder else None},
    )
    return document


async def _date_if_same(connection: Connection, document: dict[str, Any], upload: Upload) -> datetime | None:
    """A file that is read again by better readers is no newer for it."""
    query = "SELECT dated_at FROM versions WHERE id = %s AND sha256 = %s"
    date: datetime | None = await fetch_value(connection, query, [document["version_id"], upload.sha256])
    return date


async def _added(connection: Connection, document_id: int, status: Literal["added", "replaced", "unchanged"]) -> Added:
    [row] = await fetch_all(connection, f"{_DOCUMENTS} WHERE documents.id = %s", [document_id])
    audience = Audience(row["audience"])
    return Added(row["document"], status, audience, row["passages"], row["release_at"], row["staff_only"])
