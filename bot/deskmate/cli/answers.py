"""The commands that list, edit, reuse and remove the answers that the bot gives in staff's name."""

from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import Commands, Course, Json, default_course, open_app
from deskmate.cli.output import print_json, print_result, table_of
from deskmate.errors import DeskmateError

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.services.staff_answers import StaffAnswer

commands = Commands()
answers = commands.group("answers", "Manage the answers that staff taught, corrected or approved.")
Number = Annotated[int, typer.Argument(help="From `answers list`.")]


async def existing_course(app: "App", name: str | None) -> int:
    if (course_id := await default_course(app, name)) is None:
        raise DeskmateError("There is no course yet. Add its documents first, with: deskmate add")
    return course_id


def print_saved(saved: "StaffAnswer", as_json: bool) -> None:
    from deskmate.services.staff_answers import Standing

    how = f"\n  deskmate answers reuse {saved.number}" if saved.standing is Standing.HELD_BACK else ""
    print_result(as_json, vars(saved), f"Saved as answer no. {saved.number}. {saved.note}{how}")


@answers.command("list")
async def list_all(
    word: Annotated[str, typer.Argument(help="List only those that hold it.")] = "",
    course: Course = None,
    as_json: Json = False,
) -> None:
    """List staff's answers, the newest first, and whether each is given."""
    from deskmate.services.staff_answers import list_answers

    async with open_app() as (app, operator):
        found = await list_answers(app, operator, await existing_course(app, course), word)
    if as_json:
        print_json([vars(one) for one in found])
    elif found:
        rows = [[one.number, one.origin, one.standing, *one.in_short(60)] for one in found]
        print(table_of(["no.", "origin", "standing", "question", "answer"], rows))
    else:
        print("There are none. Give one with `deskmate feedback teach`.")


@answers.command()
async def edit(number: Number, answer: str, course: Course = None, as_json: Json = False) -> None:
    """Replace an answer. Those who got the earlier one in chat are sent the correction."""
    from deskmate.services.staff_answers import edit_answer

    async with open_app() as (app, operator):
        print_saved(await edit_answer(app, operator, await existing_course(app, course), number, answer), as_json)


@answers.command()
async def reuse(number: Number, course: Course = None, as_json: Json = False) -> None:
    """Give everybody an answer that was held back because it seemed meant for one student."""
    from deskmate.services.staff_answers import reuse_answer

    async with open_app() as (app, operator):
        print_saved(await reuse_answer(app, operator, await existing_course(app, course), number), as_json)


@answers.command()
async def remove(number: Number, course: Course = None) -> None:
    """Stop giving an answer. One that was taught is also taken out of the training data."""
    from deskmate.services.staff_answers import remove_answer

    async with open_app() as (app, operator):
        await remove_answer(app, operator, await existing_course(app, course), number)
    print(f"Answer no. {number} is no longer given.")
