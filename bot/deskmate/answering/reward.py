"""Scores quotes and drafts with the course's reward model, once one has been promoted."""

from collections.abc import Sequence

import numpy as np

from deskmate.inference.encoders import Encoders
from deskmate.inference.registry import Model

# The model is trained on balanced thumbs, so its score is the log of a likelihood ratio. It counts for half, since the
# confidence already holds the opinion of the reranker that it was tuned from.
_WEIGHT, _MOST_SHIFT = 0.5, 1.5


async def rewards(encoders: Encoders, model: Model, question: str, answers: Sequence[str]) -> list[float]:
    return [float(row[0]) for row in await encoders.tuned(model.path).run([(question, text) for text in answers])]


async def reward_shift(encoders: Encoders, model: Model | None, question: str, answer: str) -> float:
    """What the reward model adds to the log odds that the answer is right."""
    [reward] = await rewards(encoders, model, question, [answer]) if model else [0.0]
    return float(np.clip(_WEIGHT * reward, -_MOST_SHIFT, _MOST_SHIFT))
