"""Lists the trained models, promotes one into service, and rolls a promotion back.

A page passes `seen_latest`, the id of the latest promoted model that it showed, or 0 for none. If that is out of date,
as it is for the second half of a double click, nothing is changed.
"""

from deskmate.app import App
from deskmate.db.pool import Connection
from deskmate.inference.registry import Model
from deskmate.services.actor import Actor
from deskmate.services.edits import Conflict


async def models_of(app: App, actor: Actor, course_id: int) -> tuple[dict[int, Model], set[int]]:
    """The course's own models by id, newest first, and the ids of the models in use."""
    async with actor.as_staff(app.pool, course_id) as connection:
        found = await app.registry.find(connection, course_id=course_id)
        return {model.id: model for model in found}, await app.registry.in_use(connection)


async def promote(app: App, actor: Actor, model: Model, *, force: bool = False, seen_latest: int | None = None) -> None:
    """Only the operator can promote a model that all courses share, or `force` one that has not passed the gate."""
    if force or not model.course_id:
        actor.require_operator("models")
    async with actor.as_staff(app.pool, model.course_id) as connection:
        await _check_latest(app, connection, model.course_id, seen_latest)
        await app.registry.promote(connection, model, force=force)
        await actor.log(connection, model.course_id, f"promoted {model.name}")


async def roll_back(app: App, actor: Actor, course_id: int | None, *, seen_latest: int | None = None) -> Model:
    """Undoes the course's latest promotion, or without a course the latest of all. Returns the model taken out."""
    async with actor.as_staff(app.pool, course_id) as connection:
        await _check_latest(app, connection, course_id, seen_latest)
        model = await app.registry.roll_back(connection, None if course_id is None else [course_id])
        await actor.log(connection, model.course_id, f"rolled back {model.name}")
    return model


async def _check_latest(app: App, connection: Connection, course_id: int | None, seen: int | None) -> None:
    latest = await app.registry.last_promoted(connection, [course_id])
    if seen is not None and seen != (latest.id if latest else 0):
        now = f"The latest promotion is now {latest.name}" if latest else "No promotion stands now"
        raise Conflict(f"The models have changed since this page was opened, so nothing more was done. {now}.")
