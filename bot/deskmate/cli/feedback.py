"""The commands rate, feedback import and feedback export."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from deskmate.cli import teach
from deskmate.cli.common import (
    DEFAULT_USER,
    AnyCourse,
    Commands,
    Json,
    User,
    course_filter,
    open_app,
    run,
    single_course_or_all,
)
from deskmate.cli.output import print_json, print_result
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating

commands = Commands()
feedback = commands.group("feedback", "Work with ratings.")
feedback.add_typer(teach.commands)


@commands.command()
async def rate(
    answer_id: int,
    rating: Annotated[Rating, typer.Argument(case_sensitive=False)],
    user: User = DEFAULT_USER,
    staff: Annotated[bool, typer.Option("--staff", help="Count it as staff's rating in training.")] = False,
    as_json: Json = False,
) -> None:
    """Rate an answer. Rating it again changes your rating."""
    from deskmate.cli.terminal import PLATFORM
    from deskmate.services.ratings import rate_as_staff, rate_outside_chat

    async with open_app() as (app, operator):
        given = answer_id, Identity(PLATFORM, user), rating
        is_referred = await (
            rate_as_staff(app, operator, *given) if staff else app.pool.run(rate_outside_chat, app, *given)
        )
    text = f"Rated answer {answer_id} {rating}{', as staff' * staff}.{' Staff will see it in Review.' * is_referred}"
    print_result(as_json, {"answer_id": answer_id, "rating": rating}, text)


@feedback.command("import")
def import_lessons(
    file: Annotated[Path, typer.Argument(help="JSON lines; - for standard input.")],
    course: Annotated[str | None, typer.Option("--course", help="The course for lines that name none.")] = None,
    safety: Annotated[bool, typer.Option("--safety", help="Use these lines for the safety stage.")] = False,
    as_json: Json = False,
) -> None:
    """Import rated or ranked answers as training data. Staff's good answers are also given from now on."""
    from deskmate.services import teaching
    from deskmate.text.json_lines import read_text
    from deskmate.tickets.lesson_files import read_lessons

    async def store(text: str) -> dict[str, int]:
        async with open_app() as (app, operator):
            course_id = await course_filter(app, course)
            try:
                return await teaching.import_lessons(app, operator, course_id, read_lessons(text, is_safety=safety))
            except DeskmateError as error:
                raise DeskmateError(f"Nothing was imported from {file}: {str(error).rstrip('.')}.") from error

    counts = run(store(read_text(file)))
    text = f"Imported {counts['imported']}."
    if counts["given"]:
        text += f" Whoever asks the same now gets {counts['given']} of the answers: `deskmate answers list` shows them."
    if counts["training_only"]:
        text += (
            f" {counts['training_only']} of staff's good answers are not given: an answer needs a course, passages that"
            " students can read, and a short question that is for everybody."
        )
    if counts["known"]:
        text += f" {counts['known']} were imported before."
    if counts["skipped"]:
        text += f" {counts['skipped']} hold no preference, or rate a reply that gave no answer."
    print_result(as_json, counts, text)


@feedback.command()
async def export(
    course: AnyCourse = None,
    chosen: Annotated[
        Literal["ratings", "reward", "sft", "preference", "unpaired"],
        typer.Option("--format", help="Any other than ratings prints training examples for trl."),
    ] = "ratings",
    as_json: Json = True,
) -> None:
    """Print every rating, with its question and answer, as a line of JSON."""
    from deskmate.services.ratings import export_ratings
    from deskmate.services.training import export_examples

    async with open_app() as (app, operator):
        if chosen == "ratings":
            async for row in export_ratings(app, operator, await course_filter(app, course)):
                print_json(row)
            return
        rows, left_out = await export_examples(app, operator, await single_course_or_all(app, course), chosen)
    for row in rows:
        print_json(row)
    for reason, count in left_out.items():
        print(f"Left out {count} that {reason}.", file=sys.stderr)
