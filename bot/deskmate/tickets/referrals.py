"""Brings a question before staff: files it with its like, and posts the ticket where the right people see it."""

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
from deskmate.db.pool import Connection, Pool, fetch_all, fetch_value
from deskmate.delivery import inbox
from deskmate.delivery.inbox import Received
from deskmate.delivery.jobs import Jobs, Queue
from deskmate.delivery.outbox import Outbox
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import Encoders
from deskmate.messages import Identity
from deskmate.tickets import queue
from deskmate.tickets.notifications import update_card
from deskmate.tickets.personal import is_personal
from deskmate.tickets.queue import Cause, Referral
from deskmate.tickets.reusable import is_request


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
    """Whether it is for the instructor alone. Raises DeskmateError if nobody would get it."""
    question = await records.load_question(connection, message.question_id or 0)
    confides = bool(comment) and is_personal(comment, await encoders.embed_question(comment))
    is_private = confides or await is_personal_matter(connection, question)
    await _check_reachable(connection, message.course_id, is_private=is_private)
    await queue.lock_queue(connection, message.course_id)
    left = await queue.tickets_on(connection, [question.id])
    await queue.refer(connection, question.id, await person_id_of(connection, by), cause, comment, confides)
    await after_leaving(outbox, connection, left)
    await file_waiting(outbox.jobs, connection, message)
    return is_private


async def refer_unasked(connection: Connection, message: Received, cause: Cause) -> str | None:
    """Once. If it cannot be, gives the reason."""
    question = await records.load_question(connection, message.question_id or 0)
    if await fetch_value(connection, "SELECT 1 FROM referrals WHERE question_id = %s", [question.id]):
        return None
    try:
        await _check_reachable(connection, message.course_id, is_private=await is_personal_matter(connection, question))
        await queue.refer(connection, question.id, question.person_id, cause)
    except DeskmateError as error:
        return str(error)
    return None


async def take_back_thumb(outbox: Outbox, connection: Connection, message: Received, by: Identity) -> None:
    await queue.lock_queue(connection, message.course_id)
    left = await fetch_all(
        connection,
        """DELETE FROM referrals WHERE question_id = %s AND person_id = %s AND cause = 'thumbs_down' AND is_waiting
           RETURNING ticket_id""",
        [message.question_id, await person_id_of(connection, by)],
    )
    await after_leaving(outbox, connection, [row["ticket_id"] for row in left if row["ticket_id"]])


async def _check_reachable(connection: Connection, course_id: int | None, *, is_private: bool) -> None:
    rules, staff = await rules_of(connection, course_id), await staff_of(connection, course_id)
    if not any(member.is_instructor or not is_private for member in staff):
        nobody = "This is for the $instructor, whom I don't know" if staff else "No staff have signed on with me yet"
        raise DeskmateError(rules.say(f"{nobody}, so I can't send it on. Please write to them yourself."))


async def file_waiting(jobs: Jobs, connection: Connection, message: Received) -> None:
    query = "SELECT id FROM referrals WHERE question_id = %s AND is_waiting ORDER BY id"
    for row in await fetch_all(connection, query, [message.question_id]):
        await jobs.defer(connection, Queue.FILE, row["id"], in_turn_with=message.course_id)


async def file(pool: Pool, outbox: Outbox, referral_id: int) -> None:
    with suppress(records.Erased):
        async with pool.connection() as connection:
            query = "SELECT course_id FROM questions WHERE id = (SELECT question_id FROM referrals WHERE id = %s)"
            await queue.lock_queue(connection, await fetch_value(connection, query, [referral_id]))
            referral = await queue.load_referral(connection, referral_id)
            if referral and referral.is_waiting:
                ticket_id = referral.ticket_id or await _ticket_for(connection, referral)
                await queue.file_under(connection, referral.id, ticket_id)
                await update_card(outbox, connection, ticket_id)


async def _ticket_for(connection: Connection, referral: Referral) -> int:
    question = await records.load_question(connection, referral.question_id)
    answer = await records.load_answer(connection, question)
    owner = referral.person_id if referral.is_personal else None
    owner = owner or (question.person_id if await is_personal_matter(connection, question) else None)
    own = await fetch_value(
        connection,
        """SELECT id FROM tickets WHERE person_id IS NOT DISTINCT FROM %s AND id IN (
               SELECT ticket_id FROM referrals WHERE question_id = %s UNION SELECT ticket_id FROM rulings WHERE id = %s)
           ORDER BY id DESC LIMIT 1""",
        [owner, question.id, answer.ruling_id],
    )
    if own:
        return int(own)
    rules, vector = await rules_of(connection, question.course_id), await records.load_vector(connection, question)
    stands_apart = bool(owner) or await _stands_apart(connection, question)
    # Two students who each ask for an extension need an answer each, even if they use the same words.
    if not (stands_apart or is_request(vector)) and (alike := await like_tickets(connection, question, vector, rules)):
        return alike[0]
    return await queue.new_ticket(connection, question.course_id or 0, owner, stands_apart=stands_apart)


async def _stands_apart(connection: Connection, question: StoredQuestion) -> bool:
    """Whether what staff reply may be meant for staff, or hold only in its thread."""
    [message] = await inbox.find(connection, "question_id = %s", question.id)
    channels = await staff_channels(connection, question.course_id)
    is_among_staff = any(place.channel == message.home_channel for place in channels)
    is_in_thread = not message.is_direct and not message.thread.endswith(message.message)
    query = "SELECT cardinality(turn_ids) > 0 FROM answers WHERE question_id = %s"
    return (
        is_among_staff
        or (is_in_thread and not names_its_work(question.text))
        or may_lean_on(question, await earlier_turns(connection, question))
        or bool(await fetch_value(connection, query, [question.id]))
    )


async def after_leaving(outbox: Outbox, connection: Connection, ticket_ids: Sequence[int]) -> None:
    """For tickets that may have lost referrals."""
    for ticket_id in ticket_ids:
        await outbox.refresh(connection, "ticket_id = %s", ticket_id)
        await queue.tidy(connection, ticket_id)
