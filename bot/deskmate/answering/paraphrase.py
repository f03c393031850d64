"""The language model's opinion on a paraphrase that is too loose for the quick test in same_question.py.

The model overlooks a word that narrows a question, as in "the revised proposal", and it takes "Is it free?" for "Do we
pay?", although "Yes" would then be wrong. The entailment model sees both, so it keeps a veto. The thresholds let
through none of the near misses in benchmarks/messages/pairs.train.tsv.
"""

import asyncio

from deskmate.answering.prompts import Prompt, template
from deskmate.answering.same_question import are_english, differ_in_substance, stands_alone, tidied
from deskmate.courses.rules import Rules
from deskmate.inference.calibration import softmax
from deskmate.inference.encoders import Encoders
from deskmate.inference.engine.protocol import Engine

_ALIKE_FROM = 0.5  # The cosine of the two questions.
_ENTAILS_FROM, _CONTRADICTS_FROM = 0.1, 0.5  # The entailment model's chances, in each direction.
_SAME_FROM = 0.65  # The language model's chance, in each order.


async def look_alike(encoders: Encoders, one: str, other: str) -> bool:
    """Whether they are worth comparing with `is_paraphrase`. It takes a few milliseconds."""
    return (
        stands_alone(one)
        and stands_alone(other)
        and await encoders.likeness(tidied(one), tidied(other)) >= _ALIKE_FROM
        and not differ_in_substance(one, other)
    )


async def is_paraphrase(engine: Engine, encoders: Encoders, one: str, other: str) -> bool:
    """Whether two questions that `look_alike` ask the same. The model reads about 30 tokens for each order."""
    ours, theirs = (" ".join(tidied(question).split()) for question in (one, other))
    orders = (ours, theirs), (theirs, ours)
    for first, second in orders:
        inference = await encoders.infer(first, second)
        if inference.entails < _ENTAILS_FROM or inference.contradicts >= _CONTRADICTS_FROM:
            return False
    # A course's own instructions are left out of the prompt, because they would shift the chances.
    style = await asyncio.to_thread(template, "same", Rules())
    for first, second in orders:
        generation = Prompt(style, f"A: {first}\nB: {second}").generation(1)
        if await engine.count(generation.messages) >= await engine.start():
            return False
        if softmax(await engine.weigh(generation, ("Same", "Different")))[0] < _SAME_FROM:
            return False
    return await are_english(one, other)
