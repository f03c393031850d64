"""Adds, publishes, hides, relabels and removes a course's documents."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from deskmate.courses.catalog import course_id_of
from deskmate.courses.rules import Rules, rules_of
from deskmate.db.pool import Connection, Pool
from deskmate.documents import records
from deskmate.documents.collections import lock_course
from deskmate.documents.files import InputFile
from deskmate.documents.holding.holds import DocumentVisibility, Hold
from deskmate.documents.library import Added, Labels, Library, Upload
from deskmate.documents.records import StoredDocument
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.edits import Conflict


@dataclass(frozen=True)
class RejectedFile:
    file: InputFile
    cause: str


@dataclass(frozen=True)
class Documents:
    """What one person does to the documents of one course."""

    pool: Pool
    library: Library
    actor: Actor
    course: str
    """The course's name. It may have no id yet, because the operator's first file creates it."""

    async def add(self, upload: Upload, labels: Labels, *, default: Audience = Audience.STUDENTS) -> Added:
        """`default` is the audience of a new file for which staff named none, unless it looks secret."""
        async with self.pool.connection() as connection:
            await self.actor.require_staff(connection, await course_id_of(connection, self.course))
        added = await self.library.add(self.course, upload, labels, default=default)
        async with self.pool.connection() as connection:
            await self._log(connection, f"added {added.document}, for {added.audience}")
        return added

    async def add_files(
        self,
        files: Sequence[InputFile],
        labels: Labels,
        *,
        sent_at: datetime | None = None,
        is_one_of_many: bool = False,
        default: Audience = Audience.STUDENTS,
    ) -> AsyncIterator[Added | RejectedFile]:
        """Adds each file that can be read. `is_one_of_many` says that the labels were given for other files too."""
        sent_at = sent_at or datetime.now(UTC)
        for file in files:
            is_alone = len(files) == 1 and not (is_one_of_many or file.bundle)
            try:
                data = await asyncio.to_thread(file.read)
                upload = Upload(
                    file.name, data, file.folder, sent_at, None, is_alone, file.bundle, file.access, file.replaces
                )
                yield await self.add(upload, labels, default=default)
            except (DeskmateError, OSError) as error:
                yield RejectedFile(file, str(error.strerror if isinstance(error, OSError) else error).rstrip("."))

    async def publish(
        self, names: Sequence[str], *, at_once: bool = False, as_of: datetime | None = None
    ) -> list[StoredDocument]:
        """Shows the documents to students, even held ones. A release time still applies, unless `at_once` is set."""
        async with self._changing(names, as_of) as (connection, documents):
            for document in documents:
                await self._set_audience(connection, document, Audience.STUDENTS)
                if at_once and document.is_early:
                    await sql.release_document_now(connection, id=document.id)
            return await records.list_documents(connection, ids=[d.id for d in documents])

    async def publish_unheld(self, names: Sequence[str], as_of: datetime) -> list[StoredDocument]:
        """Publishes in bulk. It skips any document that is held, has been removed, or was replaced after `as_of`."""
        async with self._changing([]) as (connection, _):
            course_id = await course_id_of(connection, self.course)
            named = [one for one in await records.list_documents(connection, course_id or 0) if one.document in names]
            for document in named:
                if document.audience is Audience.STAFF and not document.hold and document.date <= as_of:
                    await self._set_audience(connection, document, Audience.STUDENTS)
            return await records.list_documents(connection, ids=[d.id for d in named])

    async def hide(self, names: Sequence[str], *, with_copies: bool = False) -> list[str]:
        """Makes the documents staff-only. Returns the names of their copies, which are hidden only `with_copies`."""
        async with self._changing(names) as (connection, documents):
            for document in documents:
                await self._set_audience(connection, document, Audience.STAFF, document.hold or Hold.HIDDEN)
            copies = sorted({name for one in documents for name in await records.open_copies(connection, one)})
        if with_copies:
            await self.hide(copies)
        return copies

    async def show_part(self, name: str, part: str, is_shown: bool, as_of: datetime | None = None) -> str:
        """Shows students one kind of staff-only part, such as "speaker notes", or holds it back again.

        The choice holds for the present version only. Returns what to tell staff.
        """
        async with self._changing([name], as_of) as (connection, [document]):
            parts = {row["name"]: row["is_shown"] for row in await sql.document_parts(connection, id=document.id)}
            part = next((one for one in parts if one.casefold() == part.strip().casefold()), part)
            if part not in parts:
                fix = f"Choose from: {', '.join(parts)}." if parts else "Nothing in it is held back."
                raise DeskmateError(f"{document.document} has no part called “{part}”. {fix}")
            shown = [one for one, is_on in (parts | {part: is_shown}).items() if is_on]
            await sql.set_shown_parts(connection, id=document.id, parts=shown)
            if parts[part] != is_shown:
                await self._log(connection, f"{'published' if is_shown else 'hid'} the {part} of {document.document}")
        if not is_shown:
            return f"The {part} of {document.document} are staff-only now."
        is_open = document.audience is Audience.STUDENTS and not (document.is_early or document.is_closed)
        return f"The {part} of {document.document} are published{' now' if is_open else ' whenever the rest is'}."

    async def relabel(self, name: str, labels: Labels, revision: str) -> StoredDocument:
        """Saves a document's form, which showed `revision`. An empty release time releases the document now."""
        async with self._changing([name]) as (connection, [document]):
            if revision != document.revision:
                raise Conflict(f"{name} was changed after you opened this page, so nothing was saved.")
            if labels.audience and labels.audience is not document.audience:
                hold = Hold.HIDDEN if labels.audience is Audience.STAFF else None
                await self._set_audience(connection, document, labels.audience, hold)
            if not labels.release_at and document.release_at:
                labels = replace(labels, release_at=min(document.release_at, datetime.now(UTC)))
            await sql.relabel_document(
                connection, id=document.id, release_at=labels.release_at, author=labels.author, category=labels.category
            )
            [saved] = await records.list_documents(connection, ids=[document.id])
            course_id = await course_id_of(connection, self.course)
            rules = await rules_of(connection, course_id)
            old, new = (_labels_as_text(one, rules) for one in (document, saved))
            for label in (label for label in old if old[label] != new[label]):
                await self.actor.log(connection, course_id, f"set the {label} of {name}", (old[label], new[label]))
            return saved

    async def set_for_training(self, names: Sequence[str], is_for_training: bool) -> str:
        """Keeps the documents' text out of training examples, or lets it in again. Returns what to tell staff."""
        state = "for training" if is_for_training else "not for training"
        async with self._changing(names) as (connection, documents):
            course_id = await course_id_of(connection, self.course)
            for document in documents:
                await records.set_for_training(connection, course_id, document.document, is_for_training)
                await self._log(connection, f"marked {document.document} as {state}")
        earlier = "" if is_for_training else " Models that were trained before keep what they have learnt."
        return f"Marked as {state}: {', '.join(document.document for document in documents)}.{earlier}"

    async def remove(self, names: Sequence[str]) -> list[str]:
        """Deletes all the documents with their versions, or none. Returns the names of copies that students see."""
        async with self._changing(names, otherwise="nothing was removed") as (connection, documents):
            copies = {name for one in documents for name in await records.open_copies(connection, one)}
            for document in documents:
                await sql.delete_document(connection, id=document.id)
                await self._log(connection, f"removed {document.document}")
        return sorted(copies - {document.document for document in documents})

    async def named(self, name: str) -> StoredDocument:
        async with self._changing([name]) as (_, [document]):
            return document

    @asynccontextmanager
    async def _changing(
        self, names: Sequence[str], as_of: datetime | None = None, otherwise: str = "nothing was changed"
    ) -> AsyncIterator[tuple[Connection, list[StoredDocument]]]:
        """Opens a transaction that checks the actor's role, locks the documents and finds the named ones."""
        async with self.pool.connection() as connection:
            course_id = await course_id_of(connection, self.course) if self.course else None
            await self.actor.require_staff(connection, course_id)
            await lock_course(connection, course_id)
            documents = [await records.named_document(connection, course_id, name, otherwise) for name in names]
            for document in documents:
                if as_of and document.date > as_of:
                    raise Conflict(f"{document.document} has been replaced since, so {otherwise}. Look at the new one.")
            yield connection, documents

    async def _set_audience(
        self, connection: Connection, document: StoredDocument, audience: Audience, hold: Hold | None = None
    ) -> None:
        await records.set_visibility(connection, document.id, DocumentVisibility(audience, hold))
        if audience is Audience.STUDENTS and document.is_closed:
            await sql.reopen_document(connection, id=document.id)
        verb = "published" if audience is Audience.STUDENTS else "hid"
        await self._log(connection, f"{verb} {document.document}")

    async def _log(self, connection: Connection, action: str) -> None:
        await self.actor.log(connection, await course_id_of(connection, self.course), action)


def _labels_as_text(document: StoredDocument, rules: Rules) -> dict[str, str]:
    release = rules.clock(document.release_at) if document.release_at else ""
    return {"release time": release, "author": document.author or "", "category": document.category or ""}
