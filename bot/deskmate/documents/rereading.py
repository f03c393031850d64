"""Reads stored files again once the readers have improved. Their dates, labels, audience and citations are kept."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from psycopg.types.json import Jsonb

from deskmate import machine
from deskmate.db.pool import Connection, Pool
from deskmate.documents import records, sql
from deskmate.documents.alignment import Alignment
from deskmate.documents.collections import Collections, lock_course
from deskmate.documents.holding.holds import DocumentVisibility, Hold
from deskmate.documents.holding.judge import Colours, Judge
from deskmate.documents.prepare import SOLUTION_PARTS, Prepared, prepare, shown_lines
from deskmate.documents.readers.colours import ColouredLine
from deskmate.documents.sandbox import READER_VERSION, ReaderProcess
from deskmate.documents.split import NewPassage
from deskmate.documents.statistics import refresh_statistics
from deskmate.documents.versions import STORED_TIMES, Version, as_json, store_version
from deskmate.errors import DeskmateError
from deskmate.messages import Audience
from deskmate.plugin import Block
from deskmate.settings import Settings
from deskmate.text import words
from deskmate.text.language import ENGLISH

_MOSTLY = 0.6  # A line with this share of known text is an old one that has gained a number, a symbol or the like.


@dataclass(frozen=True)
class Reread:
    """What became of one document that was read again."""

    course_id: int
    course: str
    document: str
    has_changed: bool = False
    hold: Hold | None = None
    """Set if students could see the document until now, and its new text is why they no longer can."""
    failure: str = ""
    """Why it could not be read, in which case it keeps its old text."""

    def __str__(self) -> str:
        name = f"{self.document} in {self.course}"
        if self.failure:
            return f"{name} keeps its old text, since {self.failure}."
        if self.hold:
            return f"{name} has text that was not read before, and is now staff-only. {self.hold.reason}"
        return f"{name} was read again, and its text {'has changed' if self.has_changed else 'is the same'}."


class Rereader:
    def __init__(
        self, pool: Pool, collections: Collections, reader: ReaderProcess, judge: Judge, settings: Settings
    ) -> None:
        self._pool = pool
        self._collections = collections
        self._reader = reader
        self._judge = judge
        self._settings = settings
        self._failed: set[int] = set()

    async def read_outdated(self, course_id: int | None = None, name: str | None = None) -> AsyncIterator[Reread]:
        """Reads each document that older readers read. One that fails is not tried again by this process."""
        async with self._pool.connection() as connection:
            rows = await sql.outdated_versions(connection, course_id=course_id, name=name, reading=READER_VERSION)
        for row in rows:
            if row["version_id"] in self._failed:
                continue
            try:
                if result := await self._read(row["version_id"]):
                    yield result
            except DeskmateError as error:
                self._failed.add(row["version_id"])
                yield Reread(row["course_id"], row["course"], row["name"], failure=str(error).rstrip("."))

    async def _read(self, version_id: int) -> Reread | None:
        """Returns None if the document was changed meanwhile, which leaves any reading to the next round."""
        async with self._pool.connection() as connection:
            if not (row := await sql.version_to_read_again(connection, version_id=version_id)):
                return None
            stored = await sql.passages_of_version(connection, version_id=version_id)
        old = [NewPassage(**{field.name: one[field.name] for field in fields(NewPassage)}) for one in stored]
        name, data = row["name"], row["original"]
        blocks = await self._reader.read(name, data, row["time_zone"])
        kept = _as_secret_as_before(_without_new_secrets(blocks, old, row["shows_hidden"], row["shown_parts"]), old)
        blocks = await asyncio.to_thread(list, kept)
        path, colours = PurePath(name), partial(self._reader.colours, name, data)
        hid_solutions = any(passage.staff_only in SOLUTION_PARTS for passage in old)
        prepared = await prepare(path, blocks, self._judge, colours, always_hides_solutions=hid_solutions)
        result = Reread(row["course_id"], row["course"], name, has_changed=prepared.passages != old)
        if not result.has_changed:
            async with self._pool.connection() as connection:
                left_out = as_json(prepared.left_out)
                await sql.mark_as_read(connection, version_id=version_id, reading=READER_VERSION, left_out=left_out)
            return result

        machine.check_room(self._settings.home, self._settings.min_free_mb, STORED_TIMES * len(data))
        hold = await self._hold_for_new_text(path, shown_lines(blocks), old, prepared, colours)
        alignment = await asyncio.to_thread(Alignment, old, prepared.passages)
        dates = _line_dates(alignment, stored, prepared.passages, row["dated_at"])
        english = prepared.language == ENGLISH
        embedder, vectors = await self._collections.embed(row["course"], english, prepared.passages)
        version = Version(
            name,
            data,
            row["dated_at"],
            prepared.language,
            prepared.passages,
            dates,
            embedder,
            vectors,
            prepared.left_out,
        )
        async with self._pool.connection() as connection:
            await lock_course(connection, row["course_id"])
            if row != await sql.version_to_read_again(connection, version_id=version_id):
                return None
            if not await self._collections.uses_embedder(connection, row["course_id"], english, embedder):
                return None
            await _replace_version(connection, row, version, alignment)
            if hold and not row["hold"]:
                await records.set_visibility(connection, row["id"], DocumentVisibility(Audience.STAFF, hold))
            await refresh_statistics(connection, row["course_id"], embedder)
        return replace(result, hold=hold if row["audience"] == Audience.STUDENTS else None)

    async def _hold_for_new_text(
        self, path: PurePath, lines: Sequence[str], old: Sequence[NewPassage], prepared: Prepared, colours: Colours
    ) -> Hold | None:
        """The hold that the newly read text calls for. Staff have decided on the old text, and that stands."""
        known = _KnownText(passage for passage in old if not passage.staff_only)
        shares = [known.share_of(line) for line in lines]
        new = [line for line, share in zip(lines, shares, strict=True) if share < 1]
        found, language = prepared.hold, prepared.language
        if not (new and found):
            return None
        earlier = [line for line, share in zip(lines, shares, strict=True) if share >= _MOSTLY]
        if found is not await self._judge.hold_for(path, earlier, language, colours):
            return found
        # Staff have published it in spite of this hold, but an exam, say, may turn out to have its answers in it.
        other = await self._judge.hold_for(PurePath("new text"), new, language, _no_colours)
        return other if other is not found else None


async def _no_colours() -> Sequence[ColouredLine]:
    return ()


class _KnownText:
    """Tells how much of a text some passages have, however they were cut into lines."""

    def __init__(self, passages: Iterable[NewPassage]) -> None:
        texts = [words(passage.text) for passage in passages]
        self._pieces = {piece for text in texts for piece in (*text, *pairwise(text))}

    def share_of(self, text: str) -> float:
        pieces = [*pairwise(found := words(text))] or found
        return sum(piece in self._pieces for piece in pieces) / len(pieces) if pieces else 1.0


def _as_secret_as_before(blocks: Iterable[Block], old: Sequence[NewPassage]) -> Iterator[Block]:
    """Keeps staff-only what was staff-only, even if the new reader does not mark it."""
    kinds = sorted({passage.staff_only for passage in old})
    known = {kind: _KnownText(passage for passage in old if passage.staff_only == kind) for kind in ("", *kinds)}
    for block in blocks:
        # Of equal shares the first wins, and that is the text which students see.
        kind = max(known, key=lambda kind: known[kind].share_of(block.text))
        was_secret = kind and not block.staff_only and known[kind].share_of(block.text) >= _MOSTLY
        yield replace(block, staff_only=kind) if was_secret else block


def _without_new_secrets(
    blocks: Iterable[Block], old: Sequence[NewPassage], shows_all: bool, shown_parts: Sequence[str]
) -> Iterator[Block]:
    """Staff who chose to show a document's staff-only parts have seen only those that were read at the time."""
    shown = [passage for passage in old if shows_all or passage.staff_only in ("", *shown_parts)]
    known, kinds = _KnownText(shown), {passage.staff_only for passage in shown}
    for block in blocks:
        is_shown = block.staff_only and (shows_all or block.staff_only in shown_parts)
        # A part of a new kind, such as a comment, may repeat a sentence of the page with only its date changed.
        is_new = is_shown and known.share_of(block.text) < (_MOSTLY if block.staff_only in kinds else 1)
        yield Block("", block.location, staff_only=block.staff_only, left_out=block.staff_only) if is_new else block


