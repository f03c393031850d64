"""Puts a trained model into service, and takes it out again.

A page passes `seen_latest`, the id of the course's latest promoted model as it showed it, or 0 for none. Nothing
changes if that is out of date, as it is for the second half of a double click.
"""

from deskmate.courses.catalog import real_courses
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Model, Registry
from deskmate.services.actor import Actor
from deskmate.services.edits import Conflict


async def promote(
    registry: Registry,
    connection: Connection,
    actor: Actor,
    model: Model,
    *,
    force: bool = False,
    seen_latest: int | None = None,
) -> None:
    """Only the operator can `force` a model that has not passed the gate."""
    await _require_rights(connection, actor, None if force else model.course_id)
    await _check_latest(registry, connection, model.course_id, seen_latest)
    await registry.promote(connection, model, force=force)
    await _log(connection, actor, model, f"promoted {model.name}")


async def roll_back(
    registry: Registry, connection: Connection, actor: Actor, course_id: int | None, *, seen_latest: int | None = None
) -> Model:
    """Undoes the course's latest promotion, or without a course the latest of all. Returns the model taken out."""
    await _require_rights(connection, actor, course_id)
    await _check_latest(registry, connection, course_id, seen_latest)
    model = await registry.roll_back(connection, None if course_id is None else [course_id])
    await _log(connection, actor, model, f"rolled back {model.name}")
    return model


async def _require_rights(connection: Connection, actor: Actor, course_id: int | None) -> None:
    if course_id:
        await actor.require_staff(connection, course_id)
    elif not actor.is_operator:
        raise DeskmateError("Only the operator can do that, with the command: deskmate models")


async def _check_latest(registry: Registry, connection: Connection, course_id: int | None, seen: int | None) -> None:
    latest = await registry.last_promoted(connection, [course_id])
    if seen is not None and seen != (latest.id if latest else 0):
        now = f"The latest promotion is now {latest.name}" if latest else "No promotion stands now"
        raise Conflict(f"The models have changed since this page was opened, so nothing more was done. {now}.")


async def _log(connection: Connection, actor: Actor, model: Model, action: str) -> None:
    """A model that all courses share goes in the log of each."""
    for course_id in [model.course_id] if model.course_id else (await real_courses(connection)).values():
        await actor.log(connection, course_id, action)
