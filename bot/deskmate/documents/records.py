"""A course's documents as they are listed: their labels, and who sees each."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import PurePath

from deskmate.db.pool import Connection, fetch_all
from deskmate.documents.holding.holds import Hold, Standing
from deskmate.errors import DeskmateError
from deskmate.messages import Audience

_DOCUMENTS = """
    SELECT courses.name AS course, documents.name AS document, audience, added_at, release_at, author, category,
           documents.id, hold, closes_at,
           dated_at AS date, language, (SELECT count(*) FROM passages WHERE version_id = versions.id) AS passages,
           ARRAY(SELECT DISTINCT staff_only FROM passages
                 WHERE version_id = versions.id AND staff_only <> '' AND NOT shows_hidden ORDER BY 1) AS staff_only
    FROM documents JOIN courses ON courses.id = course_id JOIN versions ON versions.id = version_id
"""
_SHARED_FROM = 0.3  # Of a document's passages. Two formats of one file seldom read exactly alike.


@dataclass(frozen=True)
class Document:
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

    @property
    def revision(self) -> str:
        """It changes with every label and version, so that a form can tell whether it is out of date."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    @property
    def is_early(self) -> bool:
        return bool(self.release_at and self.release_at > datetime.now(UTC))

    @property
    def is_closed(self) -> bool:
        return bool(self.closes_at and self.closes_at <= datetime.now(UTC))


async def documents_where(connection: Connection, condition: str, *values: object) -> list[Document]:
    rows = await fetch_all(connection, f"{_DOCUMENTS} WHERE {condition} ORDER BY 1, 2", values)
    for row in rows:
        row.update(audience=Audience(row["audience"]), hold=row["hold"] and Hold(row["hold"]))
    return [Document(**row) for row in rows]


async def find_document(connection: Connection, course_id: int | None, name: str) -> Document | None:
    found = await documents_where(connection, "course_id = %s AND lower(documents.name) = lower(%s)", course_id, name)
    return next(iter(found), None)


async def named_document(connection: Connection, course_id: int | None, name: str, otherwise: str) -> Document:
    if document := await find_document(connection, course_id, name):
        return document
    rows = await fetch_all(connection, "SELECT name FROM documents WHERE course_id = %s", [course_id])
    close = get_close_matches(name, [row["name"] for row in rows], 1, 0.5)
    fix = f"Did you mean {close[0]}?" if close else "`deskmate docs` lists the names."
    raise DeskmateError(f"This course has no document named {name}, so {otherwise}. {fix}")


async def set_standing(connection: Connection, document_id: int, standing: Standing) -> None:
    query = "UPDATE documents SET audience = %s, hold = %s WHERE id = %s"
    await connection.execute(query, [standing.audience, standing.hold and standing.hold.value, document_id])


async def open_copies(connection: Connection, document: Document) -> list[str]:
    """The documents for students that repeat much of this one, or have its name in another format."""
    rows = await fetch_all(
        connection,
        """WITH own AS (SELECT DISTINCT fingerprint FROM passages JOIN documents USING (version_id)
                        WHERE documents.id = %(id)s AND staff_only = ''),
           shares AS (SELECT version_id, count(DISTINCT fingerprint)::real / (SELECT count(*) FROM own) AS share
                      FROM passages JOIN own USING (fingerprint) GROUP BY 1)
           SELECT name, coalesce(share, 0) AS share FROM documents LEFT JOIN shares USING (version_id)
           WHERE course_id = (SELECT course_id FROM documents WHERE id = %(id)s) AND id <> %(id)s
             AND audience = 'students'
           ORDER BY name""",
        {"id": document.id},
    )
    stem = _without_suffix(document.document)
    return [row["name"] for row in rows if row["share"] >= _SHARED_FROM or _without_suffix(row["name"]) == stem]


def _without_suffix(name: str) -> str:
    return name.removesuffix(PurePath(name).suffix).lower()
