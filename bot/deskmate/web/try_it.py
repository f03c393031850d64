"""The Try it page, on which staff ask as a student and see how the answer came about."""

from fastapi import APIRouter, Response

from deskmate.answering.confidence import ANSWERED_FROM, UNSURE_FROM
from deskmate.messages import quotes_among
from deskmate.services.previews import try_question
from deskmate.web.pages import AtCourse

router = APIRouter(prefix="/c/{course_id}")


@router.get("/try")
async def form(visit: AtCourse) -> Response:
    return visit.page("try")


@router.post("/try")
async def ask(visit: AtCourse) -> Response:
    trial = await try_question(visit.app, visit.actor, visit.course_id, visit.field("question"))
    quotes = quotes_among(trial.decision.sources)
    return visit.page("trial", trial=trial, quotes=quotes, answered_from=ANSWERED_FROM, unsure_from=UNSURE_FROM)
