"""A course's documents: reading, judging and storing each new version."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any, Literal

from deskmate import machine
from deskmate.courses.catalog import course_id_of, create_course
from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection, Pool
from deskmate.documents import records, revisions, sql
from deskmate.documents.collections import Collections, lock_course
from deskmate.documents.holding.holds import DocumentVisibility, Hold, visibility_after
from deskmate.documents.holding.judge import Judge
from deskmate.documents.prepare import Prepared, prepare
from deskmate.documents.records import StoredDocument
from deskmate.documents.rereading import Rereader
from deskmate.documents.sandbox import READER_VERSION, ReaderProcess
from deskmate.documents.split import Omission
from deskmate.documents.statistics import refresh_statistics
from deskmate.documents.versions import STORED_TIMES, Version, store_version
from deskmate.messages import Audience
from deskmate.plugin import Block
from deskmate.plugin.canvas import Access
from deskmate.settings import Settings
from deskmate.text.language import ENGLISH

Status = Literal["added", "replaced", "unchanged"]


@dataclass(frozen=True)
class Labels:
    """What staff set for a file. A field that is None stays as it was."""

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
    status: Status
    audience: Audience
    passages: int
    release_at: datetime | None = None
    staff_only: Sequence[str] = ()
    """The parts that students will not see: "speaker notes"."""
    held_back: bool = False
    """Whether the document is staff-only because of a hold, although staff did not ask for that."""
    without_text: tuple[str, ...] = ()
    copy_of: str | None = None
    hold: Hold | None = None
    closes_at: datetime | None = None
    open_copies: Sequence[str] = ()
    """If the document is held, the copies of it that students still see."""
    namesake: str | None = None
    """The name that another folder's document had taken, so that this one got a longer name."""
    left_out: Sequence[Omission] = ()


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes
    folder: str = ""
    """The name of the folder that it came from, which may say that it holds solutions."""
    sent_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    """Files that were sent together share this time, so that none counts as newer than another."""
    blocks: Sequence[Block] | None = None
    """An announcement's text. It needs no reader and is never held, since students have read it already."""
    is_alone: bool = True
    """Whether staff gave its labels for this one file. Only then do they lift a hold."""
    bundle: str = ""
    """The name of the folder or zip, if staff handed in one as a whole."""
    access: Access | None = None
    """Who could see the file in the place that it was exported or synced from."""
    replaces: str | None = None
    """The name to store the file under. Its own name still decides whether it is held."""

    @cached_property
    def sha256(self) -> bytes:
        return hashlib.sha256(self.data).digest()


class Library:
    def __init__(
        self, pool: Pool, collections: Collections, reader: ReaderProcess, judge: Judge, settings: Settings
    ) -> None:
        self._settings = settings
        self._pool = pool
        self._collections = collections
        self._reader = reader
        self._judge = judge
        self.rereader = Rereader(pool, collections, reader, judge, settings)

    async def add(
        self, course: str, upload: Upload, labels: Labels | None = None, *, default: Audience = Audience.STUDENTS
    ) -> Added:
        """Adds or replaces a document, and creates its course if need be. Nothing changes until all is ready.

        Each new version is checked for a hold, and `visibility_after` gives its audience. The command line, chat and
        the console call this through `services.documents`, which checks permission.
        """
        labels, own_name = labels or Labels(), upload.name
        async with self._pool.connection() as connection:
            course_id = await course_id_of(connection, course)
            rules = await rules_of(connection, course_id)
            await lock_course(connection, course_id)
            upload = replace(upload, name=upload.replaces or await _name_for(connection, course_id, upload))
            if unchanged := await _if_unchanged(connection, course_id, upload, labels):
                return unchanged
            is_stored = await _date_if_same(connection, course_id, upload)
        if is_stored and (reread := [one async for one in self.rereader.read_outdated(course_id, upload.name)]):
            async with self._pool.connection() as connection:
                await lock_course(connection, course_id)
                if added := await _if_unchanged(connection, course_id, upload, labels):
                    return replace(added, status="replaced") if reread[0].has_changed else added
        if not upload.blocks:  # An announcement is small, and may be what tells students of a change.
            machine.check_room(self._settings.home, self._settings.min_free_mb, STORED_TIMES * len(upload.data))
        blocks = upload.blocks or await self._reader.read(upload.name, upload.data, rules.time_zone)
        judge, colours = None if upload.blocks else self._judge, partial(self._reader.colours, upload.name, upload.data)
        prepared = await prepare(PurePath(upload.folder, own_name), blocks, judge, colours)
        async with self._pool.connection() as connection:
            similar = await revisions.similar_documents(connection, course_id, upload.name, prepared.passages)
        copies = [other for other in similar if other.is_copy and not _is_own_draft(other, upload)]
        if judge and not prepared.hold and any(copy.audience is Audience.STAFF and copy.hold for copy in copies):
            prepared = replace(prepared, hold=Hold.COPY)
        elif copies and copies[0].audience is Audience.STAFF:
            default = Audience.STAFF
        added = await self._store(course, upload, labels, prepared, similar, default)
        return replace(
            added,
            copy_of=copies[0].name if copies else None,
            namesake=own_name if upload.name != own_name and added.status == "added" else None,
        )

    async def documents(self, course_id: int | None = None) -> list[StoredDocument]:
        async with self._pool.connection() as connection:
            return await records.list_documents(connection, course_id)

    async def _store(
        self,
        course: str,
        upload: Upload,
        labels: Labels,
        prepared: Prepared,
        similar: Sequence[revisions.SimilarDocument],
        default: Audience,
    ) -> Added:
        passages, language = prepared.passages, prepared.language
        english = language == ENGLISH
        while True:
            embedder, vectors = await self._collections.embed(course, english, passages)
            async with self._pool.connection() as connection:
                course_id = await create_course(connection, course)
                if not await self._collections.uses_embedder(connection, course_id, english, embedder):
                    continue  # A re-index finished meanwhile.
                for_version = replace(labels, shows_hidden=bool(labels.shows_hidden))
                document = await _label(connection, course_id, upload, for_version, prepared.hold, default)
                date = labels.date or await _date_if_same(connection, course_id, upload) or upload.sent_at
                earlier = [document["version_id"] or 0, *(other.version_id for other in similar)]
                dates = await revisions.line_dates(connection, passages, earlier, date)
                version = Version(
                    upload.name, upload.data, date, language, passages, dates, embedder, vectors, prepared.left_out
                )
                await store_version(connection, course_id, document["id"], version)
                await sql.unindex_version(connection, version_id=document["version_id"])
                await refresh_statistics(connection, course_id, embedder)
                return await _added(
                    connection, document["id"], "replaced" if document["version_id"] else "added", labels
                )


