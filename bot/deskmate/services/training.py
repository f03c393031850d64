"""Trains models, exports their training examples, and scores answers with a reward model."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from deskmate.answering.dry_run import DryRun
from deskmate.app import App
from deskmate.delivery.jobs import Queue
from deskmate.documents.collections import lock_course
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Kind
from deskmate.learning import live_run
from deskmate.learning.corpus import load_corpus
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.exports import exported
from deskmate.learning.jobs import JobRunner
from deskmate.learning.readiness import Readiness, Stage
from deskmate.learning.training_run import Result, TrainingRun, load_data
from deskmate.services.actor import Actor
from deskmate.services.edits import Conflict

_SCORED_AT_ONCE = 64


def train_stages(
    app: App,
    actor: Actor,
    course_id: int | None,
    stage: str,
    *,
    seed: int = 0,
    steps: int | None = None,
    gate: bool = True,
    generator: bool = False,
) -> AsyncIterator[Readiness | Result]:
    """Runs one stage, or "all". It yields what the stages have and need, and then the result of each as it ends."""
    actor.require_operator("train")
    runner = JobRunner(app.pool, app.registry, app.engine, app.settings, course_id, seed, steps)
    run = TrainingRun(runner, DryRun(app.conversation), gates=gate, generator=generator)
    return run.events(None if stage == "all" else Stage(stage))


async def readiness_of(app: App, actor: Actor, course_id: int | None) -> Readiness:
    await app.pool.run(actor.require_staff, course_id)
    return (await load_data(app.pool, app.encoders, course_id, app.settings.learning)).readiness


async def run_status(app: App, actor: Actor, course_id: int) -> live_run.RunStatus | None:
    async with actor.as_staff(app.pool, course_id) as connection:
        return await live_run.latest_run(connection, course_id)


async def start_training(app: App, actor: Actor, course_id: int) -> None:
    """Has a background worker run `train all` for the course."""
    async with actor.as_staff(app.pool, course_id) as connection:
        await lock_course(connection, course_id)
        if (run := await live_run.latest_run(connection, course_id)) and run.is_live:
            raise Conflict("Training has been started already.")
        await live_run.queue_run(connection, course_id)
        await app.jobs.defer(connection, Queue.TRAIN_COURSE, course_id)
        await actor.log(connection, course_id, "started training")


async def stop_training(app: App, actor: Actor, course_id: int) -> None:
    """Stops the course's run, whether the console, the schedule or the command line started it."""
    async with actor.as_staff(app.pool, course_id) as connection:
        if not ((run := await live_run.latest_run(connection, course_id)) and run.is_live):
            raise Conflict("No training is running for this course.")
        await live_run.stop_run(connection, course_id)
        await actor.log(connection, course_id, "stopped training")


async def export_examples(
    app: App, actor: Actor, course_id: int | None, dataset_type: str
) -> tuple[list[dict[str, Any]], Mapping[str, int]]:
    """Returns the examples, and how many ratings were left out for each reason."""
    actor.require_operator("feedback export")
    corpus = await load_corpus(app.pool, app.encoders, course_id, app.settings.learning.origins)
    tuning = await app.pool.run(app.registry.tuning, course_id)
    examples = ExampleBuilder(DryRun(app.conversation), app.pool)
    return await exported(examples, corpus, tuning, dataset_type), corpus.left_out


async def score_answers(
    app: App, actor: Actor, course_id: int | None, pairs: Sequence[tuple[str, str]], *, safety: bool
) -> AsyncIterator[float]:
    """Yields the reward of each pair of question and answer. Without a course, the newest model of any is used."""
    actor.require_operator("score")
    kind = Kind.SAFETY_REWARD if safety else Kind.REWARD
    async with app.pool.connection() as connection:
        finished = await app.registry.usable(connection, kind=kind)
        model = await app.registry.newest(connection, course_id, kind) if course_id else next(iter(finished), None)
    if not (model and model.path.exists()):
        raise DeskmateError(f"There is no {kind} model yet. Run `deskmate train {'safety' if safety else 'reward'}`.")
    for start in range(0, len(pairs), _SCORED_AT_ONCE):
        for [reward] in await app.encoders.tuned(model.path).run(pairs[start : start + _SCORED_AT_ONCE]):
            yield float(reward)
