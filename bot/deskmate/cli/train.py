"""The commands train and score."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deskmate.cli.common import (
    Commands,
    Json,
    course_filter,
    open_app,
    run,
    single_course_or_all,
)
from deskmate.cli.output import print_json, print_result, table_of
from deskmate.errors import DeskmateError

if TYPE_CHECKING:
    from deskmate.learning.readiness import Readiness
    from deskmate.learning.training_run import Result

commands = Commands()
Scope = Annotated[str | None, typer.Option("--course", help="By default, the only course or else all courses.")]
_CONNECTION_WAIT_SECONDS = 900  # Training has the lowest priority, so a busy machine can starve it for minutes.


@commands.command()
async def train(
    stage: Literal["reward", "retriever", "sft", "ppo", "preference", "safety", "all"],
    course: Scope = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed repeats a result.")] = 0,
    steps: Annotated[int | None, typer.Option(min=1, help="Stop each job after this many steps.")] = None,
    gate: Annotated[bool, typer.Option(help="Test the result against the current model.")] = True,
    generator: Annotated[
        bool, typer.Option("--generator", help="With `all`, tune the language model even without a GPU.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what each stage has and needs.")] = False,
    if_queued: Annotated[bool, typer.Option("--if-queued", hidden=True)] = False,
    as_json: Json = False,
) -> None:
    """Train on ratings. Students get the new model only after it passes the gate and is promoted."""
    from deskmate.cli.models import model_json
    from deskmate.learning import jobs, live_run
    from deskmate.learning.training_run import Result
    from deskmate.services.training import readiness_of, train_stages

    if dry_run:
        async with open_app() as (app, operator):
            found = await readiness_of(app, operator, await single_course_or_all(app, course))
        return print_result(as_json, asdict(found), _needs(found, stage))
    jobs.check_installed()
    results = []
    async with open_app() as (app, operator):
        os.nice(jobs.LOWEST_PRIORITY)  # Not sooner, or a Postgres that this command starts would inherit it.
        app.pool.timeout = _CONNECTION_WAIT_SECONDS
        course_id = await single_course_or_all(app, course)
        # The console's runs start this way. Staff may have pressed Stop in the seconds that this process took to load.
        if if_queued and course_id and not await app.pool.run(live_run.is_queued, course_id):
            return None
        events = train_stages(app, operator, course_id, stage, seed=seed, steps=steps, gate=gate, generator=generator)
        async for event in events:
            results += [event] if isinstance(event, Result) else []
            text = _summary(event) if isinstance(event, Result) else f"{_needs(event, stage)}\n"
            print(text, file=sys.stderr if as_json else sys.stdout, flush=True)
    if as_json:
        print_json([{**vars(result), "model": result.model and model_json(result.model)} for result in results])


def _needs(found: "Readiness", stage: str) -> str:
    shown = [needs for needs in found.stages.values() if stage in ("all", needs.stage)]
    rows = [[needs.stage, needs.training, needs.gate or "-", needs.in_all] for needs in shown]
    left_out = ["Left out:", *(f"  {reason}" for reason in found.left_out)] if found.left_out else []
    return "\n".join([table_of(["stage", "has", "its gate has", "runs in `all`"], rows), *left_out])


def _summary(result: "Result") -> str:
    if not (model := result.model):
        return result.headline
    lines = [f"{result.headline} Its report: {model.report}"]
    lines += [f"{name.replace('_', ' ')}: {score}" for name, score in model.scores.items() if score is not None]
    lines += [f"{count} left out that {reason}" for reason, count in model.data["left_out"].items()]
    lines += [f"Gate: {model.verdict}. {model.reason}"] if model.verdict else []
    if result.is_promoted:
        lines.append("It serves now. `deskmate models rollback` undoes that.")
    elif model.verdict == "passed":
        lines.append(f"To serve it: deskmate models promote {model.id}")
    return "\n  ".join(lines)


@commands.command()
def score(
    file: Annotated[Path, typer.Argument(help="JSON lines of question and answer; - for standard input.")],
    course: Annotated[str | None, typer.Option("--course", help="Use this course's reward model.")] = None,
    safety: Annotated[bool, typer.Option("--safety", help="Use the safety reward model.")] = False,
    as_json: Json = True,
) -> None:
    """Score answers with the newest reward model, adding `reward` to each line."""
    from deskmate.services.training import score_answers
    from deskmate.text.json_lines import read_text
    from deskmate.tickets.lesson_files import read_answers

    text = read_text(file)
    try:
        lines = read_answers(text)
    except DeskmateError as error:
        raise DeskmateError(f"Cannot use {file}: {error}.") from error

    async def score_all() -> None:
        rows, pairs = (row for row, _ in lines), [pair for _, pair in lines]
        async with open_app() as (app, operator):
            async for reward in score_answers(app, operator, await course_filter(app, course), pairs, safety=safety):
                print_json({**next(rows), "reward": round(reward, 5)})

    run(score_all())
