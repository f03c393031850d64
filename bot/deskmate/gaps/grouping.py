"""Decides which questions make one gap.

This is much looser than `mean_the_same`, since nobody is given an answer by it: staff see each wording of a gap before
they answer. The thresholds were chosen on the training halves that benchmarks/gaps.py reads.
"""

import asyncio
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from deskmate.answering.same_question import differ_in_one_word, differ_outright, tidied
from deskmate.inference.encoders import PARAPHRASE, Encoders, Vector
from deskmate.text import words
from deskmate.text.coursework import ITEM, items
from deskmate.text.language import foreign_language_of

_ALIKE_FROM = 0.55  # The cosine with the closest wording in a gap.
_ALIKE_ON_AVERAGE_FROM = 0.5  # With all of its wordings, so that a gap does not drift from one subject to the next.
_FOREIGN_ALIKE_FROM = 0.9  # The model knows only English, and finds any two texts in another language alike.
_REST_ALIKE_FROM = 0.3
_SYNONYMS_FROM = 0.5
_NEAR_COPY_WORDS = 4  # Between questions that differ in more words than this, one unlike word says little.
_SETUP_FROM = 0.25  # The cosine with the mean of the examples.
_GAPS_TRIED, _WORDINGS_TRIED = 3, 10


@dataclass(frozen=True)
class Meaning:
    wording: str
    vector: Vector
    is_setup_trouble: bool


class Grouper:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._kinds: dict[str, Vector] = {}

    async def meaning_of(self, wording: str) -> Meaning:
        vector = await self._embed(wording)
        closeness = {kind: float(mean @ vector) for kind, mean in (await self._example_means()).items()}
        return Meaning(wording, vector, closeness["setup"] >= max(_SETUP_FROM, *closeness.values()))

    async def gap_for(self, asked: Meaning, gaps: Mapping[int, Sequence[Meaning]]) -> int | None:
        """The number of the gap that a question belongs in, or None if it opens a new one."""
        cosines = {number: [float(asked.vector @ one.vector) for one in gap] for number, gap in gaps.items()}
        nearest = sorted(gaps, key=lambda number: -max(cosines[number]))
        for number in nearest[:_GAPS_TRIED]:
            closest = gaps[number][int(np.argmax(cosines[number]))]
            if closest.wording == asked.wording or (
                np.mean(cosines[number]) >= _ALIKE_ON_AVERAGE_FROM
                and await self.are_alike(asked, closest)
                and not any(differ_outright(asked.wording, one.wording) for one in gaps[number][:_WORDINGS_TRIED])
            ):
                return number
        if not asked.is_setup_trouble:
            return None
        # Versions and error codes differ from one such message to the next, so only the work that they name counts.
        firsts = ((number, gaps[number][0]) for number in nearest)
        return next(
            (n for n, one in firsts if one.is_setup_trouble and items(one.wording) == items(asked.wording)), None
        )

    async def are_alike(self, one: Meaning, other: Meaning) -> bool:
        cosine = float(one.vector @ other.vector)
        if cosine < _ALIKE_FROM or differ_outright(one.wording, other.wording):
            return False
        if items(one.wording) and items(other.wording):
            # A shared name makes "When is quiz 2?" like "What is on quiz 2?", so the rest must be alike too.
            rests = [await self._embed(ITEM.sub("it", asked.wording)) for asked in (one, other)]
            if float(rests[0] @ rests[1]) < _REST_ALIKE_FROM:
                return False
        is_near_copy = len(set(words(one.wording)) ^ set(words(other.wording))) <= _NEAR_COPY_WORDS
        if is_near_copy and await differ_in_one_word(self._encoders, one.wording, other.wording, _SYNONYMS_FROM):
            return False
        return cosine >= _FOREIGN_ALIKE_FROM or not await asyncio.to_thread(foreign_language_of, one.wording)

    async def _embed(self, text: str) -> Vector:
        return await self._encoders.embedder(PARAPHRASE).question(tidied(text))

    async def _example_means(self) -> dict[str, Vector]:
        if not self._kinds:
            examples = tomllib.loads(files("deskmate.gaps").joinpath("examples.toml").read_text("utf-8"))
            sums = {kind: np.sum([await self._embed(text) for text in texts], 0) for kind, texts in examples.items()}
            self._kinds = {kind: total / np.linalg.norm(total) for kind, total in sums.items()}
        return self._kinds
