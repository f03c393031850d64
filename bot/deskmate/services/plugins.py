"""Switches and configures a course's plugins, and runs their commands."""

from collections.abc import Mapping

from deskmate.app import App
from deskmate.courses.pauses import present_pause
from deskmate.courses.people import person_id_of
from deskmate.errors import DeskmateError
from deskmate.plugin import Person
from deskmate.plugins import switches
from deskmate.services import sql
from deskmate.services.actor import Actor
from deskmate.services.edits import changed_fields


async def change_plugin(
    app: App,
    actor: Actor,
    course_id: int,
    name: str,
    *,
    is_on: bool | None = None,
    settings: Mapping[str, str] | None = None,
    seen: Mapping[str, str] | None = None,
) -> None:
    """Switches the plugin, unless `is_on` is None, and changes the given settings.

    A form passes the settings that it showed as `seen`, so that only those that the person edited are written.
    """
    async with actor.as_staff(app.pool, course_id) as connection:
        await sql.lock_settings(connection, course_id=course_id)
        before = {row["name"]: row for row in await switches.described(connection, app.settings, course_id)}.get(name)
        if seen is not None:
            if not before:
                raise DeskmateError("There is no such plugin. Choose one from the list below.")
            settings = changed_fields(settings or {}, seen, before["settings"])
        if is_on is not None:
            await switches.switch(connection, course_id, name, is_on=is_on)
            if before and is_on != before["on"]:
                await actor.log(connection, course_id, f"switched {name}", ("off", "on") if is_on else ("on", "off"))
        if not settings:
            return
        for field, old, new in await switches.change_plugin_settings(
            connection, app.settings, course_id, name, settings
        ):
            action = f"set {field.name.replace('_', '-')} of {name}"
            await actor.log(
                connection,
                course_id,
                action,
                (old and "a secret", new and "a new secret") if field.is_secret else (old, new),
            )


async def run_plugin_command(app: App, actor: Actor, course_id: int | None, name: str, words: str) -> str | None:
    """Returns the reply, or None if no plugin that is on in the course has a command of that name."""
    if not (course_id and (found := await app.plugins.command(course_id, name))):
        return None
    async with app.pool.connection() as connection:
        await person_id_of(connection, actor.person)  # A plugin can only store data for a known person.
        if not (actor.is_operator or found[1].for_staff) and await present_pause(connection, [course_id]):
            raise DeskmateError("Staff have paused me. Please try again later.")
        is_staff = await actor.is_staff(connection, course_id)
    reply = await app.plugins.run_command(course_id, found, Person(actor.person.id, is_staff, actor.is_operator), words)
    if is_staff and words:  # The words are not logged, since they may name a person.
        await app.pool.run(actor.log, course_id, f"/deskmate {name.lower()}")
    return reply
