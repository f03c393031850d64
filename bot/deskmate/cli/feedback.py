"""rate, feedback import and feedback export."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deskmate.cli import teach
from deskmate.cli.common import DEFAULT_USER, AnyCourse, Json, User, course_id, print_json, run, scope_id
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Rating

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()
feedback = typer.Typer(help="Work with ratings.", no_args_is_help=True)
commands.add_typer(feedback, name="feedback")
feedback.add_typer(teach.commands)


@commands.command()
def rate(
    answer_id: int,
    rating: Annotated[Rating, typer.Argument(case_sensitive=False)],
    user: User = DEFAULT_USER,
    as_json: Json = False,
) -> None:
    """Rate an answer. Rating it again changes your rating."""
    from deskmate.cli.terminal import PLATFORM
    from deskmate.tickets import ratings

    async def store(app: "App") -> None:
        async with app.pool.connection() as connection:
            await ratings.rate(connection, answer_id, Identity(PLATFORM, user), rating)

    run(store)
    if as_json:
        print_json({"answer_id": answer_id, "rating": rating})
    else:
        print(f"Rated answer {answer_id} {rating}.")


@feedback.command("import")
def import_lessons(
    file: Annotated[Path, typer.Argument(help="JSON lines; - for standard input.")],
    course: Annotated[str | None, typer.Option("--course", help="The course for lines that name none.")] = None,
    safety: Annotated[bool, typer.Option("--safety", help="Use these lines for the safety stage.")] = False,
    as_json: Json = False,
) -> None:
    """Import rated or ranked answers as training data."""
    from dataclasses import replace

    from deskmate.text.json_lines import read_text
    from deskmate.tickets.lesson_files import read_lessons
    from deskmate.tickets.lessons import store_lessons

    text = read_text(file)
    try:
        lines = read_lessons(text, is_safety=safety)
    except DeskmateError as error:
        raise DeskmateError(f"Nothing was imported from {file}: {error}.") from error

    async def store(app: "App") -> dict[str, int]:
        courses: dict[str | None, int | None] = {None: None if course is None else await course_id(app, course)}
        for line in lines:
            try:
                if line.course not in courses:
                    courses[line.course] = await course_id(app, line.course)
            except DeskmateError as error:
                raise DeskmateError(f"Nothing was imported from {file}: line {line.number}: {error}") from error
        lessons = [replace(line.lesson, course_id=courses[line.course]) for line in lines if line.lesson]
        async with app.pool.connection() as connection:
            new = len(await store_lessons(connection, lessons))
        return {"imported": new, "known": len(lessons) - new, "skipped": len(lines) - len(lessons)}

    counts = run(store)
    if as_json:
        print_json(counts)
        return
    known, skipped = counts["known"], counts["skipped"]
    print(
        f"Imported {counts['imported']}."
        + f" {known} were imported before." * bool(known)
        + f" {skipped} hold no preference, or rate a reply that gave no answer." * bool(skipped)
    )


@feedback.command()
def export(
    course: AnyCourse = None,
    chosen: Annotated[
        Literal["ratings", "reward", "sft", "preference", "unpaired"],
        typer.Option("--format", help="Any other than ratings prints training examples for trl."),
    ] = "ratings",
    as_json: Json = True,
) -> None:
    """Print every rating, with its question and answer, as a line of JSON."""
    from deskmate.tickets import lessons, ratings

    async def print_all(app: "App") -> None:
        only = None if course is None else await course_id(app, course)
        async with app.pool.connection() as connection:
            for rows in (ratings.export, lessons.export):
                async for row in rows(connection, only):
                    print_json(row)

    async def print_examples(app: "App") -> None:
        import sys
        from functools import partial

        from deskmate.answering.dry_run import DryRun
        from deskmate.learning.corpus import load_corpus
        from deskmate.learning.examples import Examples
        from deskmate.learning.exports import Format, exported
        from deskmate.learning.process import give_way

        scope = await scope_id(app, course)
        corpus = await load_corpus(app.pool, app.encoders, scope, app.settings.learning.origins)
        async with app.pool.connection() as connection:
            tuning = await app.registry.tuning(connection, scope)
        examples = Examples(DryRun(app.conversation), partial(give_way, app.pool))
        for row in await exported(examples, corpus, tuning, Format(chosen)):
            print_json(row)
        for reason, count in corpus.left_out.items():
            print(f"Left out {count} that {reason}.", file=sys.stderr)

    run(print_all if chosen == "ratings" else print_examples)
