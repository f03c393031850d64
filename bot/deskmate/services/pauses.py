"""Pauses a course's bot, for example during an exam, and resumes it."""

from deskmate.app import App
from deskmate.courses.rules import rules_of
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.text.times import span_in


async def pause_course(app: App, actor: Actor, course_id: int, when: str) -> None:
    """`when` is as staff type it, such as "2h" or "until 14:00". If it is empty, the pause has no end."""
    async with actor.as_staff(app.pool, course_id) as connection:
        rules = await rules_of(connection, course_id)
        start, end = span_in(when, rules.zone)
        await sql.insert_pause(connection, course_id=course_id, starts_at=start, ends_at=end)
        until = f" until {rules.clock(end)}" if end else ""
        await actor.log(connection, course_id, f"paused the bot from {rules.clock(start)}{until}")


async def resume_course(app: App, actor: Actor, course_id: int, *, planned_too: bool) -> None:
    async with actor.as_staff(app.pool, course_id) as connection:
        await sql.delete_pauses(connection, course_id=course_id, planned_too=planned_too)
        await actor.log(connection, course_id, "resumed the bot")
