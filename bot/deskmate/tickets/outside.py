"""Questions from outside Slack and Discord: from the API, the terminal or a plugin's adapter.

The bot cannot post to these askers later, so staff's reply waits for them and is shown with their next answer.
"""

from dataclasses import dataclass, replace

from deskmate.answering import wording
from deskmate.answering.records import StoredQuestion
from deskmate.db.pool import Connection
from deskmate.messages import Answer, quotes_among
from deskmate.text import shorten
from deskmate.tickets import sql
from deskmate.tickets.rulings import Ruling, RulingKind, load_ruling

MOST_WAITING_OF_ONE, MOST_WAITING_IN_COURSE = 100, 500  # A script that asks in a loop must not bury the queue.
_REPLIES_AT_ONCE = 5
_RECALLED_CHARACTERS = 120


@dataclass(frozen=True)
class WayIn:
    """Where a question came from, as far as that matters for staff's reply."""

    return_address: str | None
    """The reply is shown when the same person next asks from this address. None if several share the asker's name."""
    is_confidential: bool
    """Only the asker reads what is shown there, so a personal matter can be answered."""
    earlier_question: str | None = None
    """What a follow-up came after, or empty if that was personal. None if the question is no follow-up."""


async def store_way_in(connection: Connection, question_id: int, way_in: WayIn, earlier_answer_id: int | None) -> None:
    """An earlier question that is stored is referred to and not copied, so that erasing it leaves nothing here."""
    way_in = replace(way_in, earlier_question="") if earlier_answer_id else way_in
    await sql.insert_outside_question(
        connection, question_id=question_id, earlier_answer_id=earlier_answer_id, **vars(way_in)
    )


async def way_in_of(connection: Connection, question_id: int) -> WayIn | None:
    """None for a question from Slack or Discord, and for one of a batch or an evaluation."""
    row = await sql.outside_question(connection, question_id=question_id)
    return WayIn(**row) if row else None


async def has_room(connection: Connection, course_id: int, person_id: int) -> bool:
    waiting = await sql.waiting_from_outside(connection, course_id=course_id, person_id=person_id)
    return bool(waiting["of_person"] < MOST_WAITING_OF_ONE and waiting["in_course"] < MOST_WAITING_IN_COURSE)


async def collect_replies(connection: Connection, question: StoredQuestion, answer: Answer, way_in: WayIn) -> list[str]:
    """What staff have said on this person's earlier questions since they last asked. Each reply is returned once."""
    asker = {"person_id": question.person_id, "course_id": question.course_id, "return_address": way_in.return_address}
    replies: dict[object, str] = {}
    for row in await sql.untold_replies(connection, **asker, most=_REPLIES_AT_ONCE):
        await sql.note_told(connection, question_id=row["id"], ruling_id=row["ruling_id"])
        asked = f"“{shorten(' '.join(row['text'].split()), _RECALLED_CHARACTERS)}”"
        if (row["ruling_id"] or 0) < (row["told_ruling_id"] or 0):
            replies[asked] = f"Staff have taken back their last reply to {asked} Please don't rely on it."
        elif row["ruling_id"] != answer.ruling_id and (ruling := await load_ruling(connection, row["ruling_id"])):
            replies[ruling.id] = _reply(asked, ruling)
    return list(replies.values())


def _reply(asked: str, ruling: Ruling) -> str:
    if ruling.kind == RulingKind.RETRACTED:
        return f"Staff have retracted the answer to {asked} Please don't rely on it. {ruling.text}".strip()
    if ruling.has_lost_quote:
        return f"You asked {asked} {wording.SOURCE_CHANGED}"
    quotes = [f"“{quote.text}” ({quote.citation})" for quote in quotes_among(ruling.sources)]
    caution = ["(The documents have changed since.)"] if ruling.has_lapsed else []
    return " ".join(filter(None, [f"You asked {asked} Staff replied:", ruling.text, *quotes, *caution]))
