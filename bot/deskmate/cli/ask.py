"""The commands ask and chat."""

import uuid
from pathlib import Path
from typing import Annotated

import typer

from deskmate.cli.common import (
    DEFAULT_USER,
    Commands,
    Course,
    Json,
    User,
    default_course,
    open_app,
    rules_named,
    run,
)
from deskmate.cli.output import print_json
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Question, answer_json

commands = Commands()
Thread = Annotated[
    str | None, typer.Option("--thread", help="Questions with the same thread name form one conversation.")
]
QuoteOnly = Annotated[bool, typer.Option("--quote-only", help="Skip the language model, and show only the quote.")]


@commands.command()
def ask(
    text: Annotated[str | None, typer.Argument(help="The question.")] = None,
    course: Course = None,
    user: User = DEFAULT_USER,
    thread: Thread = None,
    quote_only: QuoteOnly = False,
    batch: Annotated[
        Path | None, typer.Option(help="Answer a file of questions in JSON lines; - is standard input.")
    ] = None,
    parallel: Annotated[int, typer.Option(min=1, max=256, help="How many questions to ask at once.")] = 1,
    as_json: Json = False,
) -> None:
    """Ask a question as a student."""
    from deskmate.cli import terminal
    from deskmate.cli.batch import answer_batch, read_batch
    from deskmate.services import asking

    if (text is None) == (batch is None):
        raise DeskmateError("Give either a question or --batch FILE.")
    asker, rows = Identity(terminal.PLATFORM, user), read_batch(batch) if batch else []

    async def answer() -> None:
        async with open_app() as (app, _):
            if batch:
                return await answer_batch(app, rows, asker, course, thread, quote_only=quote_only, parallel=parallel)
            question = Question(text or "", asker, await default_course(app, course), thread or uuid.uuid4().hex)
            if as_json:
                print_json(
                    answer_json(await asking.final_answer(app, question, asking.TERMINAL, quote_only=quote_only))
                )
            else:
                rules = await rules_named(app, course)
                await terminal.show(asking.ask(app, question, asking.TERMINAL, quote_only=quote_only), rules)

    run(answer())


@commands.command()
async def chat(
    course: Course = None,
    user: User = DEFAULT_USER,
    thread: Thread = None,
    quote_only: QuoteOnly = False,
    example: Annotated[bool, typer.Option("--example", help="Use the bundled course, deskmate-example.")] = False,
) -> None:
    """Chat in the terminal. /up and /down rate the last answer, and /quit leaves."""
    from importlib.resources import files

    from deskmate.cli import terminal
    from deskmate.courses.catalog import EXAMPLE_COURSE
    from deskmate.documents.library import Upload

    if example and course:
        raise DeskmateError("Give either --example or --course.")
    async with open_app() as (app, _):
        if example:
            syllabus = files("deskmate.example").joinpath("syllabus.md").read_bytes()
            await app.library.add(EXAMPLE_COURSE, Upload("syllabus.md", syllabus))
        course_id = await default_course(app, EXAMPLE_COURSE if example else course)
        await app.conversation.warm_up(quote_only=quote_only)
        if example:
            print('This is an example course on weather. Try "When is the first midterm?", then "and the second one?"')
        blank = Question("", Identity(terminal.PLATFORM, user), course_id, thread or uuid.uuid4().hex)
        await terminal.chat(app, blank, quote_only=quote_only)
