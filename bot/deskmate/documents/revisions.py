"""What a new version has in common with what the course holds: passages to reuse, and the dates of its lines."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deskmate.db.pool import Connection
from deskmate.documents import sql
from deskmate.documents.holding.holds import Hold
from deskmate.documents.split import NewPassage, with_heading
from deskmate.messages import Audience
from deskmate.text import words
from deskmate.text.coursework import Item, items

_COPY_FROM = 0.7  # The share of both documents' passages. Two formats of one file seldom read exactly alike.
_RELATED_FROM = 0.3

LineKey = tuple[tuple[str, ...], frozenset[Item]]


@dataclass(frozen=True)
class SimilarDocument:
    """Another document that shares much of the new version's text."""

    name: str
    version_id: int
    audience: Audience
    is_copy: bool
    hold: Hold | None


def fingerprint(passage: NewPassage) -> bytes:
    """A hash of a passage's words. It ignores order and punctuation, in which a deck's PDF differs from its PPTX."""
    return hashlib.sha256(" ".join(sorted(words(with_heading(passage.heading, passage.text)))).encode()).digest()[:16]


async def similar_documents(
    connection: Connection, course_id: int | None, name: str, passages: Sequence[NewPassage]
) -> list[SimilarDocument]:
    """The course's other documents that share many of these passages, the most similar first."""
    fingerprints = {fingerprint(passage) for passage in passages if not passage.staff_only}
    rows = await sql.documents_sharing_passages(
        connection, fingerprints=list(fingerprints), course_id=course_id, name=name
    )
    return [
        SimilarDocument(
            row["name"],
            row["version_id"],
            Audience(row["audience"]),
            row["shared"] >= _COPY_FROM * max(len(fingerprints), row["passage_count"]),
            row["hold"] and Hold(row["hold"]),
        )
        for row in rows
        if row["shared"] >= _RELATED_FROM * len(fingerprints)
    ]


async def line_dates(
    connection: Connection, passages: Sequence[NewPassage], earlier_versions: Sequence[int], date: datetime
) -> list[list[datetime]]:
    """For each line of each passage: `date`, or the date that it has in an earlier version.

    Otherwise fixing a typo in the syllabus would make its old deadline newer than the announcement that moved it.
    """
    known: dict[LineKey, datetime] = {}
    for row in await sql.dated_lines(connection, version_ids=list(earlier_versions)):
        for key, written in zip(_keys(row["heading"], row["text"]), row["line_dates"], strict=True):
            known[key] = min(written, known.get(key, date))
    return [[known.get(key, date) for key in _keys(passage.heading, passage.text)] for passage in passages]


def _keys(heading: str, text: str) -> list[LineKey]:
    # The same words, such as "Due on May 1", count as different lines under "Lab 1" and under "Lab 2".
    subject = items(heading)
    return [(tuple(words(line)), subject) for line in text.split("\n")]
