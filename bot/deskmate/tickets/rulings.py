"""Rulings: what staff decided on a ticket. They approve the bot's answer, write their own, or retract it.

A ruling is not stored as a document, because search would then find "It is due on Friday" for other assignments too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from deskmate.db.pool import Connection
from deskmate.messages import AnswerSource, Audience
from deskmate.search.citations import load_citations
from deskmate.tickets import sql


class RulingKind(StrEnum):
    APPROVED = "approved"
    WRITTEN = "written"
    RETRACTED = "retracted"


RULED: dict[str, str] = {
    RulingKind.APPROVED: "Approved",
    RulingKind.WRITTEN: "Answered",
    RulingKind.RETRACTED: "Retracted",
}


@dataclass(frozen=True)
class Ruling:
    id: int
    ticket_id: int
    person_id: int | None
    kind: str
    text: str
    as_of: datetime
    ruled_at: datetime
    is_overruled: bool
    sources: Sequence[AnswerSource]
    """The passages that the ruling rests on. Those that it quotes have a `part`."""
    has_lapsed: bool
    """One of its sources has changed or was only partly read at the time, or students may no longer read it."""
    has_lost_quote: bool


async def load_ruling(connection: Connection, ruling_id: int | None) -> Ruling | None:
    if not (row := await sql.ruling(connection, id=ruling_id)):
        return None
    cited = await load_citations(connection, "ruling", row["id"], Audience.STUDENTS)
    has_lapsed = row.pop("is_outdated") or cited.has_lost_any
    return Ruling(**row, sources=cited.sources, has_lapsed=has_lapsed, has_lost_quote=cited.has_lost_quote)


async def ruling_on(connection: Connection, ticket_id: int) -> Ruling | None:
    return await load_ruling(connection, await sql.latest_ruling(connection, ticket_id=ticket_id))
