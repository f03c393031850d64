"""The Models page: training runs with their curves and verdicts, and the buttons to promote and roll back."""

from fastapi import APIRouter, Response

from deskmate.learning.report import curves_of
from deskmate.services import models
from deskmate.web.forms import refusals_on, seen_in
from deskmate.web.pages import AtCourse, Visit, missing

router = APIRouter(prefix="/c/{course_id}")


@router.get("/models")
async def listing(visit: AtCourse, model: int | None = None) -> Response:
    return await _page(visit, model_id=model)


async def _page(visit: Visit, fault: str = "", model_id: int | None = None) -> Response:
    found, in_use = await models.models_of(visit.app, visit.actor, visit.course_id)
    if model_id and model_id not in found:
        raise missing()
    shown = found[model_id] if model_id else next(iter(found.values()), None)
    async with visit.app.pool.connection() as connection:
        latest = await visit.app.registry.last_promoted(connection, [visit.course_id])
        tuning = await visit.app.registry.tuning(connection, visit.course_id)
    values = {"serving": [one for one in vars(tuning).values() if one], "curves": curves_of(shown) if shown else []}
    return visit.page("models", models=found.values(), model=shown, in_use=in_use, latest=latest, fault=fault, **values)


def _seen_latest(visit: Visit) -> int | None:
    seen = seen_in(visit).get("latest", "")
    return int(seen[:18]) if seen.isdecimal() else None


@router.post("/models/{model_id}/promote")
@refusals_on(_page)
async def promote(visit: AtCourse, model_id: int) -> Response:
    found, _ = await models.models_of(visit.app, visit.actor, visit.course_id)
    if not (model := found.get(model_id)):
        raise missing()
    await models.promote(visit.app, visit.actor, model, seen_latest=_seen_latest(visit))
    return visit.back_to(f"models?model={model_id}", f"{model.name.capitalize()} serves from the next question on.")


@router.post("/models/rollback")
@refusals_on(_page)
async def roll_back(visit: AtCourse) -> Response:
    model = await models.roll_back(visit.app, visit.actor, visit.course_id, seen_latest=_seen_latest(visit))
    return visit.back_to("models", f"{model.name.capitalize()} no longer serves.")
