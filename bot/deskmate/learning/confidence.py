"""Refits the weights of the answer confidence for a tuned retriever, on ratings that it was not trained on."""

from collections.abc import Sequence

import numpy as np

from deskmate.inference.calibration import Features, weights
from deskmate.inference.encoders import Vector
from deskmate.inference.registry import Model, Tuning
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.metrics import RIGHT_FROM, quote_recall
from deskmate.learning.rated_questions import RatedQuestion

_PRIOR = 25.0  # The L2 penalty for leaving the shipped weights, which were fitted on thousands of questions.
_MOST_QUESTIONS = 150
_MISSES_BELOW = 0.15  # A quote with a recall between this and RIGHT_FROM is partly right, and is not used.


async def refitted_confidence(
    examples: ExampleBuilder, questions: Sequence[RatedQuestion], retriever: Model
) -> dict[str, float]:
    async def step(question: RatedQuestion) -> tuple[Features, bool] | None:
        evidence = await examples.dry_run.evidence(question.course_id, question.text, Tuning(retriever=retriever))
        best = max(question.answers, key=lambda answer: answer.weight)
        if not (evidence.features and best.weight > 0):
            return None
        recall = quote_recall(evidence.quoted, question.text, best)
        return None if _MISSES_BELOW <= recall < RIGHT_FROM else (evidence.features, recall >= RIGHT_FROM)

    rows = [row for row in await examples.each("Refitting the confidence", questions[-_MOST_QUESTIONS:], step) if row]
    return refit(*zip(*rows, strict=True)) if rows else dict(weights("confidence"))


def refit(measured: Sequence[Features], is_right: Sequence[bool]) -> dict[str, float]:
    """Logistic regression, regularized towards the shipped weights."""
    from scipy.optimize import minimize  # It comes with the `train` extra.

    shipped = weights("confidence")
    inputs = np.array([[1.0 if name == "bias" else row[name] for name in shipped] for row in measured])
    prior, signs = np.array(list(shipped.values())), np.where(is_right, 1, -1)

    def loss(fitted: Vector) -> float:
        return float(np.logaddexp(0, -signs * (inputs @ fitted)).sum() + _PRIOR / 2 * np.sum((fitted - prior) ** 2))

    return {name: round(float(weight), 4) for name, weight in zip(shipped, minimize(loss, prior).x, strict=True)}
