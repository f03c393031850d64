"""The questions in a ticket, and the answer that staff could approve for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deskmate.answering import records
from deskmate.answering.records import StoredQuestion
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.messages import Answer, Outcome, Source
from deskmate.tickets.queue import Ticket
from deskmate.tickets.rulings import Ruling, RulingKind


@dataclass(frozen=True)
class TicketQuestion:
    """A question in a ticket."""

    message: Received
    question: StoredQuestion
    answer: Answer

    @property
    def was_answered(self) -> bool:
        return not self.message.is_draft and self.answer.outcome in (Outcome.ANSWERED, Outcome.GENERAL)


@dataclass(frozen=True)
class Proposal:
    """What "Approve" would send."""

    text: str
    sources: Sequence[Source]
    as_of: datetime


async def messages_in(connection: Connection, ticket_id: int, *, waiting_only: bool) -> list[Received]:
    condition = "question_id IN (SELECT question_id FROM referrals WHERE ticket_id = %s AND (is_waiting OR NOT %s))"
    return await inbox.find(connection, condition, ticket_id, waiting_only)


async def questions_in(connection: Connection, ticket: Ticket, most: int | None = None) -> list[TicketQuestion]:
    """Those that wait come first, and among them the newest, whose answer has the latest documents."""
    waiting, every = [await messages_in(connection, ticket.id, waiting_only=only) for only in (True, False)]
    return await load_questions(connection, [*reversed(waiting), *every][:most])


def has_unreviewed_answer(ruling: Ruling | None, cases: Sequence[TicketQuestion]) -> bool:
    """Whether the first case has an answer of the bot's own that staff have yet to judge."""
    return bool(cases) and (
        not ruling or (cases[0].question.asked_at > ruling.ruled_at and not cases[0].answer.ruling_id)
    )


async def load_questions(connection: Connection, messages: Sequence[Received]) -> list[TicketQuestion]:
    cases = []
    for message in {message.id: message for message in messages}.values():
        try:
            question = await records.load_question(connection, message.question_id or 0)
            cases.append(TicketQuestion(message, question, await records.load_answer(connection, question)))
        except records.Erased:
            continue
    return cases


def proposal_for(ruling: Ruling | None, cases: Sequence[TicketQuestion]) -> Proposal | None:
    if ruling and not has_unreviewed_answer(ruling, cases):
        is_void = ruling.has_lapsed or ruling.kind == RulingKind.RETRACTED
        return None if is_void else Proposal(ruling.text, ruling.sources, ruling.as_of)
    if not cases or (answer := cases[0].answer).is_overruled or not answer.finished:
        return None
    if answer.outcome in (Outcome.NOT_FOUND, Outcome.REFUSED):
        return None
    text = "" if answer.outcome is Outcome.UNSURE else answer.text
    return Proposal(text, [source for source in answer.sources if source.cited], cases[0].question.asked_at)
