"""staff, course and forget."""

from dataclasses import asdict
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import Course, Json, existing_course, print_json, print_table, run
from deskmate.errors import DeskmateError
from deskmate.messages import Identity

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.db.pool import Connection

commands = typer.Typer()
staff = typer.Typer(help="Manage a course's staff.", no_args_is_help=True)
commands.add_typer(staff, name="staff")

Person = Annotated[str, typer.Argument(help="slack:ID, discord:ID, api:USER, or a name given to --user.")]
_PLATFORMS = ("slack", "discord", "terminal", "api")


async def invitation(connection: "Connection", name: str, course: int) -> str:
    from deskmate.courses.staff import INVITATION_DAYS
    from deskmate.services.actor import OPERATOR
    from deskmate.services.staff import invite_instructor

    code = await invite_instructor(connection, OPERATOR, course)
    return f"The instructor of {name} types this in chat, within {INVITATION_DAYS} days: /deskmate join {code}"


@staff.command()
def invite(course: Course = None) -> None:
    """Print a code that makes one person an instructor. It creates the course if that is new."""
    from deskmate.courses.catalog import create_course
    from deskmate.courses.rules import rules_of

    async def invited(app: "App") -> str:
        only = None if course else await existing_course(app, None)
        async with app.pool.connection() as connection:
            chosen = only or await create_course(connection, course or "")
            return await invitation(connection, (await rules_of(connection, chosen)).name, chosen)

    print(run(invited))


@staff.command("list")
def list_staff(course: Course = None, as_json: Json = False) -> None:
    """List a course's staff."""
    from deskmate.courses.staff import staff_of

    async def listed(app: "App") -> list[dict[str, object]]:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            members = await staff_of(connection, chosen)
        return [{"person": member.identity.id, "role": member.role} for member in members]

    members = run(listed)
    if as_json:
        print_json(members)
    else:
        print_table(["person", "role"], [[*member.values()] for member in members])


@staff.command("remove")
def remove_staff(person: Person, course: Course = None) -> None:
    """Take somebody off a course's staff."""
    from deskmate.courses.staff import staff_of
    from deskmate.services.actor import OPERATOR
    from deskmate.services.staff import StaffChange, change_staff

    async def dismissed(app: "App") -> None:
        chosen = await existing_course(app, course)
        async with app.pool.connection() as connection:
            members, meant = {member.identity for member in await staff_of(connection, chosen)}, _identities(person)
            leaving = next((identity for identity in meant if identity in members), meant[0])
            await change_staff(app.outbox, connection, OPERATOR, chosen, StaffChange.REMOVE, [leaving])

    run(dismissed)
    print(f"{person} is no longer staff.")


@commands.command("course")
def course_settings(
    setting: Annotated[str | None, typer.Argument(help="The setting to change.")] = None,
    value: Annotated[str | None, typer.Argument(help="Its new value; none clears a text.")] = None,
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Show a course's settings, or change one."""
    from deskmate.courses.rules import Rules
    from deskmate.services.actor import OPERATOR
    from deskmate.services.course_settings import change_settings

    if setting and value is None:
        raise DeskmateError(f"Give the new value too: deskmate course {setting} VALUE")

    async def settled(app: "App") -> Rules:
        chosen = await existing_course(app, course)
        wanted = {setting: value or ""} if setting else {}
        return await change_settings(app.pool, app.library, OPERATOR, chosen, wanted)

    rules = run(settled)
    if as_json:
        print_json(asdict(rules))
    else:
        print(*rules.described(), sep="\n")


@commands.command()
def forget(user: Person, as_json: Json = False) -> None:
    """Erase a person's questions, answers, ratings and roles. The bot deletes its replies to them when it next runs."""
    from deskmate.services import erasure

    async def erased(app: "App") -> list[tuple[int | None, list[str], list[str]]]:
        return [await erasure.forget(app, identity) for identity in _identities(user)]

    counts, failures, models = zip(*run(erased), strict=True)
    failed, withdrawn = sorted({*chain(*failures)}), [*chain(*models)]
    told = f" Withdrew the models that learnt from them: {', '.join(withdrawn)}." * bool(withdrawn)
    if failed:
        raise DeskmateError(
            f"{user} is erased, but for what the plugin {failed[0]} holds. Repair it, and run this again.{told}"
        )
    if all(count is None for count in counts):
        raise DeskmateError(f"Nothing is stored of {user}. Give the platform's id for them, not their name.")
    count = sum(count or 0 for count in counts)
    if as_json:
        print_json({"user": user, "questions": count, "withdrawn_models": withdrawn})
    else:
        print(f"Erased {user}, with {count} question{'s' * (count != 1)}.{told}")


@commands.command()
def export(user: Person, as_json: Json = True) -> None:
    """Print all that is stored of a person, as JSON."""
    from deskmate.services.personal_data import stored_of

    async def stored(app: "App") -> dict[str, object]:
        async with app.pool.connection() as connection:
            return {one.id: found for one in _identities(user) if (found := await stored_of(connection, one))}

    print_json(run(stored))


def _identities(person: str) -> list[Identity]:
    """Each that it may mean."""
    platform, _, user = person.partition(":")
    return (
        [Identity(platform, user)]
        if platform in _PLATFORMS and user
        else [*(Identity(p, person) for p in _PLATFORMS), *[Identity(platform, user)] * bool(user)]
    )
