"""The Models page: what training needs, its runs with their curves and verdicts, and promotion and rollback."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from fastapi import APIRouter, Response

from deskmate.learning.readiness import Readiness
from deskmate.learning.report import curves_of
from deskmate.services import models, training
from deskmate.services.insights import unpermitted_ratings
from deskmate.web.forms import refusals_on, seen_in
from deskmate.web.pages import AtCourse, Visit, missing

router = APIRouter(prefix="/c/{course_id}")
_REST_FACTOR = 20


@dataclass(frozen=True)
class CountedNeeds:
    """What the stages had when they were last counted. Counting a term's ratings takes seconds, so it is kept."""

    found: Readiness
    notes: list[str]
    """On the ratings that a chat platform's terms keep out of training."""
    at: datetime
    seconds: float

    @property
    def is_due(self) -> bool:
        """A slow count is repeated less often, so that the page takes little of the processor from students."""
        return (datetime.now(UTC) - self.at).total_seconds() > _REST_FACTOR * self.seconds


def _counts(visit: Visit) -> dict[int, CountedNeeds]:
    counts: dict[int, CountedNeeds] = visit.login.request.app.state.counted_needs
    return counts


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
    values = {
        "serving": [one for one in vars(tuning).values() if one],
        "curves": curves_of(shown) if shown else [],
        "run": await training.run_status(visit.app, visit.actor, visit.course_id),
        "counted": _counts(visit).get(visit.course_id),
    }
    return visit.page("models", models=found.values(), model=shown, in_use=in_use, latest=latest, fault=fault, **values)


@router.get("/models/needs")
async def needs(visit: AtCourse) -> Response:
    """The page shows the last count at once, and asks for this to replace it."""
    start = time.monotonic()
    found = await training.readiness_of(visit.app, visit.actor, visit.course_id)
    notes = await visit.app.pool.run(unpermitted_ratings, visit.course_id, visit.app.settings.learning.origins)
    counted = _counts(visit)[visit.course_id] = CountedNeeds(found, notes, datetime.now(UTC), time.monotonic() - start)
    return visit.page("training_needs", counted=counted)


@router.get("/models/run")
async def progress(visit: AtCourse) -> Response:
    """The page asks for this while a run is live, and is told to reload once that has ended."""
    run = await training.run_status(visit.app, visit.actor, visit.course_id)
    return visit.page("training_run", run=run) if run and run.is_live else Response(headers={"HX-Refresh": "true"})


@router.post("/models/train")
@refusals_on(_page)
async def start_training(visit: AtCourse) -> Response:
    await training.start_training(visit.app, visit.actor, visit.course_id)
    return visit.back_to("models", "Training starts. It pauses whenever a student waits for an answer.")


@router.post("/models/stop")
@refusals_on(_page)
async def stop_training(visit: AtCourse) -> Response:
    await training.stop_training(visit.app, visit.actor, visit.course_id)
    return visit.back_to("models", "Training stops. The next run resumes its work.")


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
