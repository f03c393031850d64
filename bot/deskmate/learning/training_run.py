"""One run of `deskmate train`: for each stage, the training, the gate, the report, and perhaps the promotion."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from deskmate.answering.dry_run import DryRun
from deskmate.courses.rules import Promotion, rules_of
from deskmate.db.pool import Pool
from deskmate.inference.encoders import Encoders
from deskmate.inference.registry import Model, Verdict
from deskmate.learning.corpus import Corpus, load_corpus
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.gate import Gate
from deskmate.learning.jobs import JobRunner, has_gpu
from deskmate.learning.live_run import live_run
from deskmate.learning.readiness import NotReady, Readiness, Stage, readiness
from deskmate.learning.report import write_report
from deskmate.learning.stages import Stages
from deskmate.settings import Learning


@dataclass(frozen=True)
class Result:
    stage: Stage
    model: Model | None = None
    waiting_for: str = ""
    is_promoted: bool = False

    @property
    def headline(self) -> str:
        if not (model := self.model):
            return f"{self.stage}: waiting for {self.waiting_for}."
        return f"{self.stage}: {model.name}, from {model.data['examples']} examples."


@dataclass(frozen=True)
class TrainingData:
    corpus: Corpus
    safety: Corpus
    readiness: Readiness


async def load_data(pool: Pool, encoders: Encoders, course_id: int | None, learning: Learning) -> TrainingData:
    corpus = await load_corpus(pool, encoders, course_id, learning.origins)
    safety = await load_corpus(pool, encoders, course_id, learning.origins, is_safety=True)
    return TrainingData(corpus, safety, readiness(corpus, safety, learning.minimums))


class TrainingRun:
    def __init__(self, runner: JobRunner, dry_run: DryRun, *, gates: bool = True, generator: bool = False) -> None:
        """With `generator`, a run of all stages tunes the language model even without a GPU."""
        self._runner, self._pool, self._encoders = runner, runner.pool, dry_run.encoders
        self._gates, self._generator = gates, generator
        examples = ExampleBuilder(dry_run, runner.pool)
        self._stages = Stages(runner, examples)
        self._gate = Gate(runner.pool, runner.registry, examples, runner.settings.learning.minimums.gate)

    async def events(self, named: Stage | None) -> AsyncIterator[Readiness | Result]:
        """Runs the named stage, or all. It yields what they have and need first, and then the result of each."""
        course_id, learning = self._runner.course_id, self._runner.settings.learning
        async with live_run(self._pool, course_id) as run:
            data = await run.watch("ratings", load_data(self._pool, self._encoders, course_id, learning))
            yield data.readiness
            for stage in [named] if named else Stage:
                try:
                    result = await run.watch(stage, self._run(stage, data, is_named=bool(named)))
                except NotReady as need:
                    result = Result(stage, waiting_for=str(need))
                verdict = f" Gate: {result.model.verdict}." if result.model and result.model.verdict else ""
                await run.note(result.headline + verdict)
                yield result

    async def _run(self, stage: Stage, data: TrainingData, *, is_named: bool) -> Result:
        corpus, needs = data.safety if stage is Stage.SAFETY else data.corpus, data.readiness.stages[stage]
        if stage.must_be_named and not is_named:
            raise NotReady(f"`deskmate train {stage}`, since `all` leaves out a stage that has not been shown to help")
        # The retriever makes up for too few ratings with written questions, and safety with the bundled examples.
        if not (stage is Stage.RETRIEVER or (stage is Stage.SAFETY and is_named)):
            needs.training.require()
        if stage.kind.is_adapter and not (is_named or self._generator or await has_gpu()):
            raise NotReady(f"a GPU, the schedule or `deskmate train {stage}`, since it takes hours on a processor")
        current = await self._pool.run(self._runner.registry.tuning, self._runner.course_id)
        # A reward model serves `score`, PPO and the staff's queue without the gate, so it does not wait for that.
        if self._gates and stage is not Stage.REWARD:
            try:
                await self._gate.check_ready(stage, corpus, current)
            except NotReady as need:
                raise NotReady(f"{need}. Those are for the gate; --no-gate trains without it") from None
        model = await self._stages.run(stage, corpus, current)
        had_passed = model.verdict == Verdict.PASSED
        if self._gates:
            model = await self._gate.judge(model, corpus, current)
        write_report(model)
        # A model that passed in an earlier run is not promoted now: staff declined it or rolled it back.
        has_just_passed = model.verdict == Verdict.PASSED and not had_passed
        return Result(stage, model, is_promoted=has_just_passed and await self._promote_if_automatic(model))

    async def _promote_if_automatic(self, model: Model) -> bool:
        async with self._pool.connection() as connection:
            rules = await rules_of(connection, model.course_id)
            chosen = rules.promotion if model.course_id else self._runner.settings.learning.promotion
            if is_due := chosen == Promotion.AUTOMATIC and not model.needs_retraining:
                await self._runner.registry.promote(connection, model)
        return is_due
