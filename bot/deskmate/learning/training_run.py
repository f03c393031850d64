"""One run of `deskmate train`: for each stage, the training, the gate, the report, and perhaps the promotion."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from deskmate.answering.dry_run import DryRun
from deskmate.courses.rules import Promotion, rules_of
from deskmate.db.pool import Pool
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Model, Verdict
from deskmate.learning import sql
from deskmate.learning.corpus import Corpus, load_corpus
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.gate import Gate
from deskmate.learning.jobs import JobRunner
from deskmate.learning.report import write_report
from deskmate.learning.stages import NotReady, Stage, Stages


@dataclass(frozen=True)
class Result:
    stage: Stage
    model: Model | None = None
    waiting_for: str = ""
    is_promoted: bool = False


async def train(
    runner: JobRunner, dry_run: DryRun, wanted: Sequence[Stage], *, gates: bool = True
) -> AsyncIterator[Result]:
    pool, registry, learning = runner.pool, runner.registry, runner.settings.learning
    examples = ExampleBuilder(dry_run, pool)
    stages, gate = Stages(runner, examples), Gate(pool, registry, examples, learning.minimums.gate)
    corpora: dict[bool, Corpus] = {}
    async with _training_lock(pool):
        for stage in wanted:
            if (is_safety := stage is Stage.SAFETY) not in corpora:
                corpora[is_safety] = await load_corpus(
                    pool, dry_run.encoders, runner.course_id, learning.origins, is_safety=is_safety
                )
            current = await pool.run(registry.tuning, runner.course_id)
            try:
                if is_safety and len(wanted) > 1 and not corpora[is_safety].questions:
                    raise NotReady("examples from `feedback import --safety`. `train safety` makes do with our own")
                model = await stages.run(stage, corpora[is_safety], current)
            except NotReady as need:
                yield Result(stage, waiting_for=str(need))
                continue
            had_passed = model.verdict == Verdict.PASSED
            if gates and model.kind.is_served:
                model = await gate.judge(model, corpora[is_safety], current)
            write_report(model)
            # A model that passed in an earlier run is not promoted now: staff declined it or rolled it back.
            has_just_passed = model.verdict == Verdict.PASSED and not had_passed
            yield Result(stage, model, is_promoted=has_just_passed and await _promote_if_automatic(runner, model))


async def _promote_if_automatic(runner: JobRunner, model: Model) -> bool:
    async with runner.pool.connection() as connection:
        rules = await rules_of(connection, model.course_id)
        chosen = rules.promotion if model.course_id else runner.settings.learning.promotion
        if is_due := chosen == Promotion.AUTOMATIC and not model.needs_retraining:
            await runner.registry.promote(connection, model)
    return is_due


@asynccontextmanager
async def _training_lock(pool: Pool) -> AsyncIterator[None]:
    async with pool.connection() as connection:
        if not await sql.try_training_lock(connection):
            raise DeskmateError("Another training is running. Wait for it to end, or stop it.")
        await connection.commit()
        try:
            yield
        finally:
            await sql.release_training_lock(connection)