def _line_dates(
    alignment: Alignment, stored: Sequence[dict[str, Any]], passages: Sequence[NewPassage], date: datetime
) -> list[list[datetime]]:
    """A line keeps its date although it now reads differently. Text that was not read before has the file's date."""
    known = {line: when for one in stored for line, when in enumerate(one["line_dates"], one["first_line"])}
    return [
        [
            max((known[origin] for origin in alignment.origins(passage.first_line + offset)), default=date)
            for offset in range(len(passage.kinds))
        ]
        for passage in passages
    ]


async def _replace_version(connection: Connection, row: dict[str, Any], version: Version, alignment: Alignment) -> None:
    """Stores the new reading, and points the answers and rulings that cite the old one at the same words in it.

    A ruling lapses if the new reading says more on its matter, such as a correction that was typed beside its line.
    """
    cited = await sql.cited_lines(connection, document_id=row["id"], audience=Audience.STAFF)
    version_id = await store_version(connection, row["course_id"], row["id"], version)
    await sql.keep_time_of_adding(connection, version_id=version_id, added_at=row["added_at"])
    await sql.unindex_version(connection, version_id=row["version_id"])
    ids = [one["id"] for one in await sql.passages_of_version(connection, version_id=version_id)]
    doubtful = [one for one in cited if alignment.has_news_on(range(one["start"], one["stop"]))]
    await sql.outdate_rulings(connection, moves=Jsonb(doubtful))
    moves = [
        {**one, "piece": piece, "new_id": ids[index], "new_lines": f"[{lines.start},{lines.stop})"}
        for one in cited
        for piece, (index, lines) in enumerate(alignment.moved(range(one["start"], one["stop"])))
    ]
    for move in (sql.move_answer_sources, sql.move_ruling_sources, sql.move_wrong_passages):
        await move(connection, moves=Jsonb(moves))
