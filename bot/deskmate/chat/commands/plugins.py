"""The command plugins, and the help for the commands that plugins add."""

from deskmate.chat.commands.invocation import Invocation, listed
from deskmate.courses.rules import Rules
from deskmate.errors import DeskmateError
from deskmate.plugins import switches
from deskmate.services.plugins import change_plugin

_USAGE = "/deskmate plugins on NAME, off NAME, or set NAME SETTING VALUE"


async def plugins(call: Invocation, course_id: int, rules: Rules) -> str:
    match call.words.split(maxsplit=3):
        case [verb, name] if verb.lower() in ("on", "off"):
            await change_plugin(call.app, call.actor, course_id, name.lower(), is_on=verb.lower() == "on")
        case [verb, name, key, value] if verb.lower() == "set":
            await change_plugin(call.app, call.actor, course_id, name.lower(), settings={key: value})
        case [_, *_]:
            raise DeskmateError(f"Write {_USAGE}.")
    found = await call.app.pool.run(switches.described, call.app.settings, course_id)
    lines = [f"Plugins of {rules.name}. Change one with {_USAGE}."]
    for row in (row for row in found if row["on"] is not None):
        state = "broken" if row["error"] else "on" if row["on"] else "off"
        lines.append(
            ", ".join([f"{row['name']}: {state}", *(f"{key} {value}" for key, value in row["settings"].items())])
        )
    return listed(lines)


async def help_lines(call: Invocation, *, is_staff: bool) -> list[str]:
    offers = await call.app.plugins.offers(await call.course_id(), "commands")
    return [f"/deskmate {command.name}: {command.help}" for _, command in offers if is_staff or not command.for_staff]
