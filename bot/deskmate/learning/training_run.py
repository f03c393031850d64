"""One round of training: each stage that was asked for, then the gate, the report and perhaps the promotion."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from deskmate.answering.dry_run import DryRun
from deskmate.courses.rules import Promotion, rules_of
from deskmate.db.pool import Pool, fetch_value
from deskmate.errors import DeskmateError
from deskmate.inference.registry import Model, Verdict
from deskmate.learning.corpus import Corpus, load_corpus
from deskmate.learning.examples import Examples
from deskmate.learning.gate import Gate
from deskmate.learning.process import give_way
from deskmate.learning.report import write_report
from deskmate.learning.runner import Runner
from deskmate.learning.stages import Stage, Stages, Waiting


@dataclass(frozen=True)
class Result:
    stage: Stage
    model: Model | None = None
    waiting_for: str = ""
    is_promoted: bool = False


async def train(
    runner: Runner, dry_run: DryRun, wanted: Sequence[Stage], *, gates: bool = True
) -> AsyncIterator[Result]:
    pool, registry, learning = runner.pool, runner.registry, runner.settings.learning
    examples = Examples(dry_run, partial(give_way, pool))
    stages, gate = Stages(runner, examples), Gate(pool, registry, examples, learning.minimums.gate)
    corpora: dict[bool, Corpus] = {}
    async with _alone(pool):
        for stage in wanted:
            if (is_safety := stage is Stage.SAFETY) not in corpora:
                corpora[is_safety] = await load_corpus(
                    pool, dry_run.encoders, runner.course_id, learning.origins, is_safety=is_safety
                )
            async with pool.connection() as connection:
                current = await registry.tuning(connection, runner.course_id)
            try:
                if is_safety and len(wanted) > 1 and not corpora[is_safety].topics:
                    raise Waiting("examples from `feedback import --safety`. `train safety` makes do with our own")
                model = await stages.run(stage, corpora[is_safety], current)
            except Waiting as need:
                yield Result(stage, waiting_for=str(need))
                continue
            was_judged = model.verdict == Verdict.PASSED
            if gates and model.kind.is_served:
                model = await gate.judge(model, corpora[is_safety], current)
            write_report(model)
            # One that passed before and does not serve was rolled back, or is not wanted.
            is_news = model.verdict == Verdict.PASSED and not was_judged
            yield Result(stage, model, is_promoted=is_news and await _promote_if_chosen(runner, model))


async def _promote_if_chosen(runner: Runner, model: Model) -> bool:
    async with runner.pool.connection() as connection:
        rules = await rules_of(connection, model.course_id)
        chosen = rules.promotion if model.course_id else runner.settings.learning.promotion
        if is_due := chosen == Promotion.AUTOMATIC and not model.needs_retraining:
            await runner.registry.promote(connection, model)
    return is_due


@asynccontextmanager
async def _alone(pool: Pool) -> AsyncIterator[None]:
    """The lock is the connection's, not a transaction's, which would hold up vacuuming for hours."""
    key = "hashtextextended('training', 0)"
    async with pool.connection() as connection:
        if not await fetch_value(connection, f"SELECT pg_try_advisory_lock({key})"):
            raise DeskmateError("Another training is running. Wait for it to end, or stop it.")
        await connection.commit()
        try:
            yield
        finally:
            await connection.execute(f"SELECT pg_advisory_unlock({key})")
