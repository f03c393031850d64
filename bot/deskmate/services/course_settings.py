"""Changes a course's prompt, policies and clock."""

from collections.abc import Mapping

from deskmate.courses.rules import SETTINGS, Rules, change_rule, rules_of
from deskmate.db.pool import Pool
from deskmate.documents.library import Library
from deskmate.documents.zone_change import read_calendars_again
from deskmate.services.actor import Actor
from deskmate.services.edits import edited, lock_settings


def as_text(rules: Rules) -> dict[str, str]:
    """Each setting as a form shows it."""
    return {name: str(getattr(rules, name)) for name in SETTINGS}


async def change_settings(
    pool: Pool,
    library: Library,
    actor: Actor,
    course_id: int,
    wanted: Mapping[str, str],
    seen: Mapping[str, str] | None = None,
) -> Rules:
    """`seen` holds the values that the actor was shown, if they edited a form. Returns the settings as they now are."""
    async with pool.connection() as connection:
        await actor.require_staff(connection, course_id)
        await lock_settings(connection, course_id)
        before = await rules_of(connection, course_id)
        for name, value in edited(wanted, seen or {}, as_text(before)).items():
            await change_rule(connection, course_id, name, value)
            await actor.log(connection, course_id, f"set {name.lower().replace('_', '-')}")
        rules = await rules_of(connection, course_id)
    if rules.time_zone != before.time_zone:
        await read_calendars_again(pool, library, course_id)
    return rules
