"""What the commands share: their common options, opening the App, and choosing the course."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from deskmate.errors import DeskmateError, first_line

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.courses.rules import Rules
    from deskmate.services.actor import Actor

Result = TypeVar("Result")
Course = Annotated[str | None, typer.Option("--course", help="The course. Not needed if there is only one.")]
AnyCourse = Annotated[str | None, typer.Option("--course", help="Only this course.")]
User = Annotated[str, typer.Option("--user", help="A name for the person who asks or rates.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
DEFAULT_USER = "local"


class Commands(typer.Typer):
    """A group of commands that may be `async def`, which typer cannot call by itself."""

    def command(self, *args: Any, **options: Any) -> Callable[[Any], Any]:
        register = super().command(*args, **options)

        def register_any(function: Any) -> Any:
            blocking = wraps(function)(lambda **arguments: run(function(**arguments)))
            return register(blocking if inspect.iscoroutinefunction(function) else function)

        return register_any

    def group(self, name: str, help: str) -> "Commands":
        self.add_typer(group := Commands(help=help, no_args_is_help=True), name=name)
        return group


def run(work: Awaitable[Result]) -> Result:
    """Runs a command's work. Ctrl-C or SIGTERM cancels it, so that the database and the engine are closed properly.

    A command that waits for standard input is a plain `def` that calls this, so that the wait can be interrupted.
    """
    import asyncio
    import signal

    from deskmate.db.pool import DatabaseUnavailable

    async def cancellable() -> Result:
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await work

    try:
        return asyncio.run(cancellable())
    except asyncio.CancelledError:
        raise typer.Exit(128 + signal.SIGTERM) from None
    except DatabaseUnavailable as error:
        raise DeskmateError(
            f"The database failed: {first_line(error)}. Check it, and run the command again."
        ) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DeskmateError(f"{first_line(error)}. Check that path, DESKMATE_HOME and DESKMATE_CACHE.") from error


@asynccontextmanager
async def open_app() -> AsyncIterator[tuple["App", "Actor"]]:
    """Yields the App and the operator, which are the first two arguments of a service."""
    from deskmate import app
    from deskmate.services.actor import OPERATOR
    from deskmate.settings import load_settings

    async with app.open_app(load_settings()) as opened:
        yield opened, OPERATOR


@asynccontextmanager
async def open_course(name: str | None) -> AsyncIterator[tuple["App", "Actor", int]]:
    """Like `open_app`, and also yields the id of the named course, or of the only one."""
    async with open_app() as (app, operator):
        yield app, operator, await existing_course(app, name)


async def existing_course(app: "App", name: str | None) -> int:
    if course_id := await default_course(app, name):
        return course_id
    raise DeskmateError("There is no course yet. Create one with `deskmate add FILE --course NAME`.")


async def default_course(app: "App", name: str | None) -> int | None:
    """The id of the named course, or of the only one. None if there is no course at all."""
    from deskmate.courses.catalog import named_or_only_course

    return await app.pool.run(named_or_only_course, name)


async def course_filter(app: "App", name: str | None) -> int | None:
    """The id of the named course. Without a name it is None, which stands for all courses."""
    return None if name is None else await default_course(app, name)


async def single_course_or_all(app: "App", name: str | None) -> int | None:
    """The id of the named course, or of the only one. With several and no name it is None, for all of them."""
    from deskmate.courses.catalog import real_courses

    has_several = len(await app.pool.run(real_courses)) > 1
    return await (course_filter if has_several else default_course)(app, name)


async def rules_named(app: "App", course: str | None) -> "Rules":
    """The settings of the named course, or of the only one. A course that does not exist yet has the defaults."""
    from deskmate.courses.catalog import course_id_of
    from deskmate.courses.rules import rules_of

    async with app.pool.connection() as connection:
        chosen = await default_course(app, None) if course is None else await course_id_of(connection, course)
        return await rules_of(connection, chosen)
