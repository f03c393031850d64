"""feedback gaps, teach, rank and remove: what staff give the bot to learn from, in their own words."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.common import Course, Json, course_id, print_json, print_table, run
from deskmate.messages import Rating

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.services.gaps import Gap

commands = typer.Typer()


@commands.command()
def gaps(course: Course = None, as_json: Json = False) -> None:
    """List the questions that were declined or rated down, most asked first."""
    from deskmate.services.gaps import gaps_in
    from deskmate.text import shorten

    async def find(app: "App") -> list["Gap"]:
        chosen = await course_id(app, course)
        async with app.pool.connection() as connection:
            return await gaps_in(connection, chosen)

    found = run(find)
    if as_json:
        print_json([vars(gap) for gap in found])
    elif found:
        wordings = [shorten(" ".join((gap.question or "(asked in private)").split()), 100) for gap in found]
        rows: list[list[object]] = [
            [g.people, g.declined, g.rated_down, w] for g, w in zip(found, wordings, strict=True)
        ]
        print_table(["people", "declined", "rated down", "question"], rows)
        print("\nMend the documents, and give your own question and answer with `deskmate feedback teach`.")
    else:
        print("Nothing was declined or rated down.")


@commands.command()
def teach(
    question: str,
    answer: Annotated[str, typer.Argument(help='Or "no answer", if the bot should not guess.')],
    course: Course = None,
) -> None:
    """Store a question and its answer for training. To have a new fact quoted, add a document too."""
    from deskmate.tickets.lessons import Lesson, lesson_text, store_lessons

    asked, answers = lesson_text(question, "question"), [lesson_text(answer, "answer")]

    async def store(app: "App") -> list[int]:
        lesson = Lesson(await course_id(app, course), asked, answers, Rating.UP)
        async with app.pool.connection() as connection:
            return await store_lessons(connection, [lesson])

    print("".join(f"Saved as lesson {lesson_id}." for lesson_id in run(store)) or "That was saved before.")


@commands.command()
def rank(
    question: str,
    course: Course = None,
    count: Annotated[int, typer.Option(min=2, max=8, help="How many answers to draft.")] = 4,
) -> None:
    """Have the model draft several answers, and rank them for training."""
    from deskmate.answering.dry_run import DryRun
    from deskmate.cli.terminal import show_source
    from deskmate.learning.ranking import Candidates, candidates_for, lessons_from, order_in
    from deskmate.tickets.lessons import Lesson, lesson_text, store_lessons

    asked = lesson_text(question, "question")

    async def draft(app: "App") -> tuple[int | None, Candidates]:
        chosen = await course_id(app, course)
        async with app.pool.connection() as connection:
            tuning = await app.registry.tuning(connection, chosen)
        return chosen, await candidates_for(DryRun(app.conversation), chosen, asked, tuning, count)

    chosen, candidates = run(draft)
    for quote in candidates.quotes:
        show_source(quote)
    print(*(f"{number}. {answer}" for number, answer in enumerate(candidates.answers, 1)), sep="\n")
    print('Type the numbers of the right ones, best first, or "none": ', end="", flush=True)
    order = order_in(sys.stdin.readline(), len(candidates.answers))
    lessons = lessons_from(Lesson(chosen, asked, candidates.answers, passages=candidates.passages), order)

    async def store(app: "App") -> None:
        async with app.pool.connection() as connection:
            await store_lessons(connection, lessons)

    run(store)
    print("Saved.")


@commands.command()
def remove(lesson_ids: Annotated[list[int], typer.Argument(help="Each lesson_id, from `feedback export`.")]) -> None:
    """Delete training data that was imported, taught or ranked."""
    from deskmate.tickets.lessons import remove_lessons

    async def removed(app: "App") -> int:
        async with app.pool.connection() as connection:
            return await remove_lessons(connection, lesson_ids)

    print(f"Removed {run(removed)} of {len(lesson_ids)}.")
