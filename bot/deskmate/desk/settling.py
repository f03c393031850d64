"""Staff settle a ticket, and everyone whom that concerns is told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from deskmate.conversation import records
from deskmate.conversation.records import StoredQuestion
from deskmate.conversation.reuse import are_alike
from deskmate.courses.people import identity_of
from deskmate.courses.rules import rules_of
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import Outgoing, Saying
from deskmate.desk.parts import Desk
from deskmate.desk.referring import show
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Outcome, Source
from deskmate.review import tickets
from deskmate.review.personal import is_for_one_person
from deskmate.review.rulings import Ruling, RulingKind, ruling_on, store_ruling
from deskmate.review.tickets import Ticket
from deskmate.store.database import Connection, fetch_all, fetch_value

_SOURCES_WATCHED = 3
_IN_TICKET = "question_id IN (SELECT question_id FROM referrals WHERE ticket_id = %s AND (is_waiting OR %s))"
_GIVEN_RULING = """(
    id IN (SELECT inbox_id FROM outbox JOIN rulings ON rulings.id = ruling_id WHERE rulings.ticket_id = %s)
    OR question_id IN (SELECT question_id FROM answers JOIN rulings ON rulings.id = ruling_id WHERE ticket_id = %s))"""


@dataclass(frozen=True)
class Case:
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


async def cases_in(connection: Connection, ticket: Ticket, most: int | None = None) -> list[Case]:
    """Those that wait come first, and among them the newest, whose answer has the latest documents."""
    waiting, every = [await inbox.find(connection, _IN_TICKET, ticket.id, all_) for all_ in (False, True)]
    return await _cases(connection, [*reversed(waiting), *every][:most])


def is_news_to(ruling: Ruling | None, cases: Sequence[Case]) -> bool:
    """Whether the first case has an answer of the bot's own that staff have yet to judge."""
    return bool(cases) and (
        not ruling or (cases[0].question.asked_at > ruling.ruled_at and not cases[0].answer.ruling_id)
    )


async def _cases(connection: Connection, messages: Sequence[Received]) -> list[Case]:
    cases = []
    for message in {message.id: message for message in messages}.values():
        try:
            question = await records.load_question(connection, message.question_id or 0)
            cases.append(Case(message, question, await records.load_answer(connection, question)))
        except records.Erased:
            continue
    return cases


def proposal_for(ruling: Ruling | None, cases: Sequence[Case]) -> Proposal | None:
    if ruling and not is_news_to(ruling, cases):
        is_void = ruling.has_lapsed or ruling.kind == RulingKind.RETRACTED
        return None if is_void else Proposal(ruling.text, ruling.sources, ruling.as_of)
    if not cases or (answer := cases[0].answer).is_overruled or not answer.finished:
        return None
    if answer.outcome in (Outcome.NOT_FOUND, Outcome.REFUSED):
        return None
    text = "" if answer.outcome is Outcome.UNSURE else answer.text
    return Proposal(text, [source for source in answer.sources if source.cited], cases[0].question.asked_at)


async def approve(desk: Desk, connection: Connection, ticket: Ticket, person_id: int) -> None:
    cases = await cases_in(connection, ticket)
    if not ticket.is_open:
        raise DeskmateError("This one is settled already.")
    if not (proposal := proposal_for(await ruling_on(connection, ticket.id), cases)):
        raise DeskmateError("There is nothing to approve, since its source has changed. Please write the answer.")
    await _rule(desk, connection, ticket, person_id, RulingKind.APPROVED, proposal, cases)


async def overrule(
    desk: Desk, connection: Connection, ticket: Ticket, person_id: int, kind: RulingKind, text: str
) -> None:
    """With an answer of staff's own, or a retraction."""
    earlier = await ruling_on(connection, ticket.id)
    if earlier and (earlier.kind, earlier.text) == (kind, text) and not (ticket.is_open or earlier.has_lapsed):
        return
    cases = await cases_in(connection, ticket)
    found = [*(cases[0].answer.sources if cases else ()), *(earlier.sources if earlier else ())]
    watched = [source for rank, source in enumerate(found) if source.cited or rank < _SOURCES_WATCHED]
    proposal = Proposal(text, [replace(source, cited=False, part=None) for source in watched], datetime.now(UTC))
    await _rule(desk, connection, ticket, person_id, kind, proposal, cases)


