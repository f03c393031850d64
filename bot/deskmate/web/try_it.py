"""Try it: ask as a student, and see why that answer came."""

from fastapi import APIRouter, Response

from deskmate.answering.confidence import ANSWERED_FROM, UNSURE_FROM
from deskmate.answering.trial import try_out
from deskmate.messages import quotes_among
from deskmate.web.pages import AtCourse

router = APIRouter(prefix="/c/{course_id}")


@router.get("/try")
async def form(visit: AtCourse) -> Response:
    return visit.page("try")


@router.post("/try")
async def ask(visit: AtCourse) -> Response:
    async with visit.app.pool.connection() as connection:
        tuning = await visit.app.registry.tuning(connection, visit.course_id)
    trial = await try_out(visit.app.conversation, visit.course_id, visit.field("question"), tuning)
    quotes = quotes_among(trial.decision.sources)
    return visit.page("trial", trial=trial, quotes=quotes, answered_from=ANSWERED_FROM, unsure_from=UNSURE_FROM)
