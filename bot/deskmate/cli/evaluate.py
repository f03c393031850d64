"""The command eval, which scores the bot's answers against the ones that staff expect."""

import uuid
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from deskmate.cli.ask import QuoteOnly
from deskmate.cli.common import (
    Commands,
    Course,
    Json,
    open_course,
)
from deskmate.cli.output import print_json
from deskmate.errors import DeskmateError
from deskmate.messages import Identity, Question, answer_json

commands = Commands()
_USER = "eval"


@commands.command("eval")
async def evaluate(
    file: Annotated[Path, typer.Argument(help="CSV or JSON lines with question, answer and an optional source.")],
    course: Course = None,
    quote_only: QuoteOnly = False,
    as_json: Json = False,
) -> None:
    """Score a course against your own questions. Leave an answer empty where the bot should decline."""
    from deskmate.cli import terminal
    from deskmate.learning.evaluation import Mark, mark, read_cases
    from deskmate.progress import progress_bar

    try:
        cases = read_cases(file.read_bytes())
    except (DeskmateError, OSError) as error:
        raise DeskmateError(f"Cannot use {file}: {error.strerror if isinstance(error, OSError) else error}.") from error
    asker, results = Identity(terminal.PLATFORM, _USER), []
    async with open_course(course) as (app, _, course_id):
        with progress_bar("Asking", len(cases)) as update:
            for case in cases:
                question = Question(case.question, asker, course_id, uuid.uuid4().hex)
                answer = await app.conversation.final_answer(question, quote_only=quote_only)
                results.append((case, answer, mark(case, answer)))
                update(advance=1)
    counts = Counter(given for _, _, given in results)
    if as_json:
        rows = [
            {"question": case.question, "expected": case.expected, "mark": given, **answer_json(answer, number)}
            for number, (case, answer, given) in enumerate(results, 1)
        ]
        print_json({"questions": len(cases), **{kind.value: counts[kind] for kind in Mark}, "results": rows})
        return
    for case, answer, given in results:
        if given not in (Mark.RIGHT, Mark.DECLINED):
            print(f"{given.upper()}: {case.question}")
            if given is not Mark.UNCHECKED:
                expected = " ".join(filter(None, [case.expected, case.source, case.location]))
                print(f"  Expected: {'no answer' if case.is_unanswerable else expected}")
            print(f"  Got ({answer.outcome}): {answer.text}")
            for quote in answer.quotes:
                terminal.show_source(quote)
            print()
    totals = [f"{counts[kind]} {kind}" for kind in Mark if counts[kind] or kind is Mark.WRONG]
    print(f"Of {len(cases)}: {', '.join(totals)}.")
