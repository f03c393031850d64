"""What each stage learns from, what it starts from, and what it waits for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial

from deskmate.inference.registry import Kind, Model, Tuning
from deskmate.learning import safety
from deskmate.learning.corpus import Corpus
from deskmate.learning.examples import Example, Examples, repeated_by_weight, reward_examples
from deskmate.learning.job_folder import Method
from deskmate.learning.refit import refitted_confidence
from deskmate.learning.runner import Plan, Runner
from deskmate.learning.topics import STUDENT_CAP, Topic

_PPO_PROMPTS = 400
_HELD_OUT_TOPICS = 100
_REFIT_ONE_IN, _REFIT_FROM = 10, 140  # Those are kept from the layer, which would be too sure of them.
_UNUSABLE = "fit no prompt that is served, or say what its passages do not"


class Stage(StrEnum):
    """In the order of `train all`. The retriever precedes the generator, whose prompts hold what it finds."""

    REWARD = "reward"
    RETRIEVER = "retriever"
    SFT = "sft"
    PPO = "ppo"
    PREFERENCE = "preference"
    SAFETY = "safety"


class Waiting(Exception):
    """Its text says for what."""


class Stages:
    def __init__(self, runner: Runner, examples: Examples) -> None:
        self._runner, self._examples = runner, examples
        self._minimums = runner.settings.learning.minimums

    async def run(self, stage: Stage, corpus: Corpus, tuning: Tuning) -> Model:
        match stage:
            case Stage.REWARD:
                _require(corpus.topics, self._minimums.reward, "ratings", corpus)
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
        sides = {answer.weight > 0 for topic in corpus.train for answer in topic.answers if answer.weight}
        if len(sides) < 2 and not any(topic.pairs for topic in corpus.train):
            raise Waiting("both thumbs up and thumbs down, or rankings")
        train, held_out = reward_examples(corpus.train), reward_examples(corpus.held_out)
        return await self._runner.train(Plan(stage, kind, Method.REWARD, train, held_out, corpus.left_out))

    async def _retriever(self, corpus: Corpus) -> Model:
        require = partial(
            _require, minimum=self._minimums.retriever, what="ratings that point to a line", corpus=corpus
        )
        require([topic for topic in corpus.train if topic.course_id])
        is_ample = len(corpus.train) >= _REFIT_FROM
        spared = [t for t in corpus.train if t.course_id and is_ample and int(t.family[:8], 16) % _REFIT_ONE_IN == 0]
        families = {topic.family for topic in spared}
        train = await self._examples.choices([topic for topic in corpus.train if topic.family not in families])
        require([example.topic for example in train])
        plan = Plan(Stage.RETRIEVER, Kind.RETRIEVER, Method.RETRIEVER, train, left_out=corpus.left_out)
        model = await self._runner.train(replace(plan, also_used=[Example(topic, 1, {}) for topic in spared]))
        if model.confidence:
            return model
        confidence = await refitted_confidence(self._examples, spared, model)
        async with self._runner.pool.connection() as connection:
            return await self._runner.registry.update(connection, model, confidence=confidence)

    async def _sft(self, corpus: Corpus, tuning: Tuning) -> Model:
        what = "answers that staff approved, corrected or wrote"
        vouched = [topic for topic in corpus.train if topic.reference]
        _require(vouched, self._minimums.sft, what, corpus)
        train = await self._examples.imitation(vouched, tuning)
        corpus = _noting_unused(corpus, vouched, train)
        _require([example.topic for example in train], self._minimums.sft, what, corpus)
        held_out = await self._examples.imitation(corpus.held_out[-_HELD_OUT_TOPICS:], tuning)
        return await self._runner.train(Plan(Stage.SFT, Kind.ADAPTER, Method.SFT, train, held_out, corpus.left_out))

    async def _ppo(self, corpus: Corpus, tuning: Tuning) -> Model:
        start, reward = await self._newest(Kind.ADAPTER, Stage.SFT), await self._newest(Kind.REWARD, Stage.REWARD)
        if not (start and reward):
            missing = [stage for stage, model in ((Stage.REWARD, reward), (Stage.SFT, start)) if not model]
            raise Waiting("a model from " + " and one from ".join(f"`deskmate train {stage}`" for stage in missing))
        train = await self._examples.prompts(corpus.train[-_PPO_PROMPTS:], tuning)
        what = "rated questions that the documents answer"
        _require([example.topic for example in train], self._minimums.ppo, what, corpus)
        held_out = await self._examples.prompts(corpus.held_out[-_HELD_OUT_TOPICS:], tuning)
        plan = Plan(Stage.PPO, Kind.ADAPTER, Method.PPO, train, held_out, corpus.left_out, start, reward)
        return await self._runner.train(plan)

    async def _preference(self, corpus: Corpus, tuning: Tuning) -> Model:
        require = partial(_require, minimum=self._minimums.preference, what="ratings of answers from the documents")
        require(corpus.train, corpus=corpus)
        pairs, thumbs = [await find(corpus.train, tuning) for find in (self._examples.pairs, self._examples.thumbs)]
        corpus = _noting_unused(corpus, corpus.train, [*pairs, *thumbs])
        require([example.topic for example in (*pairs, *thumbs)], corpus=corpus)
        pairs, thumbs = (repeated_by_weight(rows, self._runner.seed) if rows else [] for rows in (pairs, thumbs))
        has_both_thumbs = len({example.fields["label"] for example in thumbs}) == 2
        plan = Plan(Stage.PREFERENCE, Kind.ADAPTER, Method.DPO, pairs, left_out=corpus.left_out)
        plan = replace(plan, start=await self._newest(Kind.ADAPTER, Stage.SFT))
        if not (pairs or has_both_thumbs):
            raise Waiting("both thumbs up and thumbs down, or rankings")
        if not has_both_thumbs:
            return await self._runner.train(plan)
        start = await self._runner.train(plan) if pairs else plan.start
        return await self._runner.train(replace(plan, method=Method.KTO, train=thumbs, start=start))

    async def _safety(self, corpus: Corpus) -> Model:
        reward = await self._reward(Stage.SAFETY, Kind.SAFETY_REWARD, corpus)
        pairs = await safety.pairs(self._examples, corpus, reward)
        plan = Plan(Stage.SAFETY, Kind.SAFETY_ADAPTER, Method.DPO, pairs, left_out=corpus.left_out, imitates=True)
        return await self._runner.train(replace(plan, reward=reward))

    async def _newest(self, kind: Kind, stage: Stage) -> Model | None:
        async with self._runner.pool.connection() as connection:
            return await self._runner.registry.newest(connection, self._runner.course_id, kind, stage=stage)


def _noting_unused(corpus: Corpus, offered: Sequence[Topic], used: Sequence[Example]) -> Corpus:
    unused = len(offered) - len({id(example.topic) for example in used})
    return replace(corpus, left_out=corpus.left_out + Counter({_UNUSABLE: unused}))


def _require(topics: Sequence[Topic], minimum: int, what: str, corpus: Corpus) -> None:
    count = int(sum(topic.count for topic in {id(topic): topic for topic in topics}.values()) + 1e-6)
    if count < minimum:
        reasons = [f"{number} {reason}" for reason, number in corpus.left_out.most_common()]
        reasons += [f"{len(corpus.held_out)} questions are held out"] * (
            bool(corpus.held_out) and topics is not corpus.topics
        )
        reasons += [f"a student's ratings beyond {STUDENT_CAP}"] * any(topic.count < 1 for topic in topics)
        raise Waiting(f"{minimum} {what}; it has {count}" + f". Not counted: {'; '.join(reasons)}" * bool(reasons))
