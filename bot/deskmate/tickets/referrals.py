"""Referrals: how a question comes before staff, and which ticket it is filed under."""

from collections.abc import Sequence
from contextlib import suppress

from deskmate.answering import records
from deskmate.answering.history import earlier_turns
from deskmate.answering.intent import Intent
from deskmate.answering.records import StoredQuestion
from deskmate.answering.reuse import like_tickets, may_lean_on
from deskmate.answering.same_question import names_its_work
from deskmate.courses.channels import staff_channels
from deskmate.courses.people import person_id_of
from deskmate.courses.rules import rules_of
from deskmate.courses.staff import staff_of
from deskmate.db.pool import Connection, Pool
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Jobs, Queue
from deskmate.delivery.outbox import Outbox
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import Encoders
from deskmate.messages import Identity
from deskmate.tickets import outside, queue, sql
from deskmate.tickets.notifications import update_card
from deskmate.tickets.personal import is_personal
from deskmate.tickets.queue import Cause, Referral
from deskmate.tickets.reusable import is_request

MAX_WAITING_REFERRALS = 30  # Of one person.


async def is_personal_matter(connection: Connection, question: StoredQuestion) -> bool:
    is_distress = await records.load_intent(connection, question) is Intent.DISTRESS
    return is_distress or is_personal(question.text, await records.load_vector(connection, question))


async def refer(
    outbox: Outbox,
    encoders: Encoders,
    connection: Connection,
    message: Received,
    by: Identity,
    cause: Cause,
    comment: str = "",
) -> bool:
    """Sends a question to staff for `by`. Returns whether only instructors see it, or raises if nobody would."""
    question = await records.load_question(connection, message.question_id or 0)
    is_confided = bool(comment) and is_personal(comment, await encoders.embed_question(comment))
    is_private = is_confided or await is_personal_matter(connection, question)
    await _check_reachable(connection, message.course_id, is_private=is_private)
    await queue.lock_queue(connection, message.course_id)
    earlier_tickets = await queue.tickets_on(connection, [question.id])
    await store_referral(connection, question.id, await person_id_of(connection, by), cause, comment, is_confided)
    await tidy_tickets(outbox, connection, earlier_tickets)
    await defer_filing(outbox.jobs, connection, message)
    return is_private


async def refer_unasked(connection: Connection, message: Received, cause: Cause) -> str | None:
    """The bot refers a question itself, unless somebody has already. If that fails, it returns the reason."""
    question = await records.load_question(connection, message.question_id or 0)
    if await queue.referrals_of(connection, question.id):
        return None
    try:
        await _check_reachable(connection, message.course_id, is_private=await is_personal_matter(connection, question))
        await store_referral(connection, question.id, question.person_id, cause)
    except DeskmateError as error:
        return str(error)
    return None


async def refer_from_outside(
    outbox: Outbox, encoders: Encoders, connection: Connection, question: StoredQuestion, person_id: int, cause: Cause
) -> bool:
    """Refers a question that did not come from Slack or Discord, and returns whether it did.

    The ticket is made at once, since a command such as `deskmate ask` has no worker to do that later. No member of
    staff need have signed on, because the operator can always open the console.
    """
    if not (question.course_id and (way_in := await outside.way_in_of(connection, question.id))):
        return False
    if not way_in.is_confidential and await is_personal_matter(connection, question):
        return False
    await queue.lock_queue(connection, question.course_id)
    if not await outside.has_room(connection, question.course_id, person_id):
        return False
    await sql.refer(
        connection, question_id=question.id, person_id=person_id, cause=cause, comment="", is_personal=False
    )
    await file_waiting(outbox, encoders, connection, question.id)
    return True


async def take_back_thumb(
    outbox: Outbox, connection: Connection, course_id: int | None, question_id: int | None, by: Identity
) -> None:
    """Removes the referral that this person's thumbs down made, if staff have not dealt with it yet."""
    await queue.lock_queue(connection, course_id)
    person_id = await person_id_of(connection, by)
    if ticket_id := await sql.delete_thumbs_down(connection, question_id=question_id, person_id=person_id):
        await tidy_tickets(outbox, connection, [ticket_id])


async def store_referral(
    connection: Connection, question_id: int, person_id: int, cause: Cause, comment: str = "", is_personal: bool = False
) -> None:
    key = {"question_id": question_id, "person_id": person_id}
    if (waiting := await sql.other_waiting_referrals(connection, **key)) >= MAX_WAITING_REFERRALS:
        raise DeskmateError(f"{waiting} of your questions are waiting for staff. Send this one when they have replied.")
    await sql.refer(connection, **key, cause=cause, comment=comment, is_personal=is_personal)


