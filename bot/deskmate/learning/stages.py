"""The training stages: each builds its examples and plans its jobs. readiness.py has counted their data before."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from deskmate.inference.registry import Kind, Model, Tuning
from deskmate.learning import safety
from deskmate.learning.corpus import Corpus
from deskmate.learning.examples import Example, ExampleBuilder, repeated_by_weight, reward_examples
from deskmate.learning.job_folder import Method
from deskmate.learning.jobs import JobPlan, JobRunner
from deskmate.learning.rated_questions import RatedQuestion
from deskmate.learning.readiness import Need, NotReady, Stage, ratings_in
from deskmate.learning.written_questions import written_questions

_PPO_PROMPTS = 400
_MOST_HELD_OUT = 100
_UNUSABLE = "fit no prompt that is served, or say what its passages do not"


class Stages:
    def __init__(self, runner: JobRunner, examples: ExampleBuilder) -> None:
        self._runner, self._examples = runner, examples
        self._minimums = runner.settings.learning.minimums

    async def run(self, stage: Stage, corpus: Corpus, tuning: Tuning) -> Model:
        match stage:
            case Stage.REWARD:
                return await self._reward(stage, Kind.REWARD, corpus)
            case Stage.RETRIEVER:
                return await self._retriever(corpus)
            case Stage.SFT:
                return await self._sft(corpus.for_generator(), tuning)
            case Stage.PPO:
                return await self._ppo(corpus.for_generator(), tuning)
            case Stage.PREFERENCE:
                return await self._preference(corpus.for_generator(), tuning)
            case Stage.SAFETY:
                return await self._safety(safety.with_starter(corpus.for_generator()))

    async def _reward(self, stage: Stage, kind: Kind, corpus: Corpus) -> Model:
        sides = {answer.weight > 0 for question in corpus.train for answer in question.answers if answer.weight}
        if len(sides) < 2 and not any(question.pairs for question in corpus.train):
            raise NotReady("both thumbs up and thumbs down, or rankings")
        train, held_out = reward_examples(corpus.train), reward_examples(corpus.held_out)
        return await self._runner.train(JobPlan(stage, kind, Method.REWARD, train, held_out, corpus.left_out))

    async def _retriever(self, corpus: Corpus) -> Model:
        """It learns from held-out questions too, since its gate cross-validates."""
        train = await self._examples.for_retriever(corpus.questions)
        if (lacking := self._minimums.retriever - ratings_in([example.question for example in train])) > 0:
            written = await written_questions(self._examples, self._runner.pool, corpus.course_id, lacking)
            train += await self._examples.for_retriever(written)
        if not train:
            raise NotReady("ratings that point to a line, or documents to write questions on; it has 0")
        return await self._runner.train(
            JobPlan(Stage.RETRIEVER, Kind.RETRIEVER, Method.RETRIEVER, train, left_out=corpus.left_out)
        )

    async def _sft(self, corpus: Corpus, tuning: Tuning) -> Model:
        what = "answers from staff"
        approved = [question for question in corpus.train if question.reference]
        train = await self._examples.for_sft(approved, tuning)
        corpus = _noting_unused(corpus, approved, train)
        _require(train, self._minimums.sft, what)
        held_out = await self._examples.for_sft(corpus.held_out[-_MOST_HELD_OUT:], tuning)
        return await self._runner.train(JobPlan(Stage.SFT, Kind.ADAPTER, Method.SFT, train, held_out, corpus.left_out))

    async def _ppo(self, corpus: Corpus, tuning: Tuning) -> Model:
        start, reward = await self._newest(Kind.ADAPTER, Stage.SFT), await self._newest(Kind.REWARD, Stage.REWARD)
        if not (start and reward):
            missing = [stage for stage, model in ((Stage.REWARD, reward), (Stage.SFT, start)) if not model]
            raise NotReady("a model from " + " and one from ".join(f"`deskmate train {stage}`" for stage in missing))
        train = await self._examples.for_ppo(corpus.train[-_PPO_PROMPTS:], tuning)
        what = "rated questions"
        _require(train, self._minimums.ppo, what)
        held_out = await self._examples.for_ppo(corpus.held_out[-_MOST_HELD_OUT:], tuning)
        plan = JobPlan(Stage.PPO, Kind.ADAPTER, Method.PPO, train, held_out, corpus.left_out, start, reward)
        return await self._runner.train(plan)

    async def _preference(self, corpus: Corpus, tuning: Tuning) -> Model:
        minimum, what = self._minimums.preference, "ratings"
        pairs = await self._examples.for_dpo(corpus.train, tuning)
        thumbs = await self._examples.for_kto(corpus.train, tuning)
        corpus = _noting_unused(corpus, corpus.train, [*pairs, *thumbs])
        _require([*pairs, *thumbs], minimum, what)
        pairs, thumbs = (repeated_by_weight(rows, self._runner.seed) if rows else [] for rows in (pairs, thumbs))
        has_both_thumbs = len({example.fields["label"] for example in thumbs}) == 2
        plan = JobPlan(Stage.PREFERENCE, Kind.ADAPTER, Method.DPO, pairs, left_out=corpus.left_out)
        plan = replace(plan, start=await self._newest(Kind.ADAPTER, Stage.SFT))
        if not (pairs or has_both_thumbs):
            raise NotReady("both thumbs up and thumbs down, or rankings")
        if not has_both_thumbs:
            return await self._runner.train(plan)
        start = await self._runner.train(plan) if pairs else plan.start
        return await self._runner.train(replace(plan, method=Method.KTO, train=thumbs, start=start))

    async def _safety(self, corpus: Corpus) -> Model:
        reward = await self._reward(Stage.SAFETY, Kind.SAFETY_REWARD, corpus)
        pairs = await safety.pairs(self._examples, corpus, reward)
        plan = JobPlan(Stage.SAFETY, Kind.SAFETY_ADAPTER, Method.DPO, pairs, left_out=corpus.left_out, imitates=True)
        return await self._runner.train(replace(plan, reward=reward))

    async def _newest(self, kind: Kind, stage: Stage) -> Model | None:
        return await self._runner.pool.run(self._runner.registry.newest, self._runner.course_id, kind, stage=stage)


def _noting_unused(corpus: Corpus, offered: Sequence[RatedQuestion], used: Sequence[Example]) -> Corpus:
    unused = len(offered) - len({id(example.question) for example in used})
    return replace(corpus, left_out=corpus.left_out + Counter({_UNUSABLE: unused}))


def _require(examples: Sequence[Example], minimum: int, what: str) -> None:
    Need(f"{what} that give an example", ratings_in([example.question for example in examples]), minimum).require()
