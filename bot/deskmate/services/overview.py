"""What waits for a course's staff."""

from deskmate.app import App
from deskmate.conflicts.records import count_waiting
from deskmate.services import sql
from deskmate.services.actor import Actor


async def waiting_counts(app: App, actor: Actor, course_id: int) -> dict[str, int]:
    """How many things wait, by the page that deals with them. Every page shows these, so keep them quick."""
    async with actor.as_staff(app.pool, course_id) as connection:
        is_instructor = await actor.is_instructor(connection, course_id)
        return {
            "review": await sql.count_open_tickets(connection, course_id=course_id, is_instructor=is_instructor),
            "conflicts": await count_waiting(connection, course_id),
        }
