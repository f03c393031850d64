"""The commands staff, course, forget and export."""

from dataclasses import asdict
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import (
    Commands,
    Course,
    Json,
    existing_course,
    open_app,
    open_course,
)
from deskmate.cli.output import print_json, print_result, table_of
from deskmate.errors import DeskmateError
from deskmate.messages import Identity

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.services.actor import Actor

commands = Commands()
staff = commands.group("staff", "Manage a course's staff.")

Person = Annotated[str, typer.Argument(help="slack:ID, discord:ID, api:USER, or a name given to --user.")]
_PLATFORMS = ("slack", "discord", "terminal", "api")


async def invitation(app: "App", operator: "Actor", course_id: int) -> str:
    from deskmate.courses.rules import rules_of
    from deskmate.services.staff import INVITATION_DAYS, invite_instructor

    async with app.pool.connection() as connection:
        code, rules = await invite_instructor(connection, operator, course_id), await rules_of(connection, course_id)
    return f"The instructor of {rules.name} types this in chat, within {INVITATION_DAYS} days: /deskmate join {code}"


@staff.command()
async def invite(course: Course = None) -> None:
    """Print a code that makes one person an instructor. It creates the course if that is new."""
    from deskmate.services.courses import add_course

    async with open_app() as (app, operator):
        course_id = await add_course(app, operator, course) if course else await existing_course(app, None)
        print(await invitation(app, operator, course_id))


@staff.command("list")
async def list_staff(course: Course = None, as_json: Json = False) -> None:
    """List a course's staff."""
    from deskmate.courses.staff import staff_of

    async with open_course(course) as (app, _, course_id), app.pool.connection() as connection:
        members = [{"person": one.identity.id, "role": one.role} for one in await staff_of(connection, course_id)]
    print_result(as_json, members, table_of(["person", "role"], [member.values() for member in members]))


@staff.command("remove")
async def remove_staff(person: Person, course: Course = None) -> None:
    """Take somebody off a course's staff."""
    from deskmate.courses.staff import staff_of
    from deskmate.services.staff import StaffChange, change_staff

    async with open_course(course) as (app, operator, course_id), app.pool.connection() as connection:
        members, meant = {member.identity for member in await staff_of(connection, course_id)}, _identities(person)
        leaving = next((identity for identity in meant if identity in members), meant[0])
        await change_staff(app, operator, course_id, StaffChange.REMOVE, [leaving])
    print(f"{person} is no longer staff.")


@commands.command("course")
async def course_settings(
    setting: Annotated[str | None, typer.Argument(help="The setting to change.")] = None,
    value: Annotated[str | None, typer.Argument(help="Its new value; none clears a text.")] = None,
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Show a course's settings, or change one."""
    from deskmate.services.courses import change_settings

    if setting and value is None:
        raise DeskmateError(f"Give the new value too: deskmate course {setting} VALUE")
    async with open_course(course) as (app, operator, course_id):
        rules = await change_settings(app, operator, course_id, {setting: value or ""} if setting else {})
    print_result(as_json, asdict(rules), "\n".join(rules.described()))


@commands.command("log")
async def staff_log(
    course: Course = None,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="How many entries to show.")] = 50,
    as_json: Json = False,
) -> None:
    """Show what staff did, newest first, with each changed value as it was and as it became."""
    from deskmate.courses.rules import rules_of
    from deskmate.services.staff_log import log_entries

    async with open_course(course) as (app, operator, course_id):
        entries = await log_entries(app, operator, course_id, count=count)
        rules = await app.pool.run(rules_of, course_id)
    lines = [f"{rules.clock(entry.at)}  {entry.who}: {entry.action}{entry.change}" for entry in entries]
    print_result(as_json, [asdict(entry) for entry in entries], "\n".join(lines) or "Staff have done nothing yet.")


@commands.command()
async def forget(user: Person, as_json: Json = False) -> None:
    """Erase a person's questions, answers, ratings and roles. The bot deletes its replies to them when it next runs."""
    from deskmate.services import erasure

    async with open_app() as (app, _):
        results = [await erasure.forget(app, identity) for identity in _identities(user)]
    counts, failures, models = zip(*results, strict=True)
    failed, withdrawn = sorted({*chain(*failures)}), [*chain(*models)]
    note = f" Withdrew the models that learnt from them: {', '.join(withdrawn)}." * bool(withdrawn)
    if failed:
        raise DeskmateError(
            f"{user} is erased, but for what the plugin {failed[0]} holds. Repair it, and run this again.{note}"
        )
    if all(count is None for count in counts):
        raise DeskmateError(f"Nothing is stored of {user}. Give the platform's id for them, not their name.")
    count = sum(count or 0 for count in counts)
    text = f"Erased {user}, with {count} question{'s' * (count != 1)}.{note}"
    print_result(as_json, {"user": user, "questions": count, "withdrawn_models": withdrawn}, text)


@commands.command()
async def export(user: Person, as_json: Json = True) -> None:
    """Print all that is stored of a person, as JSON."""
    from deskmate.services.personal_data import stored_of

    async with open_app() as (app, _), app.pool.connection() as connection:
        print_json({one.id: found for one in _identities(user) if (found := await stored_of(connection, one))})


def _identities(person: str) -> list[Identity]:
    """Every identity that the text may mean. An id without a platform is looked up on all of them."""
    platform, _, user = person.partition(":")
    as_written = [Identity(platform, user)] if user else []
    return as_written if user and platform in _PLATFORMS else [*(Identity(p, person) for p in _PLATFORMS), *as_written]