async def _rule(
    desk: Desk,
    connection: Connection,
    ticket: Ticket,
    person_id: int,
    kind: RulingKind,
    proposal: Proposal,
    cases: Sequence[Case],
) -> None:
    is_approval = kind is RulingKind.APPROVED
    concerned = await inbox.find(connection, _IN_TICKET, ticket.id, not is_approval)
    concerned += [] if is_approval else await inbox.find(connection, _GIVEN_RULING, ticket.id, ticket.id)
    ruling_id = await store_ruling(connection, ticket.id, person_id, kind, **vars(proposal))
    # What staff write to a direct message may be meant for that person alone, so it waits for their word.
    is_public = kind is not RulingKind.WRITTEN or not all(case.message.is_direct for case in cases)
    is_reusable = is_public if ticket.is_reusable is None else ticket.is_reusable
    is_reusable = is_reusable and not ticket.is_personal and not is_for_one_person(proposal.text)
    if is_reusable and not is_approval:
        concerned += await _given_the_same(connection, cases)
    await _tell(desk, connection, ticket, ruling_id, kind, concerned)
    await tickets.set_reusable(connection, ticket.id, is_reusable)
    await tickets.close(connection, ticket.id)
    await show(desk, connection, ticket.id)


async def set_reuse(desk: Desk, connection: Connection, ticket: Ticket, is_reusable: bool) -> None:
    ruling = await ruling_on(connection, ticket.id)
    if not ruling or ticket.is_personal:
        raise DeskmateError("There is no answer here that others could be given.")
    await tickets.set_reusable(connection, ticket.id, is_reusable)
    if is_reusable and ruling.kind != RulingKind.APPROVED:
        others = await _given_the_same(connection, await cases_in(connection, ticket))
        await _tell(desk, connection, ticket, ruling.id, RulingKind(ruling.kind), others)
    await show(desk, connection, ticket.id)


async def _given_the_same(connection: Connection, cases: Sequence[Case]) -> list[Received]:
    """The other askers of the same question, whom the bot answered from the same passage and who sent nothing on."""
    rows = await fetch_all(
        connection,
        """SELECT DISTINCT questions.* FROM answer_sources theirs
               JOIN answers ON answers.id = theirs.answer_id JOIN questions ON questions.id = question_id
           WHERE theirs.rank = 0 AND outcome = 'answered' AND ruling_id IS NULL AND NOT is_overruled
             AND theirs.passage_id IN (SELECT passage_id FROM answer_sources WHERE answer_id = ANY(%s) AND cited)""",
        [[case.answer.id for case in cases]],
    )
    rules = await rules_of(connection, cases[0].question.course_id if cases else None)
    others = map(StoredQuestion.of, rows)
    alike = [other.id for other in others if any(are_alike(other, case.question, rules) for case in cases)]
    return await inbox.find(connection, "question_id = ANY(%s) AND NOT is_draft", alike)


async def _tell(
    desk: Desk, connection: Connection, ticket: Ticket, ruling_id: int, kind: RulingKind, messages: Sequence[Received]
) -> None:
    owner = await identity_of(connection, ticket.person_id)
    answered = {case.message.id for case in await _cases(connection, messages) if case.was_answered}
    for message in {message.id: message for message in messages if not message.is_erased}.values():
        query = "SELECT 1 FROM outbox WHERE inbox_id = %s AND ruling_id < %s"
        had_one = message.id in answered or await fetch_value(connection, query, [message.id, ruling_id])
        details = {"ruling_id": ruling_id, "notice": _heading(kind, bool(had_one))}
        if owner and not message.is_direct:
            key = f"{message.id}:{ruling_id}"
            await desk.outbox.put(connection, Outgoing.to(owner, Saying.RULING, key, inbox_id=message.id, **details))
        else:
            await desk.outbox.put(connection, Outgoing.under(message, Saying.RULING, ruling_id, **details))
        is_void = kind is RulingKind.RETRACTED or (kind is RulingKind.WRITTEN and (message.is_direct or not owner))
        if is_void and message.id in answered:
            await connection.execute(
                "UPDATE answers SET is_overruled = true WHERE question_id = %s", [message.question_id]
            )
        await desk.outbox.refresh(connection, "inbox_id = %s AND ruling_id IS DISTINCT FROM %s", message.id, ruling_id)


def _heading(kind: RulingKind, had_an_answer: bool) -> str:
    if kind is RulingKind.RETRACTED:
        return "Staff have retracted the earlier answer. Please don't rely on it."
    if kind is RulingKind.APPROVED:
        return "Approved by staff"
    return "Correction from staff" if had_an_answer else "Answer from staff"
