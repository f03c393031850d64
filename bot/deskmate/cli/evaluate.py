"""eval."""

import uuid
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deskmate.cli.ask import QuoteOnly
from deskmate.cli.common import Course, Json, existing_course, print_json, run
from deskmate.errors import DeskmateError
from deskmate.messages import Answer, Identity, Question, answer_json

if TYPE_CHECKING:
    from deskmate.app import App

commands = typer.Typer()
_USER = "eval"


@commands.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(help="CSV or JSON lines with question, answer and an optional source.")],
    course: Course = None,
    quote_only: QuoteOnly = False,
    as_json: Json = False,
) -> None:
    """Score a course against your own questions. Leave an answer empty where the bot should decline."""
    from deskmate.cli import terminal
    from deskmate.progress import progress_bar
    from deskmate.tickets.evaluation import Mark, mark, read_cases

    try:
        cases = read_cases(file.read_bytes())
    except (DeskmateError, OSError) as error:
        raise DeskmateError(f"Cannot use {file}: {error.strerror if isinstance(error, OSError) else error}.") from error

    async def ask_all(app: "App") -> list[Answer]:
        chosen = await existing_course(app, course)
        asker = Identity(terminal.PLATFORM, _USER)
        answers = []
        with progress_bar("Asking", len(cases)) as update:
            for case in cases:
                question = Question(case.question, asker, chosen, uuid.uuid4().hex)
                answers.append(await app.conversation.final_answer(question, quote_only=quote_only))
                update(advance=1)
        return answers

    answers = run(ask_all)
    results = [(case, answer, mark(case, answer)) for case, answer in zip(cases, answers, strict=True)]
    counts = Counter(given for _, _, given in results)
    if as_json:
        rows = [
            {
                "question": case.question,
                "expected": case.expected,
                "mark": given,
                **answer_json(answer, number),
            }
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
    print(
        f"Of {len(cases)}: "
        + ", ".join(f"{counts[kind]} {kind}" for kind in Mark if counts[kind] or kind is Mark.WRONG)
        + "."
    )
