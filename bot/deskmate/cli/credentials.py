"""login and keys."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from deskmate.cli.common import AnyCourse, Course, Json, existing_course, local_time, print_json, print_table, run

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()
keys = typer.Typer(help="Work with a course's keys for the HTTP API.", no_args_is_help=True)
commands.add_typer(keys, name="keys")


@commands.command()
def login(course: AnyCourse = None, as_json: Json = False) -> None:
    """Print a link that signs one browser in to the console, for all courses or for one."""
    from deskmate.cli.terminal import PLATFORM
    from deskmate.courses.credentials import new_link
    from deskmate.messages import Identity

    async def link(app: "App") -> str:
        only = None if course is None else await existing_course(app, course)
        async with app.pool.connection() as connection:
            token = await new_link(connection, Identity(PLATFORM, "operator"), is_operator=True, course_id=only)
        return app.settings.sign_in_link(token)

    url = run(link)
    if as_json:
        print_json({"url": url})
    else:
        print(url)


@keys.command()
def new(
    name: Annotated[str, typer.Argument(help="A label that says what uses the key.")] = "unnamed",
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Create an API key and print it. It cannot be shown again."""
    from deskmate.services.actor import OPERATOR
    from deskmate.services.keys import make_key

    async def made(app: "App") -> str:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            return await make_key(connection, OPERATOR, chosen, name)

    key = run(made)
    if as_json:
        print_json({"key": key})
    else:
        print(key)


@keys.command("list")
def list_keys(course: Course = None, as_json: Json = False) -> None:
    """List a course's API keys."""
    from deskmate.courses.credentials import keys_of

    async def listed(app: "App") -> list[dict[str, Any]]:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            return await keys_of(connection, chosen)

    found = run(listed)
    if as_json:
        print_json(found)
    else:
        print_table(["id", "name", "made"], [[key["id"], key["name"], local_time(key["made_at"])] for key in found])


@keys.command()
def revoke(key_id: int, course: Course = None) -> None:
    """Revoke an API key."""
    from deskmate.services.actor import OPERATOR
    from deskmate.services.keys import revoke_key

    async def revoked(app: "App") -> None:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            await revoke_key(connection, OPERATOR, chosen, key_id)

    run(revoked)
    print(f"Revoked key {key_id}.")
