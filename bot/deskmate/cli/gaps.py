"""The command gaps, which lists, answers and dismisses what students asked and got no good answer to."""

import sys
from typing import Annotated

import typer

from deskmate.cli.answers import existing_course, print_saved
from deskmate.cli.common import Commands, Course, Json, default_course, open_app, run
from deskmate.cli.output import print_json, table_of

commands = Commands()
commands.add_typer(gaps := Commands(), name="gaps")
Number = Annotated[int, typer.Argument(help="From `deskmate gaps`.")]
Without = Annotated[list[str] | None, typer.Option(help="A wording to leave in the gap. Repeat it for several.")]
_UPDATE_SECONDS = 30
_FIELDS = "number", "question", "wordings", "people", "declined", "rated_down", "waiting", "last_asked_at"


@gaps.callback(invoke_without_command=True)
def list_unless_told_more(context: typer.Context, course: Course = None, as_json: Json = False) -> None:
    """List what was declined or rated down and still lacks an answer, most asked first."""
    if not context.invoked_subcommand:
        run(list_all(course, as_json))
    elif course or as_json:
        raise typer.BadParameter(f"Write the options after `gaps {context.invoked_subcommand}`.")


async def list_all(course: Course = None, as_json: Json = False) -> None:
    """The same as `deskmate gaps`."""
    from deskmate.gaps.listing import ASKED_IN_PRIVATE
    from deskmate.services.gaps import list_gaps

    async with open_app() as (app, operator):
        course_id = await default_course(app, course)
        found, is_current = await list_gaps(app, operator, course_id, _UPDATE_SECONDS) if course_id else ([], True)
    if as_json:
        print_json([{name: getattr(gap, name) for name in _FIELDS} for gap in found])
    elif found:
        rows: list[list[object]] = []
        for gap in found:
            counts = gap.people, gap.declined, gap.rated_down, gap.waiting
            rows.append([gap.number, *counts, gap.question or ASKED_IN_PRIVATE])
            rows += [["", "", "", "", "", wording] for wording in gap.wordings[1:]]
        print(table_of(["no.", "people", "declined", "rated down", "waiting", "question"], rows))
        print('\nMend the documents, or run `deskmate gaps answer NO "ANSWER"` or `deskmate gaps dismiss NO`.')
    else:
        print("There are no gaps.")
    if not is_current:
        print("Some questions are still to be sorted or checked. Run this again to go on.", file=sys.stderr)


@gaps.command()
async def answer(
    number: Number,
    answer: Annotated[str, typer.Argument(help='Or "no answer", if the bot should not guess.')],
    question: Annotated[str | None, typer.Option(help="The question to teach. By default the gap's first.")] = None,
    without: Without = None,
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Send an answer to those who wait for it, and give it to whoever asks the same from now on."""
    from deskmate.services.gaps import answer_gap

    async with open_app() as (app, operator):
        course_id = await existing_course(app, course)
        saved, waiting = await answer_gap(
            app, operator, course_id, number, answer, question=question, without=without or ()
        )
    print_saved(saved, as_json)
    if waiting and not as_json:
        print(f"Waiting questions that it answers: {waiting}.")


@gaps.command()
async def dismiss(number: Number, without: Without = None, course: Course = None) -> None:
    """Take a gap off the list until somebody asks it again."""
    from deskmate.services.gaps import dismiss_gap

    async with open_app() as (app, operator):
        await dismiss_gap(app, operator, await existing_course(app, course), number, without=without or ())
    print(f"Gap {number} is dismissed.")
