"""Switching plugins, and the commands that they add."""

from deskmate.chat.commands.invocation import Call, listed
from deskmate.courses.pauses import present_pause
from deskmate.courses.people import person_id_of
from deskmate.courses.staff import courses_run_by
from deskmate.errors import DeskmateError
from deskmate.plugin import Person
from deskmate.plugins import switches

_USAGE = "/deskmate plugins on NAME, off NAME, or set NAME SETTING VALUE"


async def plugins(call: Call) -> str:
    async with call.app.pool.connection() as connection:
        course_id, rules = await call.staffed_course(connection)
        match call.words.split(maxsplit=3):
            case [verb, name] if verb.lower() in ("on", "off"):
                await switches.switch(connection, course_id, name.lower(), is_on=verb.lower() == "on")
            case [verb, name, key, value] if verb.lower() == "set":
                await switches.change_setting(connection, call.app.settings, course_id, name.lower(), key, value)
            case [_, *_]:
                raise DeskmateError(f"Write {_USAGE}.")
        found = await switches.described(connection, call.app.settings, course_id)
    lines = [f"Plugins of {rules.name}. Change one with {_USAGE}."]
    for row in (row for row in found if row["on"] is not None):
        state = "broken" if row["error"] else "on" if row["on"] else "off"
        lines.append(
            ", ".join([f"{row['name']}: {state}", *(f"{key} {value}" for key, value in row["settings"].items())])
        )
    return listed(lines)


async def help_lines(call: Call, *, is_staff: bool) -> list[str]:
    offers = await call.app.plugins.offers(await call.course_id(), "commands")
    return [f"/deskmate {command.name}: {command.help}" for _, command in offers if is_staff or not command.for_staff]


async def run_plugins_command(call: Call, name: str) -> str | None:
    """None if no plugin of the course has one of that name."""
    course_id = await call.course_id()
    if not (course_id and (found := await call.app.plugins.command(course_id, name))):
        return None
    async with call.app.pool.connection() as connection:
        await person_id_of(connection, call.person)
        if not found[1].for_staff and await present_pause(connection, [course_id]):
            raise DeskmateError("Staff have paused me. Please try again later.")
        asker = Person(call.person.id, course_id in await courses_run_by(connection, call.person))
    return await call.app.plugins.run_command(course_id, found, asker, call.words)
