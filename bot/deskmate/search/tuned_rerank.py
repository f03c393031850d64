"""Adjusts the ranking of lines with what a course's ratings have taught, in two ways.

A layer on top of the embedder reorders the best lines, so no stored vector changes. And each line remembers the rated
questions that it answered, since students keep asking about the same few lines in new words. Both correct the usual
ranking and do not replace it, so a few ratings change little.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from deskmate.documents.passages import Line, Place
from deskmate.inference.calibration import softmax
from deskmate.inference.encoders import Embedder, Vector
from deskmate.search.rerank import RankedLine

CONTENDERS = 24
COSINE_WEIGHT = 15.0
LAYER_FILE = "layer.safetensors"
_PRIOR_WEIGHT = 0.65
# What a line's support adds to its logit, and to the log odds of a quote that holds it.
_SUPPORT_IN_RANK, _SUPPORT_IN_CONFIDENCE = 6.0, 3.0
_DOUBT_IN_CONFIDENCE = 2.0


@dataclass(frozen=True)
class Retuned:
    ranked: Sequence[RankedLine]
    support: Mapping[Place, float] = field(default_factory=dict)
    """For a line, up to 1: how like this question the nearest one is that the line was rated as answering."""
    doubt: float = 0.0
    """Up to 1: how like this question the nearest one is of which staff said that the course has no answer."""

    def shift_for(self, quote: Sequence[Line]) -> float:
        support = max(self.support.get(line.place, 0.0) for line in quote)
        return _SUPPORT_IN_CONFIDENCE * support - _DOUBT_IN_CONFIDENCE * self.doubt


def no_answer_in(course_id: int | None) -> str:
    """Stands in for the right line of a question that the course's documents do not answer."""
    return f"\tno answer in course {course_id}"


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
    support = np.array([_support(layer, own, entry.line.in_context) for entry in ranked])
    chances = softmax(np.log(np.add(chances, 1e-12)) + _SUPPORT_IN_RANK * support)
    tuned = [replace(entry, chance=chance) for entry, chance in zip(ranked, chances, strict=True)]
    by_place = {entry.line.place: float(value) for entry, value in zip(ranked, support, strict=True)}
    doubt = _support(layer, own, no_answer_in(course_id))
    return Retuned(sorted(tuned, key=lambda entry: -entry.chance), by_place, doubt)


def _support(layer: dict[str, Any], question: Vector, line: str) -> float:
    """A layer that an earlier release trained remembers no lines."""
    if not len(rows := np.flatnonzero(np.equal(layer.get("line_keys", []), line_key(line)))):
        return 0.0
    return float(np.max(layer["trust"][rows] * np.maximum(layer["asked"][rows] @ question, 0) ** 2))
