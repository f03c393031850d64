"""Fits the confidence again for a tuned retriever, whose chances are not on the scale of the shipped one."""

from collections.abc import Sequence

import numpy as np

from deskmate.learning.examples import Examples
from deskmate.learning.marking import HOLDS_FROM, evidence_held
from deskmate.learning.topics import Topic
from deskmate.models.calibration import Features, logit, weights
from deskmate.models.registry import Model, Tuning

_PRIOR = 25.0  # The pull towards the shipped weights. They were fitted on thousands of questions.
_MOST_TOPICS = 150


async def refitted_confidence(examples: Examples, topics: Sequence[Topic], retriever: Model) -> dict[str, float]:
    async def step(topic: Topic) -> tuple[Features, Features, bool] | None:
        before, after = [
            await examples.rehearsal.evidence(topic.course_id, topic.question, tuning)
            for tuning in (Tuning(), Tuning(retriever=retriever))
        ]
        best = max(topic.answers, key=lambda answer: answer.weight)
        if not (before.features and after.features and best.weight > 0):
            return None
        return before.features, after.features, evidence_held(after.quoted, topic.question, best) >= HOLDS_FROM

    rows = [row for row in await examples.each("Refitting the confidence", topics[-_MOST_TOPICS:], step) if row]
    return refit(*zip(*rows, strict=True)) if rows else dict(weights("confidence"))


def refit(before: Sequence[Features], after: Sequence[Features], is_right: Sequence[bool]) -> dict[str, float]:
    """Rated questions are mostly those that have an answer, so on average it may grow more careful, never bolder."""
    shipped = weights("confidence")
    inputs = np.array([[1.0 if name == "bias" else row[name] for name in shipped] for row in after])
    prior = np.array(list(shipped.values()))
    fitted = prior.copy()
    for _ in range(200):
        chances = 1 / (1 + np.exp(-inputs @ fitted))
        slope = inputs.T @ (chances - is_right) + _PRIOR * (fitted - prior)
        # A quarter bounds the curvature, so no step overshoots.
        fitted -= np.linalg.solve(inputs.T @ inputs / 4 + _PRIOR * np.eye(len(prior)), slope)
    named = dict(zip(shipped, map(float, fitted), strict=True))
    named["bias"] -= max(float(np.mean(inputs @ fitted) - np.mean([logit(shipped, row) for row in before])), 0)
    return {name: round(weight, 4) for name, weight in named.items()}
