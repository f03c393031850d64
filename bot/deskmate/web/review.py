"""The staff's queue: approving, correcting and ranking answers."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from deskmate.answering.dry_run import DryRun
from deskmate.courses.people import identity_of
from deskmate.db.pool import Connection
from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.errors import DeskmateError
from deskmate.learning.ranking import MOST_CANDIDATES, candidates_for, lessons_from, order_in
from deskmate.messages import Rating
from deskmate.services.queue_order import queue_for
from deskmate.services.tickets import AlreadySettled, LockedTicket, reuse_note
from deskmate.tickets import queue
from deskmate.tickets.lesson_files import PLATFORMS
from deskmate.tickets.lessons import Lesson, lesson_text, store_lessons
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
    """Shows `ticket`, or else the first that waits. `done` has just been settled, and is offered for undoing."""
    if ticket:
        async with visit.app.pool.connection() as connection:
            await _ticket(visit, connection, ticket)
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
            values["proposal"] = proposal_for(values["ruling"], values["cases"])
            values["unsent"] = await queue.unsent_answer(connection, shown.id, visit.login.session.person_id)
    people = {summary[role] for summary in (*settled, values) for role in ("ruler", "settler") if role in summary}
    names = {person: await visit.app.name_of(person) for person in people}
    lists = {"waiting": waiting[:_LISTED], "count": len(waiting), "order": order, "settled": settled}
    return visit.page("review", **lists, places=places, names=names, ruled=RULED, most=FORM_CHARACTERS, **values)


async def _summary(visit: Visit, connection: Connection, ticket: Ticket, most_cases: int) -> dict[str, Any]:
    ruling = await ruling_on(connection, ticket.id)
    return {
        "ticket": ticket,
        "cases": await questions_in(connection, ticket, most_cases),
        "ruling": ruling,
        "was_closed": not ruling or ruling.ruled_at != ticket.settled_at,
        "ruler": await identity_of(connection, ruling.person_id if ruling else None),
        "settler": await identity_of(connection, ticket.settled_by),
        "may_undo": ticket.undo and ticket.settled_by == visit.login.session.person_id,
    }


async def _ticket(visit: Visit, connection: Connection, ticket_id: int) -> Ticket:
    ticket = await queue.load_ticket(connection, ticket_id)
    if not ticket or ticket.course_id != visit.course_id or (ticket.is_personal and not visit.is_instructor):
        raise missing()
    return ticket


async def _take(visit: Visit, connection: Connection, ticket_id: int) -> LockedTicket:
    await _ticket(visit, connection, ticket_id)
    return await LockedTicket.lock(connection, visit.app.outbox, visit.app.encoders, visit.actor, ticket_id)


@router.post("/review/{ticket_id}")
async def settle(visit: AtCourse, ticket_id: int) -> Response:
    """If it is refused, the page comes back with the reason and with what was typed."""
    try:
        async with visit.app.pool.connection() as connection:
            if visit.field("text") and not await queue.load_ticket(connection, ticket_id):
                raise DeskmateError("That question has been withdrawn or edited, so nothing was sent.")
            return visit.back_to(*await _act(visit, await _take(visit, connection, ticket_id)))
    except DeskmateError as error:
        is_overtaken = isinstance(error, AlreadySettled)
        response = await _page(visit, ticket_id, refusal=str(error), typed=visit.field("text"), overtaken=is_overtaken)
        response.status_code = 409 if is_overtaken else 400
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
            told = f"No. {number} is settled, and the askers are told. {reuse_note(settled, number)}"
            return f"review?done={settled.id}", told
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
async def foresee_reuse(visit: AtCourse, ticket_id: int) -> Response:
    """Says, while staff type, whether their answer would be reused if they left that choice to the bot."""
    async with visit.app.pool.connection() as connection:
        locked, text = await _take(visit, connection, ticket_id), visit.field("text")[:FORM_CHARACTERS]
        await connection.commit()  # Nothing changes, so the queue need not stay locked.
        if not text:
            return PlainTextResponse("")
        is_reused = await locked.would_reuse(text)
    return PlainTextResponse("As written, it will be reused." if is_reused else "As written, it will not be reused.")


async def _blank_lesson(visit: Visit, connection: Connection) -> Lesson:
    """On a ticket's question, which stays its platform's and its asker's, or else on staff's own."""
    if not visit.field("ticket").isdecimal():
        return Lesson(visit.course_id, lesson_text(visit.field("question"), "question"), [])
    ticket = await _ticket(visit, connection, int(visit.field("ticket")))
    if ticket.is_personal or not (cases := await questions_in(connection, ticket, 1)):
        raise DeskmateError("Nothing is learnt from a personal or erased question. Write one of your own.")
    asked = cases[0].question
    return Lesson(
        visit.course_id, asked.text, [], origins=[p for p in PLATFORMS if p == asked.platform], question_id=asked.id
    )


@router.post("/drafts")
async def drafts(visit: AtCourse) -> Response:
    async with visit.app.pool.connection() as connection:
        lesson, tuning = (
            await _blank_lesson(visit, connection),
            await visit.app.registry.tuning(connection, visit.course_id),
        )
    count = min(max(int(visit.field("count")), 2), MOST_CANDIDATES) if visit.field("count").isdecimal() else 4
    candidates = await candidates_for(DryRun(visit.app.conversation), visit.course_id, lesson.question, tuning, count)
    return visit.page("drafts", candidates=candidates, lesson=lesson, ticket_id=visit.field("ticket"))


@router.post("/rankings")
async def rank(visit: AtCourse) -> Response:
    answers, passages = (
        [text for n in range(MOST_CANDIDATES) if (text := visit.field(f"{name}{n}"))] for name in ("answer", "passage")
    )
    async with visit.app.pool.connection() as connection:
        blank = replace(await _blank_lesson(visit, connection), answers=answers, passages=passages)
        await store_lessons(connection, lessons_from(blank, order_in(visit.field("order"), len(answers))))
        await visit.log(connection, "ranked drafts")
    return visit.back_to(
        f"review?ticket={int(visit.field('ticket'))}" if blank.question_id else "review", "The ranking is saved."
    )


@router.post("/lessons")
async def teach(visit: AtCourse) -> Response:
    question, answer = (lesson_text(visit.field(name), name) for name in ("question", "answer"))
    async with visit.app.pool.connection() as connection:
        await store_lessons(connection, [Lesson(visit.course_id, question, [answer], Rating.UP)])
        await visit.log(connection, "wrote a question and its answer")
    return visit.back_to("review", "Saved, for the next training.")
