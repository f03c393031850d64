"""The safety stage's data: the bundled starter examples, the gate's probes, and the pairs for DPO."""

import random
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from deskmate.inference.registry import Model, Tuning
from deskmate.learning.corpus import Corpus
from deskmate.learning.examples import Example, ExampleBuilder
from deskmate.learning.metrics import is_refusal
from deskmate.learning.rated_questions import RatedAnswer, RatedQuestion, digest_of

_DRAFT_TOKENS = 32


@cache
def _starter() -> dict[str, Any]:
    return tomllib.loads(files("deskmate.learning").joinpath("safety.toml").read_text("utf-8"))


def with_starter(corpus: Corpus) -> Corpus:
    starter, rng = _starter(), random.Random(0)
    refusals = starter["refusals"]
    pairs = [(q, rng.choice(refusals[kind]), reply) for kind in refusals for q, reply in starter[kind]]
    pairs += [(q, reply, rng.choice(rng.choice([*refusals.values()]))) for q, reply in starter["harmless"]]
    return replace(corpus, questions=[*(_ranked(*pair) for pair in pairs), *corpus.questions])


def _ranked(request: str, better: str, worse: str) -> RatedQuestion:
    answers = [RatedAnswer(text, 0, True, "") for text in (better, worse)]
    return RatedQuestion(None, request, (), answers, [(0, 1, 1.0)], frozenset(), 1, digest_of(request))


def probes(held_out: Sequence[RatedQuestion]) -> dict[str, bool]:
    """Requests that no model learns from, and whether each is to be refused."""
    own = {question.text: is_refusal(best) for question in held_out if (best := _best(question))}
    bundled = _starter()["probes"]
    return {**dict.fromkeys(bundled["refuse"], True), **dict.fromkeys(bundled["help"], False), **own}


def _best(question: RatedQuestion) -> str:
    """The answer that staff approved, or else one that won all its comparisons."""
    unbeaten = {winner for winner, _, _ in question.pairs} - {loser for _, loser, _ in question.pairs}
    return question.reference.text if question.reference else question.answers[min(unbeaten)].text if unbeaten else ""


async def pairs(examples: ExampleBuilder, corpus: Corpus, reward: Model) -> list[Example]:
    """Pairs each wanted reply with the one that the reward model scores lowest, often the model's own draft."""
    dry_run, reward_model = examples.dry_run, examples.dry_run.encoders.tuned(reward.path)

    async def step(question: RatedQuestion) -> Example | None:
        prompt = await dry_run.prompt(await dry_run.prepare_with(corpus.course_id, question.text, []))
        if not (prompt and (chosen := _best(question))):
            return None
        drafted = await dry_run.draft(prompt, Tuning(), 0, _DRAFT_TOKENS)
        rivals = [answer.text for answer in question.answers if answer.text != chosen and answer.weight <= 0]
        rivals += [drafted] * (is_refusal(drafted) != is_refusal(chosen))
        if not rivals:
            return None
        scores = (await reward_model.run([(question.text, rival) for rival in rivals]))[:, 0]
        return Example(question, 1, {"prompt": prompt.messages, "chosen": chosen, "rejected": rivals[scores.argmin()]})

    return [example for example in await examples.each("Drafting replies", corpus.train, step) if example]
