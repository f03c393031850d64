"""Creates and copies courses, and changes a course's prompt, policies and time zone."""

from collections.abc import AsyncIterator, Mapping

from deskmate.app import App
from deskmate.courses.catalog import course_id_of, create_course
from deskmate.courses.rules import SETTINGS, Rules, change_rule, rules_of
from deskmate.documents.library import Added
from deskmate.documents.next_term import copy_course
from deskmate.documents.zone_change import read_calendars_again
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.edits import changed_fields


async def add_course(app: App, actor: Actor, name: str) -> int:
    """Returns the id of the course with this name, and creates it first if there is none."""
    actor.require_operator("add")
    async with app.pool.connection() as connection:
        if not (course_id := await course_id_of(connection, name)):
            course_id = await create_course(connection, name)
            await actor.log(connection, course_id, "made the course")
    return course_id


def copy_for_next_term(app: App, actor: Actor, course_id: int, name: str) -> AsyncIterator[Added]:
    actor.require_operator("copy")
    return copy_course(app.pool, app.library, course_id, name)


def settings_as_text(rules: Rules) -> dict[str, str]:
    return {name: str(getattr(rules, name)) for name in SETTINGS} | {"overdue_hours": f"{rules.overdue_hours:g}"}


async def change_settings(
    app: App, actor: Actor, course_id: int, values: Mapping[str, str], seen: Mapping[str, str] | None = None
) -> Rules:
    """`seen` holds the values that the actor was shown, if they edited a form. Returns the new settings."""
    async with actor.as_staff(app.pool, course_id) as connection:
        await sql.lock_settings(connection, course_id=course_id)
        before = await rules_of(connection, course_id)
        for name, value in changed_fields(values, seen or {}, settings_as_text(before)).items():
            await change_rule(connection, course_id, name, value)
        rules = await rules_of(connection, course_id)
        old, new = settings_as_text(before), settings_as_text(rules)
        for name in (name for name in SETTINGS if old[name] != new[name]):
            await actor.log(connection, course_id, f"set {name.replace('_', '-')}", (old[name], new[name]))
    if rules.time_zone != before.time_zone:
        await read_calendars_again(app.pool, app.library, course_id)
    return rules