async def _check_reachable(connection: Connection, course_id: int | None, *, is_private: bool) -> None:
    rules, staff = await rules_of(connection, course_id), await staff_of(connection, course_id)
    if not any(member.is_instructor or not is_private for member in staff):
        nobody = "This is for the $instructor, whom I don't know" if staff else "No staff have signed on with me yet"
        raise DeskmateError(rules.say(f"{nobody}, so I can't send it on. Please write to them yourself."))


async def defer_filing(jobs: Jobs, connection: Connection, message: Received) -> None:
    for referral in await queue.referrals_of(connection, message.question_id):
        if referral.is_waiting:
            await jobs.defer(connection, Queue.FILE, referral.id, in_turn_with=message.course_id)


async def file_referral(pool: Pool, outbox: Outbox, encoders: Encoders, referral_id: int) -> None:
    """The job that puts a referral in a ticket, and shows the ticket to staff."""
    with suppress(records.Erased):
        async with pool.connection() as connection:
            if not (row := await sql.referral(connection, id=referral_id)):
                return
            await queue.lock_queue(connection, row["course_id"])
            await file_waiting(outbox, encoders, connection, row["question_id"], only=referral_id)


async def file_waiting(
    outbox: Outbox, encoders: Encoders, connection: Connection, question_id: int, only: int | None = None
) -> None:
    """Files the question's waiting referrals, or `only` that one. The caller holds the queue's lock."""
    for referral in await queue.referrals_of(connection, question_id):
        if referral.is_waiting and only in (None, referral.id):
            ticket_id = referral.ticket_id or await _ticket_for(encoders, connection, referral)
            await sql.file_under(connection, referral_id=referral.id, ticket_id=ticket_id)
            await update_card(outbox, connection, ticket_id)


async def _ticket_for(encoders: Encoders, connection: Connection, referral: Referral) -> int:
    """The ticket that the question had before, or else one on the same question, or else a new one."""
    question = await records.load_question(connection, referral.question_id)
    answer = await records.load_answer(connection, question)
    owner = referral.person_id if referral.is_personal else None
    owner = owner or (question.person_id if await is_personal_matter(connection, question) else None)
    if earlier := await sql.earlier_ticket(
        connection, owner=owner, question_id=question.id, ruling_id=answer.ruling_id
    ):
        return int(earlier)
    rules, vector = await rules_of(connection, question.course_id), await records.load_vector(connection, question)
    stands_apart = bool(owner) or await _stands_apart(connection, question)
    # Two students who each ask for an extension need an answer each, even if they use the same words.
    if not (stands_apart or is_request(vector)) and (
        alike := await like_tickets(encoders, connection, question, vector, rules)
    ):
        return alike[0]
    return int(
        await sql.insert_ticket(connection, course_id=question.course_id, owner=owner, stands_apart=stands_apart)
    )


async def _stands_apart(connection: Connection, question: StoredQuestion) -> bool:
    """Whether staff's reply might be unfit for others: it was asked among staff, or depends on its thread."""
    if way_in := await outside.way_in_of(connection, question.id):
        return way_in.earlier_question is not None
    [message] = await inbox.find(connection, question_id=question.id)
    channels = await staff_channels(connection, question.course_id)
    is_among_staff = any(place.channel == message.home_channel for place in channels)
    is_in_thread = not message.is_direct and not message.thread.endswith(message.message)
    return (
        is_among_staff
        or (is_in_thread and not names_its_work(question.text))
        or may_lean_on(question, await earlier_turns(connection, question))
        or bool(await sql.was_answered_from_thread(connection, question_id=question.id))
    )


async def merge_ticket(outbox: Outbox, connection: Connection, ticket_id: int, into: int) -> None:
    """Moves the waiting referrals to another ticket, which opens that one."""
    for referral in await queue.referrals_in(connection, ticket_id):
        if referral.is_waiting:
            await sql.file_under(connection, referral_id=referral.id, ticket_id=into)
    await tidy_tickets(outbox, connection, [ticket_id])


async def tidy_tickets(outbox: Outbox, connection: Connection, ticket_ids: Sequence[int]) -> None:
    """Updates the cards of tickets that may have lost referrals, and closes or deletes those that are left empty."""
    await outbox.refresh(connection, ticket_id=list(ticket_ids))
    for ticket_id in ticket_ids:
        await sql.tidy_ticket(connection, id=ticket_id)
