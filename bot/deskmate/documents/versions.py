"""Writes a version of a document with its passages, postings and vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath

from psycopg.types.json import Jsonb

from deskmate.db.pool import Connection
from deskmate.documents import sql
from deskmate.documents.revisions import fingerprint
from deskmate.documents.sandbox import READER_VERSION
from deskmate.documents.split import NewPassage, Omission, with_heading
from deskmate.inference.encoders import Vector

WORD, WORD_LENGTHS = re.compile(r"[^\W\d_]+"), range(3, 31)
"""What counts as a word of a version's vocabulary, from which typos are corrected."""
STORED_TIMES = 3
"""A file takes about this many times its size on disk, with the write-ahead log, passages and vectors."""


@dataclass(frozen=True)
class Version:
    name: str
    original: bytes
    date: datetime
    language: str
    passages: Sequence[NewPassage]
    line_dates: Sequence[list[datetime]]
    embedder: str
    vectors: Sequence[Vector]
    left_out: Sequence[Omission]


def as_json(omissions: Sequence[Omission]) -> Jsonb:
    return Jsonb([vars(omission) for omission in omissions])


async def store_version(connection: Connection, course_id: int, document_id: int, version: Version) -> int:
    """Stores a version, makes it the document's current one, and returns its id."""
    shown = " ".join(passage.text for passage in version.passages if not passage.staff_only)
    words = sorted({word for word in WORD.findall(shown.lower()) if len(word) in WORD_LENGTHS})
    omissions = as_json(version.left_out)
    version_id: int = await sql.insert_version(
        connection, **vars(version), document_id=document_id, reading=READER_VERSION, words=words, omissions=omissions
    )
    shared = {**vars(version), "course_id": course_id, "version_id": version_id}
    # Postgres plans the check of a foreign key once. If `passages` was small then, each posting would scan all of it.
    await sql.allow_table_scans(connection, allowed=False)
    await sql.insert_passages(
        connection,
        (
            {
                **shared,
                **vars(passage),
                # The name counts for BM25, since hw3.pdf may be all that says which homework it is.
                "searched": f"{PurePath(version.name).with_suffix('')}\n{with_heading(passage.heading, passage.text)}",
                "fingerprint": fingerprint(passage),
                "line_dates": dates,
                "embedding": vector,
            }
            for passage, dates, vector in zip(version.passages, version.line_dates, version.vectors, strict=True)
        ),
    )
    await sql.allow_table_scans(connection, allowed=True)
    await sql.make_version_current(connection, version_id=version_id, document_id=document_id)
    return version_id
