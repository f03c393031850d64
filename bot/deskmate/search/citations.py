"""Stores the passages that an answer or a staff answer cites, by id. Access is checked each time they are loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from deskmate.db.pool import Connection
from deskmate.documents.passages import StoredPassage
from deskmate.messages import AnswerSource, Audience
from deskmate.search import sql

Owner = Literal["answer", "ruling"]


@dataclass(frozen=True)
class Citations:
    sources: tuple[AnswerSource, ...]
    """The sources that are still in a readable document, in their order."""
    has_lost_any: bool
    has_lost_quote: bool


async def store_citations(connection: Connection, owner: Owner, owner_id: int, sources: Sequence[AnswerSource]) -> None:
    insert = sql.insert_answer_sources if owner == "answer" else sql.insert_ruling_sources
    await insert(
        connection,
        [
            {**vars(source), "id": owner_id, "rank": rank, "lines": f"[{source.lines.start},{source.lines.stop})"}
            for rank, source in enumerate(source for source in sources if source.lines)  # A tool's result has none.
        ],
    )


async def load_citations(connection: Connection, owner: Owner, owner_id: int, audience: Audience) -> Citations:
    select = sql.answer_sources if owner == "answer" else sql.ruling_sources
    rows = await select(connection, id=owner_id, audience=audience)
    sources = tuple(
        replace(
            StoredPassage.of(row).source(range(row["lines"].lower or 0, row["lines"].upper or 0)),
            **{column: row[column] for column in ("cited", "part", "superseded")},
        )
        for row in rows
        if row["id"]
    )
    return Citations(sources, len(sources) < len(rows), any(row["cited"] and not row["id"] for row in rows))
