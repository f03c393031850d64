"""Training runs with their curves and verdicts; promoting and rolling back."""

from fastapi import APIRouter, Response

from deskmate.db.pool import Connection
from deskmate.inference.registry import Model
from deskmate.learning.report import curves_of
from deskmate.services import promotions
from deskmate.web.forms import refusals_on, seen_in
from deskmate.web.pages import AtCourse, Visit, missing

router = APIRouter(prefix="/c/{course_id}")


@router.get("/models")
async def listing(visit: AtCourse, model: int | None = None) -> Response:
    return await _page(visit, model_id=model)


async def _page(visit: Visit, fault: str = "", model_id: int | None = None) -> Response:
    registry = visit.app.registry
    async with visit.app.pool.connection() as connection:
        latest = await registry.last_promoted(connection, [visit.course_id])
        found = await registry.find(connection, course_id=visit.course_id)
        shown = await _model(visit, connection, model_id) if model_id else next(iter(found), None)
        tuning, in_use = await registry.tuning(connection, visit.course_id), await registry.in_use(connection)
    serving, curves = [one for one in vars(tuning).values() if one], curves_of(shown) if shown else []
    return visit.page(
        "models", models=found, model=shown, curves=curves, serving=serving, in_use=in_use, latest=latest, fault=fault
    )


def _seen_latest(visit: Visit) -> int | None:
    seen = seen_in(visit).get("latest", "")
    return int(seen[:18]) if seen.isdecimal() else None


async def _model(visit: Visit, connection: Connection, model_id: int) -> Model:
    for model in await visit.app.registry.find(connection, id=model_id, course_id=visit.course_id):
        return model
    raise missing()


@router.post("/models/{model_id}/promote")
@refusals_on(_page)
async def promote(visit: AtCourse, model_id: int) -> Response:
    async with visit.app.pool.connection() as connection:
        model = await _model(visit, connection, model_id)
        await promotions.promote(visit.app.registry, connection, visit.actor, model, seen_latest=_seen_latest(visit))
    return visit.back_to(f"models?model={model_id}", f"{model.name.capitalize()} serves from the next question on.")


@router.post("/models/rollback")
@refusals_on(_page)
async def roll_back(visit: AtCourse) -> Response:
    async with visit.app.pool.connection() as connection:
        model = await promotions.roll_back(
            visit.app.registry, connection, visit.actor, visit.course_id, seen_latest=_seen_latest(visit)
        )
    return visit.back_to("models", f"{model.name.capitalize()} no longer serves.")
