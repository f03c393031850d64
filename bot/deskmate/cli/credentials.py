"""The commands login and keys."""

from typing import Annotated

import typer

from deskmate.cli.common import AnyCourse, Commands, Course, Json, course_filter, open_app, open_course
from deskmate.cli.output import print_result, table_of

commands = Commands()
keys = commands.group("keys", "Work with a course's keys for the HTTP API.")


@commands.command()
async def login(course: AnyCourse = None, as_json: Json = False) -> None:
    """Print a link that signs one browser in to the console, for all courses or for one."""
    from deskmate.services.credentials import sign_in_link

    async with open_app() as (app, operator):
        url = await sign_in_link(app, operator, await course_filter(app, course))
    print_result(as_json, {"url": url}, url)


@keys.command()
async def new(
    name: Annotated[str, typer.Argument(help="A label that says what uses the key.")] = "unnamed",
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Create an API key and print it. It cannot be shown again."""
    from deskmate.services.credentials import make_key

    async with open_course(course) as (app, operator, course_id), app.pool.connection() as connection:
        key = await make_key(connection, operator, course_id, name)
    print_result(as_json, {"key": key}, key)


@keys.command("list")
async def list_keys(course: Course = None, as_json: Json = False) -> None:
    """List a course's API keys."""
    from deskmate.courses.credentials import keys_of

    async with open_course(course) as (app, _, course_id), app.pool.connection() as connection:
        found = await keys_of(connection, course_id)
    rows = [[key["id"], key["name"], f"{key['made_at'].astimezone():%Y-%m-%d %H:%M %Z}"] for key in found]
    print_result(as_json, found, table_of(["id", "name", "made"], rows))


@keys.command()
async def revoke(key_id: int, course: Course = None) -> None:
    """Revoke an API key."""
    from deskmate.services.credentials import revoke_key

    async with open_course(course) as (app, operator, course_id):
        await revoke_key(app, operator, course_id, key_id)
    print(f"Revoked key {key_id}.")
