"""Trains models, exports their training examples, and scores answers with a reward model. All are the operator's."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from deskmate.answering.dry_run import DryRun
from deskmate.app import App
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Kind
from deskmate.learning import training_run
from deskmate.learning.corpus import load_corpus
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.exports import exported
from deskmate.learning.jobs import JobRunner
from deskmate.learning.stages import Stage
from deskmate.services.actor import Actor

_SCORED_AT_ONCE = 64


def train_stages(
    app: App, actor: Actor, course_id: int | None, stage: str, *, seed: int, steps: int | None, gate: bool
) -> AsyncIterator[training_run.Result]:
    """Runs one stage, or "all", and yields the result of each as it ends."""
    actor.require_operator("train")
    runner = JobRunner(app.pool, app.registry, app.engine, app.settings, course_id, seed, steps)
    stages = list(Stage) if stage == "all" else [Stage(stage)]
    return training_run.train(runner, DryRun(app.conversation), stages, gates=gate)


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
