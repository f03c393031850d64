"""Who is told what about a ticket: staff see its card, and the askers see what staff decided."""

from collections.abc import Sequence

from deskmate.answering.records import StoredQuestion, load_vector
from deskmate.answering.reuse import are_alike, like_tickets
from deskmate.courses.channels import staff_channels
from deskmate.courses.people import identity_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection, fetch_all, fetch_value
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.outbox import Outbox, Outgoing, PostKind
from deskmate.tickets import queue
from deskmate.tickets.questions import TicketQuestion, load_questions
from deskmate.tickets.queue import Ticket
from deskmate.tickets.rulings import RulingKind

TAKEN_BACK = "Staff have taken back their last reply to this question. Please don't rely on it."


async def _places_for(connection: Connection, ticket: Ticket) -> list[Outgoing]:
    """The staff channels. A personal matter goes to the instructors, and so does all while there is no such channel."""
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


async def update_card(outbox: Outbox, connection: Connection, ticket_id: int) -> None:
    """Brings the ticket's posts up to date, and makes those that are missing."""
    await outbox.refresh(connection, "ticket_id = %s", ticket_id)
    if (ticket := await queue.load_ticket(connection, ticket_id)) and ticket.is_open:
        for place in await _places_for(connection, ticket):
            if not await fetch_value(connection, "SELECT 1 FROM outbox WHERE key = %s", [place.key]):
                await outbox.put(connection, place)


async def update_all_cards(outbox: Outbox, connection: Connection, course_id: int) -> None:
    """After a change of staff or channels. It takes down the posts that are now where they should not be."""
    await outbox.refresh(connection, "ticket_id IN (SELECT id FROM tickets WHERE course_id = %s)", course_id)
    for ticket in await queue.open_tickets(connection, course_id):
        await update_card(outbox, connection, ticket.id)


async def given_a_ruling(connection: Connection, ticket_ids: Sequence[int]) -> list[Received]:
    """The messages that got one of these tickets' rulings, from staff or later from the bot."""
    return await inbox.find(
        connection,
        """(id IN (SELECT inbox_id FROM outbox JOIN rulings ON rulings.id = ruling_id WHERE rulings.ticket_id = ANY(%s))
            OR question_id IN (
                SELECT question_id FROM answers JOIN rulings ON rulings.id = ruling_id WHERE ticket_id = ANY(%s)))""",
        *[list(ticket_ids)] * 2,
    )


async def other_askers(connection: Connection, ticket: Ticket, cases: Sequence[TicketQuestion]) -> list[Received]:
    """Those outside the ticket who asked the same, and got the same passage or an earlier ticket's ruling."""
    rows = await fetch_all(
        connection,
        """SELECT DISTINCT questions.* FROM answer_sources theirs
               JOIN answers ON answers.id = theirs.answer_id JOIN questions ON questions.id = question_id
           WHERE theirs.rank = 0 AND outcome = 'answered' AND ruling_id IS NULL AND NOT is_overruled
             AND theirs.passage_id IN (SELECT passage_id FROM answer_sources WHERE answer_id = ANY(%s) AND cited)""",
        [[case.answer.id for case in cases]],
    )
    rules = await rules_of(connection, ticket.course_id)
    others = map(StoredQuestion.of, rows)
    alike = [other.id for other in others if any(are_alike(other, case.question, rules) for case in cases)]
    messages = await inbox.find(connection, "question_id = ANY(%s) AND NOT is_draft", alike)
    for question in (case.question for case in cases[:1]):
        like = await like_tickets(connection, question, await load_vector(connection, question), rules)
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
    answered = {case.message.id for case in await load_questions(connection, messages) if case.was_answered}
    for message in {message.id: message for message in messages if not message.is_erased}.values():
        query = "SELECT 1 FROM outbox WHERE inbox_id = %s AND ruling_id < %s"
        had_one = message.id in answered or await fetch_value(connection, query, [message.id, ruling_id])
        details = {"ruling_id": ruling_id, "notice": _heading(kind, bool(had_one))}
        if owner and not message.is_direct:
            key = f"{message.id}:{ruling_id}"
            await outbox.put(connection, Outgoing.to(owner, PostKind.RULING, key, inbox_id=message.id, **details))
        else:
            await outbox.put(connection, Outgoing.under(message, PostKind.RULING, ruling_id, **details))
        is_void = kind is RulingKind.RETRACTED or (kind is RulingKind.WRITTEN and (message.is_direct or not owner))
        if is_void and message.id in answered:
            query = "UPDATE answers SET is_overruled = true WHERE question_id = %s AND NOT is_overruled RETURNING id"
            overruled += [row["id"] for row in await fetch_all(connection, query, [message.question_id])]
        await outbox.refresh(connection, "inbox_id = %s AND ruling_id IS DISTINCT FROM %s", message.id, ruling_id)
    return overruled


async def take_back(outbox: Outbox, connection: Connection, ticket: Ticket, ruling_id: int) -> None:
    """Takes down the ruling's posts. Whoever may have read one is told, since a deleted post notifies nobody."""
    owner = await identity_of(connection, ticket.person_id)
    given = "question_id IN (SELECT question_id FROM answers WHERE ruling_id = %s)"
    posted = "id IN (SELECT inbox_id FROM outbox JOIN posts ON outbox_id = outbox.id WHERE ruling_id = %s)"
    for message in await inbox.find(connection, f"({given} OR {posted}) AND NOT is_erased", ruling_id, ruling_id):
        key = f"undone {ruling_id}"
        if owner and not message.is_direct:
            notice = Outgoing.to(owner, PostKind.NOTICE, key, inbox_id=message.id, notice=TAKEN_BACK)
        else:
            notice = Outgoing.under(message, PostKind.NOTICE, key, notice=TAKEN_BACK)
        await outbox.put(connection, notice)
    await connection.execute("UPDATE answers SET is_overruled = true WHERE ruling_id = %s", [ruling_id])
    await outbox.refresh(
        connection,
        f"""inbox_id IN (SELECT inbox_id FROM outbox WHERE ruling_id = %s UNION SELECT id FROM inbox WHERE {given})
            AND ruling_id IS DISTINCT FROM %s""",
        *[ruling_id] * 3,
    )
    await outbox.withdraw(connection, "ruling_id = %s", ruling_id)


def _heading(kind: RulingKind, had_an_answer: bool) -> str:
    if kind is RulingKind.RETRACTED:
        return "Staff have retracted the earlier answer. Please don't rely on it."
    if kind is RulingKind.APPROVED:
        return "Approved by staff"
    return "Correction from staff" if had_an_answer else "Answer from staff"
