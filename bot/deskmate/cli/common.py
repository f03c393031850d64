"""What the commands share."""

import json
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from deskmate.errors import DeskmateError, first_line

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.courses.rules import Rules

Result = TypeVar("Result")
Course = Annotated[str | None, typer.Option("--course", help="The course. Not needed if there is only one.")]
AnyCourse = Annotated[str | None, typer.Option("--course", help="Only this course.")]
User = Annotated[str, typer.Option("--user", help="A name for the person who asks or rates.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
DEFAULT_USER = "local"


def run(command: Callable[["App"], Awaitable[Result]]) -> Result:
    """Runs a command with the database open, and closes all in good order on Ctrl-C or SIGTERM."""
    import asyncio
    import signal

    import psycopg

    from deskmate.app import open_app
    from deskmate.settings import load_settings

    async def opened() -> Result:
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with open_app(load_settings()) as app:
            return await command(app)

    try:
        return asyncio.run(opened())
    except asyncio.CancelledError:
        raise typer.Exit(128 + signal.SIGTERM) from None
    except psycopg.OperationalError as error:
        raise DeskmateError(
            f"The database failed: {first_line(error)}. Check it, and run the command again."
        ) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DeskmateError(f"{first_line(error)}. Check that path, DESKMATE_HOME and DESKMATE_CACHE.") from error


async def course_id(app: "App", name: str | None) -> int | None:
    from deskmate.courses.catalog import named_or_only_course

    async with app.pool.connection() as connection:
        return await named_or_only_course(connection, name)


async def scope_id(app: "App", name: str | None) -> int | None:
    """The named course, or the only one, or else None for all."""
    from deskmate.courses.catalog import find_course, real_courses

    async with app.pool.connection() as connection:
        if name is not None:
            return await find_course(connection, name)
        courses = await real_courses(connection)
    return next(iter(courses.values())) if len(courses) == 1 else None


async def existing_course(app: "App", name: str | None) -> int:
    if chosen := await course_id(app, name):
        return chosen
    raise DeskmateError("There is no course yet. Create one with `deskmate add FILE --course NAME`.")


async def rules_named(app: "App", course: str | None) -> "Rules":
    """Of the named course or the only one. A course that does not exist yet has the defaults."""
    from deskmate.courses.catalog import course_id_of
    from deskmate.courses.rules import rules_of

    async with app.pool.connection() as connection:
        chosen = await course_id(app, None) if course is None else await course_id_of(connection, course)
        return await rules_of(connection, chosen)


def local_time(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M %Z}"


def print_json(value: object) -> None:
    print(json.dumps(value, default=lambda when: when.isoformat()), flush=True)


def print_table(heads: list[str], rows: list[list[object]]) -> None:
    cells = [heads, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
