"""The commands feedback gaps, teach, rank and remove, with which staff add answers and training data of their own."""

from typing import Annotated

import typer

from deskmate.cli import gaps
from deskmate.cli.answers import existing_course, print_saved
from deskmate.cli.common import Commands, Course, Json, default_course, open_app

commands = Commands()
commands.command("gaps")(gaps.list_all)


@commands.command()
async def teach(
    question: str,
    answer: Annotated[str, typer.Argument(help='Or "no answer", if the bot should not guess.')],
    course: Course = None,
    as_json: Json = False,
) -> None:
    """Give this answer to whoever asks the same from now on, and store it for training."""
    from deskmate.services.staff_answers import teach_answer

    async with open_app() as (app, operator):
        print_saved(await teach_answer(app, operator, await existing_course(app, course), question, answer), as_json)


@commands.command()
async def rank(
    question: str,
    course: Course = None,
    count: Annotated[int, typer.Option(min=2, max=8, help="How many answers to draft.")] = 4,
) -> None:
    """Have the model draft several answers, and rank them for training."""
    from deskmate.cli.terminal import show_source, typed_lines
    from deskmate.services.teaching import draft_answers, lesson_on_question, save_ranking

    async with open_app() as (app, operator):
        lesson = lesson_on_question(await default_course(app, course), question)
        drafts = await draft_answers(app, operator, lesson, count)
    for quote in drafts.quotes:
        show_source(quote)
    print(*(f"{number}. {answer}" for number, answer in enumerate(drafts.answers, 1)), sep="\n")
    order = await anext(typed_lines('Type the numbers of the right ones, best first, or "none": '), "")
    async with open_app() as (app, operator):
        await save_ranking(app, operator, lesson, drafts.answers, drafts.passages, order)
    print("Saved.")


@commands.command()
async def remove(
    lesson_ids: Annotated[list[int], typer.Argument(help="Each lesson_id, from `feedback export`.")],
) -> None:
    """Delete training data that was imported, taught or ranked. The bot stops giving those answers."""
    from deskmate.services.teaching import remove_lessons

    async with open_app() as (app, operator):
        print(f"Removed {await remove_lessons(app, operator, lesson_ids)} of {len(lesson_ids)}.")
