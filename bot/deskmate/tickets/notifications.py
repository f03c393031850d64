"""Who is told what about a ticket: staff see its card, and the askers see what staff decided."""

from collections.abc import Sequence

from deskmate.answering.records import StoredQuestion, load_vector
from deskmate.answering.reuse import are_alike, like_tickets
from deskmate.courses.channels import staff_channels
from deskmate.courses.people import identity_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import courses_run_by, staff_of
from deskmate.db.pool import Connection
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import Outbox, Outgoing, PostKind, find
from deskmate.inference.encoders import Encoders
from deskmate.messages import Identity
from deskmate.tickets import queue, sql
from deskmate.tickets.questions import TicketQuestion, load_questions, messages_in
from deskmate.tickets.queue import Ticket
from deskmate.tickets.rulings import RulingKind

UNREACHED = "I couldn't get this through to staff after all. Please write to them yourself."
TAKEN_BACK = "Staff have taken back their last reply to this question. Please don't rely on it."


async def _places_for(connection: Connection, ticket: Ticket) -> list[Outgoing]:
    """A card goes to the staff channels. It goes to the instructors instead if it is personal, or if there are none."""
    key = f"{ticket.id}:{ticket.round}"
    channels = await staff_channels(connection, ticket.course_id)
    if channels and not ticket.is_personal:
        return [
            Outgoing(
                f"ticket:{key}:{place.channel}", PostKind.TICKET, place.platform, place.channel, ticket_id=ticket.id
            )
            for place in channels
        ]
    staff = await staff_of(connection, ticket.course_id)
    readers = [member for member in staff if member.is_instructor] or ([] if ticket.is_personal else staff)
    return [Outgoing.to(member.identity, PostKind.TICKET, key, ticket_id=ticket.id) for member in readers]


async def may_be_shown(connection: Connection, ticket: Ticket, row: Outgoing) -> bool:
    """Whether the card's recipient may still see the ticket, or its channel is still one for staff."""
    if row.recipient:
        is_instructor = (await courses_run_by(connection, Identity(row.platform, row.recipient))).get(ticket.course_id)
        return is_instructor is not None and (is_instructor or not ticket.is_personal)
    channels = await staff_channels(connection, ticket.course_id)
    return any((place.platform, place.channel) == (row.platform, row.channel) for place in channels)


async def update_card(outbox: Outbox, connection: Connection, ticket_id: int) -> None:
    """Brings the ticket's posts up to date, and makes those that are missing."""
    await outbox.refresh(connection, ticket_id=ticket_id)
    if (ticket := await queue.load_ticket(connection, ticket_id)) and ticket.is_open:
        for place in await _places_for(connection, ticket):
            if not await find(connection, key=place.key):
                await outbox.put(connection, place)


async def update_all_cards(outbox: Outbox, connection: Connection, course_id: int) -> None:
    """Moves the course's cards to where they belong after a change of staff or channels."""
    await outbox.refresh(connection, ticket_id=await sql.ticket_ids(connection, course_id=course_id))
    for ticket in await queue.open_tickets(connection, course_id):
        await update_card(outbox, connection, ticket.id)


async def card_failed(outbox: Outbox, connection: Connection, row: Outgoing) -> None:
    """Tells the askers if the card that could not be posted was the ticket's last chance of reaching staff."""
    ticket = await queue.load_ticket(connection, row.ticket_id)
    if ticket and not await sql.may_reach_staff(connection, ticket_id=ticket.id, outbox_id=row.id):
        for message in await messages_in(connection, ticket.id, waiting_only=False):
            await outbox.put(connection, Outgoing.under(message, PostKind.NOTICE, "unreached", notice=UNREACHED))


async def given_a_ruling(connection: Connection, ticket_ids: Sequence[int]) -> list[Received]:
    """The messages that got one of these tickets' rulings, from staff or later from the bot."""
    return [Received.of(row) for row in await sql.messages_given_rulings(connection, ids=list(ticket_ids))]


