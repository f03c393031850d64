"""The questions in a ticket, and the answer that staff could approve for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from deskmate.answering import records
from deskmate.answering.records import StoredQuestion
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.messages import Answer, AnswerSource, Outcome
from deskmate.tickets.queue import Ticket, referrals_in
from deskmate.tickets.rulings import Ruling, RulingKind


@dataclass(frozen=True)
class TicketQuestion:
    """A question with the bot's answer."""

    message: Received | None
    """The message in Slack or Discord that it came in. None if it came another way."""
    question: StoredQuestion
    answer: Answer

    @property
    def is_direct(self) -> bool:
        return bool(self.message and self.message.is_direct)

    @property
    def is_draft(self) -> bool:
        return bool(self.message and self.message.is_draft)

    @property
    def was_answered(self) -> bool:
        return not self.is_draft and self.answer.outcome in (Outcome.ANSWERED, Outcome.GENERAL)


@dataclass(frozen=True)
class Proposal:
    """What "Approve" would send."""

    text: str
    sources: Sequence[AnswerSource]
    as_of: datetime


async def messages_in(connection: Connection, ticket_id: int, *, waiting_only: bool) -> list[Received]:
    referrals = [one for one in await referrals_in(connection, ticket_id) if one.is_waiting or not waiting_only]
    return await inbox.find(connection, question_id=[referral.question_id for referral in referrals])


async def questions_in(connection: Connection, ticket: Ticket, most: int | None = None) -> list[TicketQuestion]:
    """The waiting questions come first, and among them the newest, whose answer rests on the latest documents."""
    referrals = await referrals_in(connection, ticket.id)
    in_order = [*(referral for referral in reversed(referrals) if referral.is_waiting), *referrals]
    ids = list(dict.fromkeys(referral.question_id for referral in in_order))[:most]
    messages = {message.question_id: message for message in await inbox.find(connection, question_id=ids)}
    return [asked for one in ids if (asked := await _load(connection, one, messages.get(one)))]


def has_unreviewed_answer(ruling: Ruling | None, questions: Sequence[TicketQuestion]) -> bool:
    """Whether the first question has an answer of the bot's own that staff have yet to judge."""
    return bool(questions) and (
        not ruling or (questions[0].question.asked_at > ruling.ruled_at and not questions[0].answer.ruling_id)
    )


async def question_of(connection: Connection, message: Received) -> TicketQuestion | None:
    """Returns None if the message has no answer, as after an erasure or just after an edit."""
    return await _load(connection, message.question_id or 0, message)


async def _load(connection: Connection, question_id: int, message: Received | None) -> TicketQuestion | None:
    try:
        question = await records.load_question(connection, question_id)
        return TicketQuestion(message, question, await records.load_answer(connection, question))
    except records.Erased:
        return None


async def load_questions(connection: Connection, messages: Sequence[Received]) -> list[TicketQuestion]:
    distinct = {message.id: message for message in messages}.values()
    return [asked for message in distinct if (asked := await question_of(connection, message))]


def proposal_for(ruling: Ruling | None, questions: Sequence[TicketQuestion]) -> Proposal | None:
    """The answer that staff can approve: the bot's latest if they have not judged it, or else their own last one."""
    if ruling and not has_unreviewed_answer(ruling, questions):
        is_void = ruling.has_lapsed or ruling.kind == RulingKind.RETRACTED
        return None if is_void else Proposal(ruling.text, ruling.sources, ruling.as_of)
    if not questions or (answer := questions[0].answer).is_overruled or not answer.finished:
        return None
    if answer.outcome in (Outcome.NOT_FOUND, Outcome.REFUSED):
        return None
    text = "" if answer.outcome is Outcome.UNSURE else answer.text
    return Proposal(text, [source for source in answer.sources if source.cited], questions[0].question.asked_at)
