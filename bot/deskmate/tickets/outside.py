"""Questions from outside Slack and Discord: from the API, the terminal or a plugin's adapter.

Staff's reply waits for the asker and is shown with their next answer, unless a plugin's adapter can post it at once.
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
    gets_posts: bool = False
    """Staff's reply is posted to the address when it is given. It is not stored, since a plugin may learn to post."""


@dataclass(frozen=True)
class Asker:
    """One person in one course, at one return address."""

    person_id: int
    course_id: int | None
    return_address: str | None


@dataclass(frozen=True)
class UntoldReply:
    text: str
    """Empty if there is nothing to say."""
    ruling_id: int | None
    question_ids: list[int]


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
    asker = Asker(question.person_id, question.course_id, way_in.return_address)
    replies = await untold_replies(connection, asker, answer.ruling_id)
    for reply in replies:
        await note_told(connection, reply)
    return list(dict.fromkeys(reply.text for reply in replies if reply.text))


async def askers_with_replies(connection: Connection, platform: str) -> dict[Asker, str]:
    """Those on a platform who have not been told staff's last word, each with the platform's id for them."""
    rows = await sql.askers_with_replies(connection, platform=platform)
    return {Asker(row["person_id"], row["course_id"], row["return_address"]): row["platform_user"] for row in rows}


async def untold_replies(connection: Connection, asker: Asker, given_ruling_id: int | None = None) -> list[UntoldReply]:
    """The next few replies. `given_ruling_id` is a ruling that the asker is getting as an answer just now."""
    replies: dict[object, UntoldReply] = {}
    for row in await sql.untold_replies(connection, **vars(asker), most=_REPLIES_AT_ONCE):
        asked, ruling_id = f"“{shorten(' '.join(row['text'].split()), _RECALLED_CHARACTERS)}”", row["ruling_id"]
        is_undone, text = (ruling_id or 0) < (row["told_ruling_id"] or 0), ""
        if is_undone:
            text = f"Staff have taken back their last reply to {asked} Please don't rely on it."
        elif ruling_id != given_ruling_id and (ruling := await load_ruling(connection, ruling_id)):
            text = _reply(asked, ruling)
        reply = replies.setdefault((ruling_id, is_undone and asked), UntoldReply(text, ruling_id, []))
        reply.question_ids.append(row["id"])
    return list(replies.values())


async def note_told(connection: Connection, reply: UntoldReply) -> None:
    await sql.note_told(connection, question_ids=reply.question_ids, ruling_id=reply.ruling_id)


def _reply(asked: str, ruling: Ruling) -> str:
    if ruling.kind == RulingKind.RETRACTED:
        return f"Staff have retracted the answer to {asked} Please don't rely on it. {ruling.text}".strip()
    if ruling.has_lost_quote:
        return f"You asked {asked} {wording.SOURCE_CHANGED}"
    quotes = [f"“{quote.text}” ({quote.citation})" for quote in quotes_among(ruling.sources)]
    caution = ["(The documents have changed since.)"] if ruling.has_lapsed else []
    return " ".join(filter(None, [f"You asked {asked} Staff replied:", ruling.text, *quotes, *caution]))
