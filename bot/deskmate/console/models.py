"""Training runs with their curves and verdicts; promoting and rolling back."""

from fastapi import APIRouter, Response

from deskmate.console.visits import AtCourse, Visit, missing
from deskmate.learning.report import curves_of
from deskmate.models.registry import Model
from deskmate.store.database import Connection

router = APIRouter(prefix="/c/{course_id}")


@router.get("/models")
async def listing(visit: AtCourse, model: int | None = None) -> Response:
    registry = visit.desk.registry
    async with visit.desk.pool.connection() as connection:
        found = await registry.find(connection, "course_id = %s", visit.course_id)
        shown = await _model(visit, connection, model) if model else next(iter(found), None)
        tuning, in_use = await registry.tuning(connection, visit.course_id), await registry.in_use(connection)
    serving = [one for one in vars(tuning).values() if one]
    return visit.page(
        "models", models=found, model=shown, curves=curves_of(shown) if shown else [], serving=serving, in_use=in_use
    )


async def _model(visit: Visit, connection: Connection, model_id: int) -> Model:
    for model in await visit.desk.registry.find(connection, "id = %s AND course_id = %s", model_id, visit.course_id):
        return model
    raise missing()


@router.post("/models/{model_id}/promote")
async def promote(visit: AtCourse, model_id: int) -> Response:
    async with visit.desk.pool.connection() as connection:
        await visit.desk.registry.promote(connection, model := await _model(visit, connection, model_id))
        await visit.log(connection, f"promoted {model.name}")
    return visit.back_to(f"models?model={model_id}", f"{model.name.capitalize()} serves from the next question on.")


@router.post("/models/rollback")
async def roll_back(visit: AtCourse) -> Response:
    async with visit.desk.pool.connection() as connection:
        model = await visit.desk.registry.roll_back(connection, [visit.course_id])
        await visit.log(connection, f"rolled back {model.name}")
    return visit.back_to("models", f"{model.name.capitalize()} no longer serves.")
