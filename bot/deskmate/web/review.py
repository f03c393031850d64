"""The Review page, on which staff settle the tickets in their queue."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from deskmate.courses.people import identity_of
from deskmate.db.pool import Connection
from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.errors import DeskmateError
from deskmate.services.tickets import AlreadySettled, LockedTicket, find_ticket, queue_for, reuse_note
from deskmate.tickets import queue
from deskmate.tickets.questions import proposal_for, questions_in
from deskmate.tickets.queue import Ticket
from deskmate.tickets.rulings import RULED, ruling_on
from deskmate.web.pages import AtCourse, Visit, missing

router = APIRouter(prefix="/c/{course_id}")
_LISTED = 50
_SETTLED_LISTED = 20
_REUSE = {"yes": True, "no": False}


@router.get("/review")
async def review_page(
    visit: AtCourse, ticket: int | None = None, done: int | None = None, skip: Annotated[int, Query(ge=0, le=10**6)] = 0
) -> Response:
    """Shows `ticket`, or else the first in the queue. `done` is the ticket just settled, which can be undone."""
    if ticket:
        async with visit.app.pool.connection() as connection:
            await visible_ticket(visit, connection, ticket)
    return await _page(visit, ticket, skip, done=done)


async def _page(visit: Visit, ticket_id: int | None, skip: int = 0, **values: Any) -> Response:
    async with visit.app.pool.connection() as connection:
        waiting, order = await queue_for(visit.app, connection, visit.course_id, is_instructor=visit.is_instructor)
        places = range(skip, skip + _SETTLED_LISTED)
        latest = await queue.settled_tickets(connection, visit.course_id, places, personal_too=visit.is_instructor)
        settled = [await _summary(visit, connection, ticket, 1) for ticket in latest]
        shown = await queue.load_ticket(connection, ticket_id) if ticket_id else waiting and waiting[0][0]
        if shown:
            values |= await _summary(visit, connection, shown, _LISTED)
            values["referrals"] = await queue.referrals_in(connection, shown.id)
            values["proposal"] = proposal_for(values["ruling"], values["questions"])
            values["unsent"] = await queue.unsent_answer(connection, shown.id, visit.login.session.person_id)
    people = {summary[role] for summary in (*settled, values) for role in ("ruler", "settler") if role in summary}
    names = {person: await visit.app.name_of(person) for person in people}
    lists = {"waiting": waiting[:_LISTED], "count": len(waiting), "order": order, "settled": settled}
    return visit.page("review", **lists, places=places, names=names, ruled=RULED, most=FORM_CHARACTERS, **values)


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
    match action:
        case "approve" | "close" if text:
            raise DeskmateError(f"You have typed an answer, so nothing was done. Send it, or delete it to {action}.")
        case "approve" | "answer":
            settled = await (locked.approve(seen, reuse) if action == "approve" else locked.answer(text, seen, reuse))
            flash = f"No. {number} is settled, and the askers are told. {reuse_note(settled, number)}"
            return f"review?done={settled.id}", flash
        case "retract":
            await locked.retract(text, seen)
            return f"review?done={number}", f"No. {number} is retracted, and the askers are told."
        case "close":
            await locked.close(seen)
            return f"review?done={number}", f"No. {number} is closed."
        case "undo":
            await locked.undo(seen)
            return f"review?ticket={number}", f"No. {number} is as it was before. Whoever got your reply is told."
        case "reuse" | "no_reuse":
            await locked.set_reuse(action == "reuse", seen)
            state = "now" if action == "reuse" else "no longer"
            return f"review?done={number}", f"The answer to no. {number} is {state} reused."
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