def _is_own_draft(copy: revisions.SimilarDocument, upload: Upload) -> bool:
    """Whether the copy is unpublished in the place that the upload is synced from, which decides for each separately.

    Otherwise a file that is moved out of a locked folder in Canvas would be held as a copy of its old self.
    """
    is_from_same_place = copy.name.partition("/")[0] == upload.name.partition("/")[0]
    return bool(upload.access) and copy.hold is Hold.UNPUBLISHED and is_from_same_place


async def _name_for(connection: Connection, course_id: int | None, upload: Upload) -> str:
    """The upload's own name, with its folder's before it if a different file of another folder has that name."""
    if not upload.bundle:
        return upload.name
    longer = f"{upload.bundle}/{upload.name}"
    is_taken = await sql.is_name_taken(
        connection, course_id=course_id, name=upload.name, bundle=upload.bundle, sha256=upload.sha256, longer=longer
    )
    return longer if is_taken else upload.name


async def _if_unchanged(connection: Connection, course_id: int | None, upload: Upload, labels: Labels) -> Added | None:
    """If the file is stored already, applies the labels without reading it again. Otherwise returns None."""
    row = await sql.document_with_version(connection, course_id=course_id, name=upload.name)
    if not (course_id and row and (row["sha256"], row["reading"]) == (upload.sha256, READER_VERSION)):
        return None
    document = await _label(connection, course_id, replace(upload, name=row["name"]), labels, None, Audience.STUDENTS)
    if labels.date:
        await sql.set_version_date(connection, version_id=document["version_id"], date=labels.date)
    return await _added(connection, document["id"], "unchanged", labels)


async def _label(
    connection: Connection, course_id: int, upload: Upload, labels: Labels, found: Hold | None, default: Audience
) -> dict[str, Any]:
    """Creates or updates the document's row. The caller holds the course's lock."""
    row = await sql.document_with_version(connection, course_id=course_id, name=upload.name)
    before = DocumentVisibility(Audience(row["audience"]), row["hold"] and Hold(row["hold"])) if row else None
    # A release time for one file says that students are to get it then.
    chosen = labels.audience or (Audience.STUDENTS if upload.is_alone and labels.release_at else None)
    release_at, closes_at = labels.release_at, row["closes_at"] if row else None
    if access := upload.access:
        if before and before.hold is Hold.UNPUBLISHED:
            before = None  # The export or site that the file comes from decides afresh.
        found = found or (before and before.hold) or (Hold.UNPUBLISHED if access.is_hidden else None)
        release_at, closes_at = max(filter(None, [release_at, access.opens_at]), default=None), access.closes_at
    elif upload.is_alone and chosen is Audience.STUDENTS:
        closes_at = None
    visibility = visibility_after(before, found, chosen, is_alone=upload.is_alone, default=default)
    folder, in_folder, _ = upload.name.partition("/")
    values = (
        vars(labels)
        | {"audience": visibility.audience, "hold": visibility.hold and visibility.hold.value}
        | {"release_at": release_at, "closes_at": closes_at, "folder": folder if in_folder else None}
    )
    return dict(
        await sql.upsert_document(connection, **values, course_id=course_id, name=upload.name, bundle=upload.bundle)
    )


async def _date_if_same(connection: Connection, course_id: int | None, upload: Upload) -> datetime | None:
    """The stored date if the file's bytes are the same, since reading it again does not make it newer."""
    row = await sql.document_with_version(connection, course_id=course_id, name=upload.name)
    return row["dated_at"] if row and row["sha256"] == upload.sha256 else None


async def _added(connection: Connection, document_id: int, status: Status, labels: Labels) -> Added:
    [stored] = await records.list_documents(connection, ids=[document_id])
    return Added(
        *(stored.document, status, stored.audience, stored.passages, stored.release_at, stored.staff_only),
        held_back=bool(stored.hold) and labels.audience is not Audience.STAFF,
        without_text=tuple(one.location for one in stored.left_out if not one.what),
        left_out=stored.left_out,
        hold=stored.hold,
        closes_at=stored.closes_at,
        open_copies=await records.open_copies(connection, stored) if stored.hold else (),
    )
