"""The staff's queue: approving, correcting and ranking answers."""

from dataclasses import replace

from fastapi import APIRouter, Response

from deskmate.console.visits import AtCourse, Visit, missing
from deskmate.conversation.rehearsal import Rehearsal
from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.desk import referring, settling
from deskmate.desk.queue_order import queue_for
from deskmate.errors import DeskmateError
from deskmate.learning.ranking import MOST_CANDIDATES, candidates_for, lessons_from, order_in
from deskmate.messages import Rating
from deskmate.review import tickets
from deskmate.review.lesson_files import PLATFORMS
from deskmate.review.lessons import Lesson, lesson_text, store_lessons
from deskmate.review.rulings import RulingKind, ruling_on
from deskmate.review.tickets import Ticket
from deskmate.store.database import Connection

router = APIRouter(prefix="/c/{course_id}")
_LISTED = 50


@router.get("/review")
async def queue(visit: AtCourse, ticket: int | None = None) -> Response:
    async with visit.desk.pool.connection() as connection:
        waiting, order = await queue_for(visit.desk, connection, visit.course_id, is_instructor=visit.is_instructor)
        shown = await _ticket(visit, connection, ticket) if ticket else next((row[0] for row in waiting), None)
        details = {}
        if shown:
            cases, ruling = await settling.cases_in(connection, shown, _LISTED), await ruling_on(connection, shown.id)
            referrals = await tickets.referrals_in(connection, shown.id)
            details = {
                "cases": cases,
                "ruling": ruling,
                "referrals": referrals,
                "proposal": settling.proposal_for(ruling, cases),
            }
    return visit.page("review", waiting=waiting[:_LISTED], count=len(waiting), order=order, ticket=shown, **details)


async def _ticket(visit: Visit, connection: Connection, ticket_id: int) -> Ticket:
    ticket = await tickets.load_ticket(connection, ticket_id)
    if not ticket or ticket.course_id != visit.course_id or (ticket.is_personal and not visit.is_instructor):
        raise missing()
    return ticket


@router.post("/review/{ticket_id}")
async def settle(visit: AtCourse, ticket_id: int) -> Response:
    desk, person_id, action, text = (
        visit.desk,
        visit.login.session.person_id,
        visit.field("action"),
        visit.field("text"),
    )
    if len(text) > FORM_CHARACTERS:
        raise DeskmateError(f"An answer has at most {FORM_CHARACTERS:,} characters. Go back, and shorten it.")
    async with desk.pool.connection() as connection:
        await tickets.lock_queue(connection, visit.course_id)
        ticket = await _ticket(visit, connection, ticket_id)
        match action:
            case "approve":
                await settling.approve(desk, connection, ticket, person_id)
            case "answer" if text:
                await settling.overrule(desk, connection, ticket, person_id, RulingKind.WRITTEN, text)
            case "retract":
                await settling.overrule(desk, connection, ticket, person_id, RulingKind.RETRACTED, "")
            case "close":
                await tickets.close(connection, ticket.id)
                await referring.show(desk, connection, ticket.id)
            case _:
                raise DeskmateError("The answer was empty, so nothing was sent. Go back, and write it.")
        await visit.log(connection, f"{action} on no. {ticket.id}")
    return visit.back_to(
        "review", f"No. {ticket.id} is {'closed' if action == 'close' else 'settled, and the askers are told'}."
    )


async def _blank_lesson(visit: Visit, connection: Connection) -> Lesson:
    """On a ticket's question, which stays its platform's and its asker's, or else on staff's own."""
    if not visit.field("ticket").isdecimal():
        return Lesson(visit.course_id, lesson_text(visit.field("question"), "question"), [])
    ticket = await _ticket(visit, connection, int(visit.field("ticket")))
    if ticket.is_personal or not (cases := await settling.cases_in(connection, ticket, 1)):
        raise DeskmateError("Nothing is learnt from a personal or erased question. Write one of your own.")
    asked = cases[0].question
    return Lesson(
        visit.course_id, asked.text, [], origins=[p for p in PLATFORMS if p == asked.platform], question_id=asked.id
    )


@router.post("/drafts")
async def drafts(visit: AtCourse) -> Response:
    async with visit.desk.pool.connection() as connection:
        lesson, tuning = (
            await _blank_lesson(visit, connection),
            await visit.desk.registry.tuning(connection, visit.course_id),
        )
    count = min(max(int(visit.field("count")), 2), MOST_CANDIDATES) if visit.field("count").isdecimal() else 4
    candidates = await candidates_for(
        Rehearsal(visit.desk.conversation), visit.course_id, lesson.question, tuning, count
    )
    return visit.page("drafts", candidates=candidates, lesson=lesson, ticket_id=visit.field("ticket"))


@router.post("/rankings")
async def rank(visit: AtCourse) -> Response:
    answers, passages = (
        [text for n in range(MOST_CANDIDATES) if (text := visit.field(f"{name}{n}"))] for name in ("answer", "passage")
    )
    async with visit.desk.pool.connection() as connection:
        blank = replace(await _blank_lesson(visit, connection), answers=answers, passages=passages)
        await store_lessons(connection, lessons_from(blank, order_in(visit.field("order"), len(answers))))
        await visit.log(connection, "ranked drafts")
    return visit.back_to(
        f"review?ticket={int(visit.field('ticket'))}" if blank.question_id else "review", "The ranking is saved."
    )


@router.post("/lessons")
async def teach(visit: AtCourse) -> Response:
    question, answer = (lesson_text(visit.field(name), name) for name in ("question", "answer"))
    async with visit.desk.pool.connection() as connection:
        await store_lessons(connection, [Lesson(visit.course_id, question, [answer], Rating.UP)])
        await visit.log(connection, "wrote a question and its answer")
    return visit.back_to("review", "Saved, for the next training.")
