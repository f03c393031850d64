"""The Review page's forms for teaching: writing a question with its answer, and ranking the model's drafts."""

from fastapi import APIRouter, Response

from deskmate.learning.ranking import MOST_DRAFTS
from deskmate.services import teaching
from deskmate.tickets.lessons import Lesson
from deskmate.web.pages import AtCourse, Visit
from deskmate.web.review import visible_ticket

router = APIRouter(prefix="/c/{course_id}")


async def _lesson(visit: Visit) -> Lesson:
    """The form names either a ticket or a question of staff's own."""
    if not visit.field("ticket").isdecimal():
        return teaching.lesson_on_question(visit.course_id, visit.field("question"))
    async with visit.app.pool.connection() as connection:
        ticket = await visible_ticket(visit, connection, int(visit.field("ticket")))
    return await teaching.lesson_on_ticket(visit.app, ticket)


@router.post("/drafts")
async def drafts(visit: AtCourse) -> Response:
    lesson = await _lesson(visit)
    count = min(max(int(visit.field("count")), 2), MOST_DRAFTS) if visit.field("count").isdecimal() else 4
    candidates = await teaching.draft_answers(visit.app, visit.actor, lesson, count)
    return visit.page("drafts", candidates=candidates, lesson=lesson, ticket_id=visit.field("ticket"))


@router.post("/rankings")
async def rank(visit: AtCourse) -> Response:
    answers, passages = (
        [text for n in range(MOST_DRAFTS) if (text := visit.field(f"{name}{n}"))] for name in ("answer", "passage")
    )
    lesson = await _lesson(visit)
    await teaching.save_ranking(visit.app, visit.actor, lesson, answers, passages, visit.field("order"))
    path = f"review?ticket={int(visit.field('ticket'))}" if lesson.question_id else "review"
    return visit.back_to(path, "The ranking is saved.")


@router.post("/lessons")
async def teach(visit: AtCourse) -> Response:
    await teaching.teach_answer(visit.app, visit.actor, visit.course_id, visit.field("question"), visit.field("answer"))
    return visit.back_to("review", "Saved, for the next training.")
