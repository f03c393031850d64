"""The commands plugins and run."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

from deskmate.cli.common import (
    DEFAULT_USER,
    Commands,
    Course,
    Json,
    User,
    open_app,
    open_course,
    run,
    single_course_or_all,
)
from deskmate.cli.output import print_json, print_result, table_of
from deskmate.errors import DeskmateError

commands = Commands()
plugins = Commands()
commands.add_typer(plugins, name="plugins")


@plugins.callback(invoke_without_command=True)
def list_plugins(context: typer.Context, course: Course = None, as_json: Json = False) -> None:
    """List installed plugins, what they add, and what has gone wrong with any."""
    from deskmate.plugins.switches import described

    if context.invoked_subcommand:
        return

    async def describe() -> list[dict[str, Any]]:
        async with open_app() as (app, _), app.pool.connection() as connection:
            return await described(connection, app.settings, await single_course_or_all(app, course))

    found = run(describe())
    if as_json:
        print_json(found)
        return
    kinds = ("reads", "indexes", "commands", "tools", "jobs", "pages", "adapters")
    states, rows = {True: "on", False: "off", None: "always on"}, []
    for row in found:
        adds = "; ".join(f"{kind} {' '.join(row[kind])}" for kind in kinds if row[kind])
        rows.append([row["name"], "broken" if row["error"] else states[row["on"]], adds])
    print(table_of(["plugin", "state", "adds"], rows))
    for row in (row for row in found if row["error"] or row["last_fault"]):
        print(f"\n{row['name']}: {row['error'] or row['last_fault']}")


async def _change(course: str | None, name: str, **changes: Any) -> None:
    from deskmate.services.plugins import change_plugin

    async with open_course(course) as (app, operator, course_id):
        await change_plugin(app, operator, course_id, name, **changes)


@plugins.command()
async def on(name: str, course: Course = None) -> None:
    """Switch a plugin on for a course."""
    await _change(course, name, is_on=True)
    print(f"{name} is on.")


@plugins.command()
async def off(name: str, course: Course = None) -> None:
    """Switch a plugin off for a course. What it has stored stays."""
    await _change(course, name, is_on=False)
    print(f"{name} is off.")


@plugins.command("set")
async def set_one(name: str, setting: str, value: str, course: Course = None) -> None:
    """Change one of a plugin's settings for a course."""
    await _change(course, name, settings={setting: value})
    print(f"{setting} is {value}.")


@plugins.command()
def new(name: str) -> None:
    """Write a working plugin with its test, in a new folder."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", module := name.lower().replace("-", "_")):
        raise DeskmateError("A plugin's name has up to 40 letters, digits and dashes, and starts with a letter.")
    if (folder := Path(f"deskmate-{module.replace('_', '-')}")).exists():
        raise DeskmateError(f"{folder} exists already. Choose another name, or move it.")
    folder.mkdir()
    for source, target in {
        "pyproject": "pyproject.toml",
        "plugin": f"deskmate_{module}.py",
        "test": f"test_{module}.py",
    }.items():
        text = files("deskmate.example").joinpath(f"{source}.template").read_text("utf-8")
        (folder / target).write_text(text.replace("NAME", module), "utf-8")
    print(
        f"Wrote {folder}. Next:\n  pip install pytest --editable ./{folder}\n  pytest {folder}\n"
        f"  deskmate plugins on {module}"
    )


@commands.command("run", context_settings={"ignore_unknown_options": True})
async def run_command(
    name: str,
    words: Annotated[list[str] | None, typer.Argument()] = None,
    course: Course = None,
    user: User = DEFAULT_USER,
    job: Annotated[bool, typer.Option("--job", help="Run the job of that name now.")] = False,
    as_json: Json = False,
) -> None:
    """Run a plugin's command, as staff."""
    from deskmate.cli import terminal
    from deskmate.plugins.jobs import run_job

    async with open_course(course) as (app, _, course_id):
        if job:
            await run_job(app.plugins, course_id, name)
            reply: str | None = "Done."
        else:
            reply = await terminal.plugin_command(app, course_id, user, name, " ".join(words or ()))
    if reply is None:
        raise DeskmateError(f"No plugin that is on has a command named {name}. `deskmate plugins` lists them.")
    print_result(as_json, {"reply": reply}, reply)
