"""plugins, and run."""

import re
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deskmate.cli.common import (
    DEFAULT_USER,
    Course,
    Json,
    User,
    existing_course,
    print_json,
    print_table,
    run,
    scope_id,
)
from deskmate.errors import DeskmateError

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()
plugins = typer.Typer()
commands.add_typer(plugins, name="plugins")


@plugins.callback(invoke_without_command=True)
def list_plugins(context: typer.Context, course: Course = None, as_json: Json = False) -> None:
    """List installed plugins, what they add, and what has gone wrong with any."""
    from deskmate.plugins.switches import described

    if context.invoked_subcommand:
        return

    async def listed(app: "App") -> list[dict[str, Any]]:
        chosen = await scope_id(app, course)
        async with app.pool.connection() as connection:
            return await described(connection, app.settings, chosen)

    found = run(listed)
    if as_json:
        print_json(found)
        return
    kinds = ("reads", "indexes", "commands", "tools", "jobs", "adapters")
    adds = ["; ".join(f"{kind} {' '.join(row[kind])}" for kind in kinds if row[kind]) for row in found]
    states = ["broken" if row["error"] else {True: "on", False: "off", None: "always on"}[row["on"]] for row in found]
    print_table(
        ["plugin", "state", "adds"], [[row["name"], *rest] for row, *rest in zip(found, states, adds, strict=True)]
    )
    for row in (row for row in found if row["error"] or row["last_fault"]):
        print(f"\n{row['name']}: {row['error'] or row['last_fault']}")


def _switch(name: str, course: str | None, *, is_on: bool) -> None:
    from deskmate.plugins.switches import switch

    async def switched(app: "App") -> None:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            await switch(connection, chosen, name, is_on=is_on)

    run(switched)
    print(f"{name} is {'on' if is_on else 'off'}.")


@plugins.command()
def on(name: str, course: Course = None) -> None:
    """Switch a plugin on for a course."""
    _switch(name, course, is_on=True)


@plugins.command()
def off(name: str, course: Course = None) -> None:
    """Switch a plugin off for a course. What it has stored stays."""
    _switch(name, course, is_on=False)


@plugins.command("set")
def set_one(name: str, setting: str, value: str, course: Course = None) -> None:
    """Change one of a plugin's settings for a course."""
    from deskmate.plugins.switches import change_setting

    async def changed(app: "App") -> None:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            await change_setting(connection, app.settings, chosen, name, setting, value)

    run(changed)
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
def run_command(
    name: str,
    words: Annotated[list[str] | None, typer.Argument()] = None,
    course: Course = None,
    user: User = DEFAULT_USER,
    job: Annotated[bool, typer.Option("--job", help="Run the job of that name now.")] = False,
    as_json: Json = False,
) -> None:
    """Run a plugin's command, as staff."""
    from deskmate.cli import terminal
    from deskmate.messages import Identity
    from deskmate.plugins.jobs import run_job

    async def ran(app: "App") -> str:
        chosen = await existing_course(app, course)
        if job:
            await run_job(app.plugins, chosen, name)
            return "Done."
        return await terminal.command(
            app.plugins, app.pool, chosen, Identity(terminal.PLATFORM, user), name, " ".join(words or ())
        )

    reply = run(ran)
    if as_json:
        print_json({"reply": reply})
    else:
        print(reply)