async def other_askers(
    encoders: Encoders, connection: Connection, ticket: Ticket, questions: Sequence[TicketQuestion]
) -> list[Received]:
    """The messages outside the ticket that asked the same, and got the same quote or an earlier ticket's ruling."""
    rows = await sql.questions_with_same_quote(connection, answer_ids=[asked.answer.id for asked in questions])
    rules = await rules_of(connection, ticket.course_id)
    others = map(StoredQuestion.of, rows)
    alike = [other.id for other in others if any(are_alike(other, asked.question, rules) for asked in questions)]
    messages = await inbox.find(connection, question_id=alike, is_draft=False)
    for question in (asked.question for asked in questions[:1]):
        like = await like_tickets(encoders, connection, question, await load_vector(connection, question), rules)
        messages += await given_a_ruling(connection, [other for other in like if other < ticket.id])
    return messages


async def tell(
    outbox: Outbox,
    connection: Connection,
    ticket: Ticket,
    ruling_id: int,
    kind: RulingKind,
    messages: Sequence[Received],
) -> list[int]:
    """Posts the ruling to each asker. Returns the ids of the bot's answers that this has newly overruled."""
    owner, overruled = await identity_of(connection, ticket.person_id), []
    answered = {asked.question.id for asked in await load_questions(connection, messages) if asked.was_answered}
    for message in {message.id: message for message in messages if not message.is_erased}.values():
        others = [row for row in await find(connection, inbox_id=message.id) if row.ruling_id != ruling_id]
        had_one = message.question_id in answered or any(row.ruling_id and row.ruling_id < ruling_id for row in others)
        details = {"ruling_id": ruling_id, "notice": _heading(kind, had_one)}
        if owner and not message.is_direct:
            key = f"{message.id}:{ruling_id}"
            await outbox.put(connection, Outgoing.to(owner, PostKind.RULING, key, inbox_id=message.id, **details))
        else:
            await outbox.put(connection, Outgoing.under(message, PostKind.RULING, ruling_id, **details))
        is_void = kind is RulingKind.RETRACTED or (kind is RulingKind.WRITTEN and (message.is_direct or not owner))
        if is_void and message.question_id in answered:
            overruled.append(await sql.overrule_answer(connection, question_id=message.question_id))
        await outbox.refresh(connection, id=[row.id for row in others])
    return [answer_id for answer_id in overruled if answer_id]


async def overrule_outside(connection: Connection, questions: Sequence[TicketQuestion]) -> list[int]:
    """Marks the answers that were given outside chat as wrong, as `tell` does for the others, and returns their ids."""
    given = [asked.question.id for asked in questions if not asked.message and asked.was_answered]
    return [answer_id for one in given if (answer_id := await sql.overrule_answer(connection, question_id=one))]


async def take_back(outbox: Outbox, connection: Connection, ticket: Ticket, ruling_id: int) -> None:
    """Takes down the ruling's posts. Whoever may have read one is told, since a deleted post notifies nobody."""
    owner, key = await identity_of(connection, ticket.person_id), f"undone {ruling_id}"
    readers = [Received.of(row) for row in await sql.readers_of_ruling(connection, id=ruling_id)]
    for message in (message for message in readers if not message.is_erased):
        if owner and not message.is_direct:
            notice = Outgoing.to(owner, PostKind.NOTICE, key, inbox_id=message.id, notice=TAKEN_BACK)
        else:
            notice = Outgoing.under(message, PostKind.NOTICE, key, notice=TAKEN_BACK)
        await outbox.put(connection, notice)
    await sql.overrule_reuses(connection, ruling_id=ruling_id)
    affected = [message.id for message in readers]
    affected += [row.inbox_id for row in await find(connection, ruling_id=ruling_id) if row.inbox_id]
    others = [row.id for row in await find(connection, inbox_id=affected) if row.ruling_id != ruling_id]
    await outbox.refresh(connection, id=others)
    await outbox.withdraw(connection, ruling_id=ruling_id)


def _heading(kind: RulingKind, had_an_answer: bool) -> str:
    if kind is RulingKind.RETRACTED:
        return "Staff have retracted the earlier answer. Please don't rely on it."
    if kind is RulingKind.APPROVED:
        return "Approved by staff"
    return "Correction from staff" if had_an_answer else "Answer from staff"
