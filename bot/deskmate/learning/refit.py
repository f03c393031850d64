"""Fits the confidence again for a tuned retriever, on ratings that it has not seen."""

from collections.abc import Sequence

import numpy as np

from deskmate.inference.calibration import Features, weights
from deskmate.inference.registry import Model, Tuning
from deskmate.learning.examples import Examples
from deskmate.learning.grading import HOLDS_FROM, evidence_held
from deskmate.learning.topics import Topic

_PRIOR = 25.0  # The pull towards the shipped weights. They were fitted on thousands of questions.
_MOST_TOPICS = 150
_MISSES_BELOW = 0.15  # A quote that has more of a long answer is right in part, and teaches neither.


async def refitted_confidence(examples: Examples, topics: Sequence[Topic], retriever: Model) -> dict[str, float]:
    async def step(topic: Topic) -> tuple[Features, bool] | None:
        evidence = await examples.dry_run.evidence(topic.course_id, topic.question, Tuning(retriever=retriever))
        best = max(topic.answers, key=lambda answer: answer.weight)
        if not (evidence.features and best.weight > 0):
            return None
        held = evidence_held(evidence.quoted, topic.question, best)
        return None if _MISSES_BELOW <= held < HOLDS_FROM else (evidence.features, held >= HOLDS_FROM)

    rows = [row for row in await examples.each("Refitting the confidence", topics[-_MOST_TOPICS:], step) if row]
    return refit(*zip(*rows, strict=True)) if rows else dict(weights("confidence"))


def refit(measured: Sequence[Features], is_right: Sequence[bool]) -> dict[str, float]:
    shipped = weights("confidence")
    inputs = np.array([[1.0 if name == "bias" else row[name] for name in shipped] for row in measured])
    prior = np.array(list(shipped.values()))
    fitted = prior.copy()
    for _ in range(200):
        chances = 1 / (1 + np.exp(-inputs @ fitted))
        slope = inputs.T @ (chances - is_right) + _PRIOR * (fitted - prior)
        # A quarter bounds the curvature, so no step overshoots.
        fitted -= np.linalg.solve(inputs.T @ inputs / 4 + _PRIOR * np.eye(len(prior)), slope)
    return {name: round(float(weight), 4) for name, weight in zip(shipped, fitted, strict=True)}
