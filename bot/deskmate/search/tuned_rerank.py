"""Adjusts the ranking of lines with what a course's ratings have taught, in two ways.

A layer on top of the embedder reorders the best lines, so no stored vector changes. And each line remembers the rated
questions that it answered, since students keep asking about the same few lines in new words. Both correct the usual
ranking and do not replace it, so a few ratings change little.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from deskmate.documents.passages import Line
from deskmate.inference.calibration import softmax
from deskmate.inference.encoders import Embedder, Vector
from deskmate.search.rerank import RankedLine

CONTENDERS = 24
COSINE_WEIGHT = 15.0
LAYER_FILE = "layer.safetensors"
_PRIOR_WEIGHT = 0.65
_PRECEDENTS = 50
_SUPPORT_IN_RANK = 6.0  # What a line's support adds to its logit.
# What like questions add to the log odds of a quote that holds their line, and take from one that does not.
_SUPPORT_IN_CONFIDENCE, _DOUBT_IN_CONFIDENCE = 3.0, 4.0


@dataclass(frozen=True)
class Precedent:
    """A rated question of the same course."""

    likeness: float
    """Up to 1. It is lower if only a student vouches for the lines."""
    line_keys: set[int]
    """The lines that answered it, and the course's mark. It has only that mark if staff said that none does."""


@dataclass(frozen=True)
class Retuned:
    ranked: Sequence[RankedLine]
    precedents: Sequence[Precedent] = ()

    def shift_for(self, quote: Sequence[Line]) -> float:
        """Doubt falls off faster than support, since most questions are a little like one with another answer."""
        keys = {line_key(line.in_context) for line in quote}
        doubt = max((one.likeness for one in self.precedents if keys.isdisjoint(one.line_keys)), default=0.0)
        return _SUPPORT_IN_CONFIDENCE * _support(self.precedents, keys) - _DOUBT_IN_CONFIDENCE * math.pow(doubt, 1.5)


def course_mark(course_id: int | None) -> str:
    """It is remembered like a line with each of a course's questions, since one retriever may serve several courses."""
    return f"\tasked in course {course_id}"


def line_key(text: str) -> int:
    """A line is remembered by its words, so that it survives a new version of its document unless it was changed."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7])


def contenders(ranked: Sequence[RankedLine]) -> tuple[list[str], list[float]]:
    """The texts of the best lines, and for each the prior logit to which the tuned score is added."""
    best = ranked[:CONTENDERS]
    return [entry.line.in_context for entry in best], [_PRIOR_WEIGHT * math.log(entry.chance + 1e-12) for entry in best]


def centred(vectors: Vector, mean: Vector) -> Vector:
    """Subtracts the mean and normalizes. All of e5's vectors point much the same way, so only the rest matters."""
    rest: Vector = (vectors - mean) / (np.linalg.norm(vectors - mean, axis=-1, keepdims=True) + 1e-9)
    return rest


@lru_cache(maxsize=64)
def _layer(path: Path) -> dict[str, Any]:
    return load_file(path)


async def retuned(
    course_id: int | None, question: str, ranked: Sequence[RankedLine], embedder: Embedder, path: Path
) -> Retuned:
    (lines, priors), layer = contenders(ranked), _layer(path)
    asked, vectors = await embedder.question(question), await embedder.lines(lines)
    own = centred(asked, layer["question_mean"])
    learnt = centred(vectors, layer["line_mean"]) @ (own @ layer["weight"])
    share = sum(entry.chance for entry in ranked[: len(lines)])
    chances = [share * chance for chance in softmax(priors + COSINE_WEIGHT * vectors @ asked + learnt)]
    chances += [entry.chance for entry in ranked[len(lines) :]]
    precedents = _precedents(layer, own, course_id)
    support = np.array([_support(precedents, {line_key(entry.line.in_context)}) for entry in ranked])
    chances = softmax(np.log(np.add(chances, 1e-12)) + _SUPPORT_IN_RANK * support)
    tuned = [replace(entry, chance=chance) for entry, chance in zip(ranked, chances, strict=True)]
    return Retuned(sorted(tuned, key=lambda entry: -entry.chance), precedents)


def _precedents(layer: dict[str, Any], question: Vector, course_id: int | None) -> list[Precedent]:
    """The nearest ones. A layer that an earlier release trained remembers no questions."""
    if not len(rows := np.flatnonzero(np.equal(layer.get("line_keys", []), line_key(course_mark(course_id))))):
        return []
    likeness = layer["trust"][rows] * np.maximum(layer["asked"][rows] @ question, 0) ** 2
    return [
        Precedent(float(likeness[n]), set(layer["line_keys"][layer["numbers"] == layer["numbers"][rows[n]]].tolist()))
        for n in np.argsort(-likeness)[:_PRECEDENTS]
    ]


def _support(precedents: Sequence[Precedent], keys: set[int]) -> float:
    return max((one.likeness for one in precedents if not keys.isdisjoint(one.line_keys)), default=0.0)
