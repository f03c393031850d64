"""What a new version has in common with what the course holds: passages to reuse, and the dates of its lines."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deskmate.db.pool import Connection, fetch_all
from deskmate.documents.split import Passage, with_heading
from deskmate.messages import Audience
from deskmate.text import words
from deskmate.text.coursework import Item, items

_COPY_FROM = 0.7  # Of the passages of each. Two formats of one file seldom read exactly alike.
_RELATED_FROM = 0.3

LineKey = tuple[tuple[str, ...], frozenset[Item]]


@dataclass(frozen=True)
class Relative:
    """Another document that shares much of the new version's text."""

    name: str
    version_id: int
    audience: Audience
    is_copy: bool
    is_held: bool


def fingerprint(passage: Passage) -> bytes:
    """Blind to order and punctuation, in which a deck's PDF differs from its PPTX."""
    return hashlib.sha256(" ".join(sorted(words(with_heading(passage.heading, passage.text)))).encode()).digest()[:16]


async def relatives(
    connection: Connection, course_id: int | None, name: str, passages: Sequence[Passage]
) -> list[Relative]:
    """Closest first."""
    fingerprints = {fingerprint(passage) for passage in passages if not passage.staff_only}
    rows = await fetch_all(
        connection,
        """SELECT name, documents.version_id, audience, passage_count, count(DISTINCT fingerprint) AS shared,
                  bool_or(hold IS NOT NULL) AS is_held
           FROM passages JOIN documents USING (version_id) JOIN versions ON versions.id = documents.version_id
           WHERE fingerprint = ANY(%s) AND course_id = %s AND lower(name) <> lower(%s)
           GROUP BY 1, 2, 3, 4 ORDER BY shared DESC, 2 LIMIT 3""",
        [list(fingerprints), course_id, name],
    )
    return [
        Relative(
            row["name"],
            row["version_id"],
            Audience(row["audience"]),
            row["shared"] >= _COPY_FROM * max(len(fingerprints), row["passage_count"]),
            row["is_held"],
        )
        for row in rows
        if row["shared"] >= _RELATED_FROM * len(fingerprints)
    ]


async def line_dates(
    connection: Connection, passages: Sequence[Passage], earlier_versions: Sequence[int], date: datetime
) -> list[list[datetime]]:
    """For each line of each passage: `date`, or the date that it has in an earlier version.

    Otherwise fixing a typo in the syllabus would make its old deadline newer than the announcement that moved it.
    """
    known: dict[LineKey, datetime] = {}
    query = "SELECT heading, text, line_dates FROM passages WHERE version_id = ANY(%s) AND staff_only = ''"
    for row in await fetch_all(connection, query, [list(earlier_versions)]):
        for key, written in zip(_keys(row["heading"], row["text"]), row["line_dates"], strict=True):
            known[key] = min(written, known.get(key, date))
    return [[known.get(key, date) for key in _keys(passage.heading, passage.text)] for passage in passages]


def _keys(heading: str, text: str) -> list[LineKey]:
    # "Due on May 1" is another line under "Lab 2" than under "Lab 1".
    subject = items(heading)
    return [(tuple(words(line)), subject) for line in text.split("\n")]
