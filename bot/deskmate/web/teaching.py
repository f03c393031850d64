"""The Answers page, and the forms for teaching: writing a question with its answer, and ranking the model's drafts."""

from html import escape
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from deskmate.delivery.cards import FORM_CHARACTERS
from deskmate.errors import DeskmateError
from deskmate.learning.ranking import MOST_DRAFTS
from deskmate.services import staff_answers, teaching
from deskmate.text import printable
from deskmate.tickets.lessons import Lesson
from deskmate.web.pages import AtCourse, Visit
from deskmate.web.review import visible_ticket

router = APIRouter(prefix="/c/{course_id}")
_LISTED = 30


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
    """A refusal is shown below the field. Once the ranking is saved, a note takes the place of the drafts."""
    answers, passages = (
        [text for n in range(MOST_DRAFTS) if (text := visit.field(f"{name}{n}"))] for name in ("answer", "passage")
    )
    try:
        lesson = await _lesson(visit)
        await teaching.save_ranking(visit.app, visit.actor, lesson, answers, passages, visit.field("order"))
    except DeskmateError as error:
        return HTMLResponse(escape(str(error)))
    response = visit.page("ranked")
    response.headers["HX-Retarget"] = "#drafts"
    return response


@router.get("/answers")
async def answers_page(visit: AtCourse, word: str = "") -> Response:
    return await _answers_page(visit, printable(word).strip())


async def _answers_page(visit: Visit, word: str, status: int = 200, **values: Any) -> Response:
    found = await staff_answers.list_answers(visit.app, visit.actor, visit.course_id, word, _LISTED + 1)
    listed = {"answers": found[:_LISTED], "has_more": len(found) > _LISTED}
    response = visit.page("answers", **listed, word=word, most=FORM_CHARACTERS, **{"typed": {}, **values})
    response.status_code = status
    return response


@router.post("/lessons")
async def teach(visit: AtCourse) -> Response:
    """If the answer is refused, the form is shown again with the reason and with what was typed."""
    typed = {name: visit.field(name) for name in ("question", "answer")}
    try:
        saved = await staff_answers.teach_answer(visit.app, visit.actor, visit.course_id, *typed.values())
    except DeskmateError as error:
        return await _answers_page(visit, "", 400, typed=typed, fault=str(error))
    return visit.back_to("answers", f"Saved as no. {saved.number}. {saved.note}")


@router.post("/answers/{number}")
async def change_answer(visit: AtCourse, number: int) -> Response:
    """If the change is refused, the page is shown again with the reason and with what was typed."""
    try:
        return visit.back_to(f"answers?{urlencode({'word': visit.field('word')})}", await _change(visit, number))
    except DeskmateError as error:
        edited = {"number": number, "answer": visit.field("answer")}
        return await _answers_page(visit, visit.field("word"), 400, edited=edited, fault=str(error))


async def _change(visit: Visit, number: int) -> str:
    which = visit.app, visit.actor, visit.course_id, number
    match visit.field("action"):
        case "edit":
            note = (await staff_answers.edit_answer(*which, visit.field("answer"))).note
        case "reuse":
            # The box is sent along, and what staff see in it is what they mean to give to everybody.
            if visit.field("answer"):
                await staff_answers.edit_answer(*which, visit.field("answer"))
            note = (await staff_answers.reuse_answer(*which)).note
        case "remove":
            await staff_answers.remove_answer(*which)
            return f"No. {number} is no longer given."
        case _:
            raise DeskmateError("That is not something that can be done with an answer. Use one of the buttons.")
    return f"No. {number} is saved. {note}"
