"""train and score."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deskmate.cli.common import Json, print_json, run, scope_id
from deskmate.errors import DeskmateError

if TYPE_CHECKING:
    from deskmate.app import App
    from deskmate.learning.training_run import Result

commands = typer.Typer()
Scope = Annotated[str | None, typer.Option("--course", help="By default, the only course or else all courses.")]
_SCORED_AT_ONCE = 64
_PATIENCE_SECONDS = 900  # For a connection. At the lowest priority, a busy machine can leave us no turn for minutes.


@commands.command()
def train(
    stage: Literal["reward", "retriever", "sft", "ppo", "preference", "safety", "all"],
    course: Scope = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed repeats a result.")] = 0,
    steps: Annotated[int | None, typer.Option(min=1, help="Stop each job after this many steps.")] = None,
    gate: Annotated[bool, typer.Option(help="Test the result against the current model.")] = True,
    as_json: Json = False,
) -> None:
    """Train on ratings. Students get the new model only after it passes the gate and is promoted."""
    import os

    from deskmate.answering.dry_run import DryRun
    from deskmate.cli.models import model_json
    from deskmate.learning import process, training_run
    from deskmate.learning.runner import Runner
    from deskmate.learning.stages import Stage

    process.check_installed()

    async def train_all(app: "App") -> list["Result"]:
        os.nice(process.LOWEST_PRIORITY)  # Not sooner, or a Postgres that this command starts would inherit it.
        app.pool.timeout = _PATIENCE_SECONDS
        runner = Runner(app.pool, app.registry, app.engine, app.settings, await scope_id(app, course), seed, steps)
        wanted, results = list(Stage) if stage == "all" else [Stage(stage)], []
        async for result in training_run.train(runner, DryRun(app.conversation), wanted, gates=gate):
            results.append(result)
            if not as_json:
                print(_told(result), flush=True)
        return results

    results = run(train_all)
    if as_json:
        print_json([{**vars(result), "model": result.model and model_json(result.model)} for result in results])


def _told(result: "Result") -> str:
    if not (model := result.model):
        return f"{result.stage}: waiting for {result.waiting_for}."
    lines = [f"{result.stage}: {model.name}, from {model.data['examples']} examples. Its report: {model.report}"]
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
    from deskmate.inference.registry import Kind
    from deskmate.text.json_lines import read_text
    from deskmate.tickets.lesson_files import read_answers

    text, kind = read_text(file), Kind.SAFETY_REWARD if safety else Kind.REWARD
    try:
        rows = read_answers(text)
    except DeskmateError as error:
        raise DeskmateError(f"Cannot use {file}: {error}.") from error

    async def score_all(app: "App") -> None:
        only = None if course is None else await scope_id(app, course)
        async with app.pool.connection() as connection:
            finished = await app.registry.usable(connection, kind=kind)
            model = await app.registry.newest(connection, only, kind) if only else next(iter(finished), None)
        if not (model and model.path.exists()):
            raise DeskmateError(f"There is no {kind} model yet. Run `deskmate train {kind.split()[0]}`.")
        for start in range(0, len(rows), _SCORED_AT_ONCE):
            batch = rows[start : start + _SCORED_AT_ONCE]
            rewards = await app.encoders.tuned(model.path).run([pair for _, pair in batch])
            for (row, _), [reward] in zip(batch, rewards, strict=True):
                print_json({**row, "reward": round(float(reward), 5)})

    run(score_all)
