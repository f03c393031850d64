"""The passages that an answer or a ruling rests on. They are kept by id, and checked for access each time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from deskmate.courses.access import STANDING_PASSAGE
from deskmate.db.pool import Connection, fetch_all
from deskmate.documents.passages import StoredPassage
from deskmate.messages import Audience, Source

Owner = Literal["answer", "ruling"]


@dataclass(frozen=True)
class Citations:
    sources: tuple[Source, ...]
    """Those that still stand, in their order."""
    has_lost_any: bool
    has_lost_quote: bool


async def store_citations(connection: Connection, owner: Owner, owner_id: int, sources: Sequence[Source]) -> None:
    await connection.cursor().executemany(
        # The subquery gives null, not an error, if the document was removed during the search.
        f"""INSERT INTO {owner}_sources ({owner}_id, rank, passage_id, lines, cited, part, superseded)
            VALUES (%(id)s, %(rank)s, (SELECT id FROM passages WHERE id = %(passage_id)s FOR KEY SHARE),
                    %(lines)s::int4range, %(cited)s, %(part)s, %(superseded)s)""",
        [
            {**vars(source), "id": owner_id, "rank": rank, "lines": f"[{source.lines.start},{source.lines.stop})"}
            for rank, source in enumerate(source for source in sources if source.lines)  # A tool's result has none.
        ],
    )


async def load_citations(connection: Connection, owner: Owner, owner_id: int, audience: Audience) -> Citations:
    rows = await fetch_all(
        connection,
        f"""SELECT standing.*, lines, cited, part, superseded
            FROM {owner}_sources LEFT JOIN LATERAL ({STANDING_PASSAGE}) standing ON true
            WHERE {owner}_id = %(id)s ORDER BY rank""",
        {"id": owner_id, "audience": audience},
    )
    sources = tuple(
        replace(
            StoredPassage.of(row).source(range(row["lines"].lower or 0, row["lines"].upper or 0)),
            **{column: row[column] for column in ("cited", "part", "superseded")},
        )
        for row in rows
        if row["id"]
    )
    return Citations(sources, len(sources) < len(rows), any(row["cited"] and not row["id"] for row in rows))
