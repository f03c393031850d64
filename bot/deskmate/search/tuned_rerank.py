"""Adjusts the ranking of the best lines with a layer that was trained on ratings.

What is tuned is one layer on top of the embedder, so no stored vector changes. With a thousand ratings, that gained
more on other courses than tuning all of the reranker did. It corrects the usual ranking and does not replace it, so a
few ratings change little.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from deskmate.inference.calibration import softmax
from deskmate.inference.encoders import Embedder, Vector
from deskmate.search.rerank import RankedLine

CONTENDERS = 24
COSINE_WEIGHT = 15.0
LAYER_FILE = "layer.safetensors"
_PRIOR_WEIGHT = 0.65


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


async def retuned(question: str, ranked: Sequence[RankedLine], embedder: Embedder, path: Path) -> list[RankedLine]:
    (lines, priors), layer = contenders(ranked), _layer(path)
    asked, vectors = await embedder.question(question), await embedder.lines(lines)
    learnt = centred(vectors, layer["line_mean"]) @ (centred(asked, layer["question_mean"]) @ layer["weight"])
    chances = softmax(priors + COSINE_WEIGHT * vectors @ asked + learnt)
    best, rest = ranked[: len(lines)], ranked[len(lines) :]
    share = sum(entry.chance for entry in best)
    tuned = [replace(entry, chance=share * chance) for entry, chance in zip(best, chances, strict=True)]
    return sorted([*tuned, *rest], key=lambda entry: -entry.chance)
