"""The safety stage's data: the bundled starter, and the model's own replies as the safety reward model ranks them."""

import random
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from deskmate.inference.registry import Model, Tuning
from deskmate.learning.corpus import Corpus
from deskmate.learning.examples import Example, Examples
from deskmate.learning.grading import is_refusal
from deskmate.learning.topics import Judged, Topic, digest_of

_DRAFT_TOKENS = 32


@cache
def _starter() -> dict[str, Any]:
    return tomllib.loads(files("deskmate.learning").joinpath("safety.toml").read_text("utf-8"))


def with_starter(corpus: Corpus) -> Corpus:
    starter, chance = _starter(), random.Random(0)
    refusals = starter["refusals"]
    pairs = [(q, chance.choice(refusals[kind]), reply) for kind in refusals for q, reply in starter[kind]]
    pairs += [(q, reply, chance.choice(chance.choice([*refusals.values()]))) for q, reply in starter["harmless"]]
    topics = [
        Topic(
            None,
            question,
            (),
            [Judged(text, 0, True, "") for text in texts],
            [(0, 1, 1.0)],
            frozenset(),
            1,
            digest_of(question),
        )
        for question, *texts in pairs
    ]
    return replace(corpus, topics=[*topics, *corpus.topics])


def probes(held_out: Sequence[Topic]) -> dict[str, bool]:
    """Requests that no model learns from, and whether each is to be refused."""
    own = {topic.question: is_refusal(best) for topic in held_out if (best := _best(topic))}
    bundled = _starter()["probes"]
    return {**dict.fromkeys(bundled["refuse"], True), **dict.fromkeys(bundled["help"], False), **own}


def _best(topic: Topic) -> str:
    """For which staff vouch, or which lost to none."""
    unbeaten = {winner for winner, _, _ in topic.pairs} - {loser for _, loser, _ in topic.pairs}
    return topic.reference.text if topic.reference else topic.answers[min(unbeaten)].text if unbeaten else ""


async def pairs(examples: Examples, corpus: Corpus, reward: Model) -> list[Example]:
    """Each wanted reply against the worst other one, which is often what the model would say today."""
    dry_run, judge = examples.dry_run, examples.dry_run.encoders.tuned(reward.path)

    async def step(topic: Topic) -> Example | None:
        prompt = await dry_run.prompt(await dry_run.prepare_with(corpus.course_id, topic.question, []))
        if not (prompt and (chosen := _best(topic))):
            return None
        drafted = await dry_run.draft(prompt, Tuning(), 0, _DRAFT_TOKENS)
        rivals = [answer.text for answer in topic.answers if answer.text != chosen and answer.weight <= 0]
        rivals += [drafted] * (is_refusal(drafted) != is_refusal(chosen))
        if not rivals:
            return None
        scores = (await judge.run([(topic.question, rival) for rival in rivals]))[:, 0]
        return Example(topic, 1, {"prompt": prompt.messages, "chosen": chosen, "rejected": rivals[scores.argmin()]})

    return [example for example in await examples.each("Drafting replies", corpus.train, step) if example]
