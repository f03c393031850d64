"""What is left to do before a new course is of use to students."""

from dataclasses import astuple, dataclass

from deskmate.app import App
from deskmate.services import sql
from deskmate.services.actor import Actor


@dataclass(frozen=True)
class FirstSteps:
    has_documents: bool
    was_tried: bool
    has_chat: bool


async def first_steps(app: App, actor: Actor, course_id: int) -> FirstSteps | None:
    """Returns None once every step is done, or staff have put the list away."""
    async with actor.as_staff(app.pool, course_id) as connection:
        row = await sql.first_steps(connection, course_id=course_id)
    steps = FirstSteps(**row) if row else None
    return steps if steps and not all(astuple(steps)) else None


async def hide_first_steps(app: App, actor: Actor, course_id: int) -> None:
    async with actor.as_staff(app.pool, course_id) as connection:
        await sql.hide_first_steps(connection, course_id=course_id)
