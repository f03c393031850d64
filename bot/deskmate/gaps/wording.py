"""The wording under which a question is sorted into a gap: a follow-up is rewritten so that it stands alone."""

from dataclasses import dataclass

from deskmate.answering import records
from deskmate.answering.follow_up import gist, leans_on_thread, standalone
from deskmate.answering.history import Turn, earlier_turns, topical
from deskmate.answering.intent import Intent
from deskmate.db.pool import Connection
from deskmate.gaps import sql
from deskmate.tickets.personal import is_personal

_TURNS_TRACED = 4


@dataclass(frozen=True)
class GapWording:
    text: str
    drawn_from: list[int]
    """The ids of the earlier questions that went into the text."""


async def wording_of(connection: Connection, question_id: int) -> GapWording | None:
    """None for a personal matter. A follow-up to a personal matter keeps its own words, and so repeats none of it."""
    question = await records.load_question(connection, question_id)
    if is_personal(question.text, await records.load_vector(connection, question)):
        return None
    own = gist(question.text)
    if not leans_on_thread(own):
        return GapWording(own, [])
    turns: list[Turn] = []
    for turn in reversed(topical(await earlier_turns(connection, question))[-_TURNS_TRACED:]):
        turns.insert(0, turn)
        if not leans_on_thread(gist(turn.question)):
            break
    rows = await sql.questions_of_answers(connection, answer_ids=[turn.answer_id for turn in turns])
    if len(rows) < len(turns) or any(
        row["intent"] == Intent.DISTRESS or is_personal(row["text"], row["question_embedding"].to_numpy())
        for row in rows
    ):
        return GapWording(own, [])
    return GapWording(standalone(own, [turn.question for turn in turns]), [row["id"] for row in rows])
