"""The Review page, on which staff settle the tickets in their queue and check a sample of confident answers."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from deskmate.courses.people import identity_of
from deskmate.db.pool import Connection
from deskmate.delivery.cards import FORM_CHARACTERS, caption, notes_on
from deskmate.errors import DeskmateError
from deskmate.messages import Rating
from deskmate.services import spot_checks
from deskmate.services.tickets import AlreadySettled, LockedTicket, find_ticket, reuse_note
from deskmate.services.waiting_list import waiting_list
from deskmate.tickets import queue
from deskmate.tickets.outside import way_in_of
from deskmate.tickets.questions import proposal_for, questions_in
from deskmate.tickets.queue import Ticket
from deskmate.tickets.rulings import RULED, ruling_on
from deskmate.web.pages import AtCourse, Visit, missing

router = APIRouter(prefix="/c/{course_id}")
_LISTED = 50
_SETTLED_LISTED = 20
_QUESTIONS_READ = 10
_REUSE = {"yes": True, "no": False}


@router.get("/review")
async def review_page(
    visit: AtCourse, ticket: int | None = None, done: int | None = None, skip: Annotated[int, Query(ge=0, le=10**6)] = 0
) -> Response:
    """Shows `ticket`, or else the first in the queue. `done` is the ticket just settled, which can be undone."""
    if ticket and not done:  # After a decision, the next ticket may have been withdrawn in the meantime.
        async with visit.app.pool.connection() as connection:
            await visible_ticket(visit, connection, ticket)
    return await _page(visit, ticket, skip, done=done)


async def _page(visit: Visit, ticket_id: int | None, skip: int = 0, **values: Any) -> Response:
    async with visit.app.pool.connection() as connection:
        waiting = await waiting_list(connection, visit.app, visit.actor, visit.course_id)
        ticket_id = ticket_id or await waiting.next_for(connection, visit.login.session.person_id)
        # The list shows the part of the queue that holds the ticket, so it moves on with whoever works through it.
        start = waiting.ids.index(ticket_id) // _LISTED * _LISTED if ticket_id and ticket_id in waiting.ids else 0
        entries = await waiting.entries(connection, range(start, start + _LISTED))
        places = range(skip, skip + _SETTLED_LISTED)
        latest = await queue.settled_tickets(connection, visit.course_id, places, personal_too=visit.is_instructor)
        settled = [await _summary(visit, connection, ticket, 1) for ticket in latest]
        if ticket_id and (shown := await find_ticket(connection, visit.actor, visit.course_id, ticket_id)):
            values |= await _details(visit, connection, shown)
    roles = "ruler", "settler", "claimant", "sender"
    people = {summary[role] for summary in (*settled, values) for role in roles if role in summary}
    names = {person: await visit.app.name_of(person) for person in people}
    values |= {"waiting": waiting, "entries": entries, "start": start, "settled": settled, "places": places}
    return visit.page("review", names=names, ruled=RULED, most=FORM_CHARACTERS, caption=caption, **values)


async def _details(visit: Visit, connection: Connection, ticket: Ticket) -> dict[str, Any]:
    summary = await _summary(visit, connection, ticket, _QUESTIONS_READ)
    questions = summary["questions"]
    return summary | {
        "referrals": await queue.referrals_in(connection, ticket.id),
        "proposal": proposal_for(summary["ruling"], questions),
        "unsent": await queue.unsent_answer(connection, ticket.id, visit.login.session.person_id),
        "claimant": await identity_of(connection, ticket.claimed_by),
        "sender": await identity_of(connection, ticket.person_id),
        "way_in": await way_in_of(connection, questions[0].question.id) if questions else None,
        "notes": notes_on(questions[0].answer, visit.rules) if questions else [],
    }


async def _summary(visit: Visit, connection: Connection, ticket: Ticket, most_questions: int) -> dict[str, Any]:
    ruling = await ruling_on(connection, ticket.id)
    return {
        "ticket": ticket,
        "questions": await questions_in(connection, ticket, most_questions),
        "ruling": ruling,
        "was_closed": not ruling or ruling.ruled_at != ticket.settled_at,
        "ruler": await identity_of(connection, ruling.person_id if ruling else None),
        "settler": await identity_of(connection, ticket.settled_by),
        "may_undo": ticket.undo and ticket.settled_by == visit.login.session.person_id,
    }


async def visible_ticket(visit: Visit, connection: Connection, ticket_id: int) -> Ticket:
    if ticket := await find_ticket(connection, visit.actor, visit.course_id, ticket_id):
        return ticket
    raise missing()


async def _lock(visit: Visit, connection: Connection, ticket_id: int) -> LockedTicket:
    await visible_ticket(visit, connection, ticket_id)
    return await LockedTicket.lock(connection, visit.app, visit.actor, ticket_id)


@router.get("/review/sample")
async def sample_page(visit: AtCourse) -> Response:
    return await _sample_page(visit)


async def _sample_page(visit: Visit, fault: str = "") -> Response:
    sample = await spot_checks.sample_to_check(visit.app, visit.actor, visit.course_id)
    response = visit.page("spot_checks", sample=sample, caption=caption, fault=fault)
    response.status_code = 400 if fault else 200
    return response


@router.post("/review/sample/{question_id}")
async def judge(visit: AtCourse, question_id: int) -> Response:
    try:
        if (rating := visit.field("rating")) not in list(Rating):
            raise DeskmateError("Say whether the answer is right or wrong, with one of its buttons.")
        number = await spot_checks.judge_answer(visit.app, visit.actor, visit.course_id, question_id, Rating(rating))
    except DeskmateError as error:
        return await _sample_page(visit, str(error))
    if number:
        return visit.back_to(
            f"review?ticket={number}", f"It is now no. {number}. Write the right answer, or retract it."
        )
    return visit.back_to("review/sample", "Noted as right.")


@router.post("/review/{ticket_id}")
async def settle(visit: AtCourse, ticket_id: int) -> Response:
    """If the action is refused, the page is shown again with the reason and with the text that was typed."""
    try:
        async with visit.app.pool.connection() as connection:
            if visit.field("text") and not await queue.load_ticket(connection, ticket_id):
                raise DeskmateError("That question has been withdrawn or edited, so nothing was sent.")
            return visit.back_to(*await _act(visit, await _lock(visit, connection, ticket_id)))
    except DeskmateError as error:
        is_conflict = isinstance(error, AlreadySettled)
        response = await _page(visit, ticket_id, refusal=str(error), typed=visit.field("text"), is_conflict=is_conflict)
        response.status_code = 409 if is_conflict else 400
        return response


async def _act(visit: Visit, locked: LockedTicket) -> tuple[str, str]:
    """Does what the pressed button says. Returns the page to go to, and what to say there."""
    action, text, reuse = visit.field("action"), visit.field("text"), _REUSE.get(visit.field("reuse"))
    seen, number = int(visit.field("seen")) if visit.field("seen").isdecimal() else 0, locked.ticket.id
    waiting = await waiting_list(locked.connection, visit.app, visit.actor, visit.course_id)
    # Settling a ticket leads to the one after it. A button in the list of settled ones leaves staff where they were.
    onward = visit.field("stay") or await waiting.next_for(locked.connection, locked.person_id, after=number)
    then = f"&ticket={onward}" if str(onward).isdecimal() else ""
    match action:
        case "claim":
            await locked.claim()
            return f"review?ticket={number}", f"No. {number} is yours. The other staff can see that."
        case "release":
            await locked.release()
            return f"review?ticket={number}", f"No. {number} is free for anybody."
        case "approve" | "close" if text:
            raise DeskmateError(f"You have typed an answer, so nothing was done. Send it, or delete it to {action}.")
        case "approve" | "answer":
            settled = await (locked.approve(seen, reuse) if action == "approve" else locked.answer(text, seen, reuse))
            flash = f"No. {number} is settled. {reuse_note(settled, number)}"
            return f"review?done={settled.id}{then}", flash
        case "retract":
            await locked.retract(text, seen)
            return f"review?done={number}{then}", f"No. {number} is retracted, and the askers are told."
        case "close":
            await locked.close(seen)
            return f"review?done={number}{then}", f"No. {number} is closed."
        case "undo":
            await locked.undo(seen)
            return f"review?ticket={number}", f"No. {number} is as it was before. Whoever got your reply is told."
        case "reuse" | "no_reuse":
            await locked.set_reuse(action == "reuse", seen)
            state = "now" if action == "reuse" else "no longer"
            return f"review?done={number}{then}", f"The answer to no. {number} is {state} reused."
    raise DeskmateError("That is not something that can be done with a ticket. Use one of the buttons.")


@router.post("/review/{ticket_id}/reuse")
async def preview_reuse(visit: AtCourse, ticket_id: int) -> Response:
    """Says, while staff type, whether their answer would be reused if they left that choice to the bot."""
    async with visit.app.pool.connection() as connection:
        locked, text = await _lock(visit, connection, ticket_id), visit.field("text")[:FORM_CHARACTERS]
        await connection.commit()  # Nothing changes, so the queue need not stay locked.
        if not text:
            return PlainTextResponse("")
        is_reused = await locked.would_reuse(text)
    return PlainTextResponse("As written, it will be reused." if is_reused else "As written, it will not be reused.")
