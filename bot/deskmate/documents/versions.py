"""Writes a version of a document with its passages, postings and vectors."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath

from deskmate.db.pool import Connection, fetch_value
from deskmate.documents.revisions import fingerprint
from deskmate.documents.sandbox import READING
from deskmate.documents.split import Passage, with_heading
from deskmate.documents.terms import terms_of, vocabulary
from deskmate.inference.encoders import Vector

_PASSAGE = f"""
    WITH terms AS ({terms_of("%(language)s", "%(searched)s")}),
    passage AS (
        INSERT INTO passages (version_id, first_line, location, heading, text, kinds, staff_only, line_dates,
                              fingerprint, term_count)
        SELECT %(version_id)s, %(first_line)s, %(location)s, %(heading)s, %(text)s, %(kinds)s, %(staff_only)s,
               %(line_dates)s, %(fingerprint)s, coalesce(sum(occurrences), 0)
        FROM terms RETURNING id),
    posted AS (INSERT INTO postings SELECT id, %(course_id)s, term, occurrences FROM passage, terms)
    INSERT INTO embeddings (passage_id, embedder, embedding, course_id)
    SELECT id, %(embedder)s, %(embedding)s, %(course_id)s FROM passage
"""


@dataclass(frozen=True)
class Version:
    name: str
    original: bytes
    date: datetime
    language: str
    passages: Sequence[Passage]
    line_dates: Sequence[list[datetime]]
    embedder: str
    vectors: Sequence[Vector]


async def store_version(connection: Connection, course_id: int, document_id: int, version: Version) -> None:
    """It becomes the one that serves."""
    words = vocabulary(passage.text for passage in version.passages if not passage.staff_only)
    digest = hashlib.sha256(version.original).digest()
    version_id = await fetch_value(
        connection,
        """INSERT INTO versions (document_id, sha256, original, dated_at, language, reading, words)
           VALUES (%s, %s, %b, %s, %s, %s, %s) RETURNING id""",
        [document_id, digest, version.original, version.date, version.language, READING, words],
    )
    shared = {
        "course_id": course_id,
        "version_id": version_id,
        "embedder": version.embedder,
        "language": version.language,
    }
    await connection.cursor().executemany(
        _PASSAGE,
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
    await connection.execute(
        """WITH document AS (UPDATE documents SET version_id = %(version_id)s WHERE id = %(document_id)s)
           UPDATE versions SET (passage_count, term_count) = (
               SELECT count(*), coalesce(sum(term_count), 0) FROM passages
               WHERE version_id = %(version_id)s AND staff_only = '')
           WHERE id = %(version_id)s""",
        {"version_id": version_id, "document_id": document_id},
    )


async def retire_version(connection: Connection, version_id: int | None) -> None:
    """Its passages stay, because answers and ratings refer to them."""
    for index in ("postings", "embeddings") if version_id else ():
        await connection.execute(
            f"DELETE FROM {index} WHERE passage_id IN (SELECT id FROM passages WHERE version_id = %s)", [version_id]
        )
