"""Weights for intent and confidence. `benchmarks/calibrate.py` fits them and writes calibration.json."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike


@cache
def _weights(model: str) -> tuple[list[str], np.ndarray]:
    rows = json.loads(files("deskmate.conversation").joinpath("calibration.json").read_bytes())[model]
    return list(rows), np.array(list(rows.values()))


def probabilities(model: str, features: ArrayLike) -> dict[str, float]:
    """By class. Each class has a weight for each feature, and then its bias."""
    classes, weights = _weights(model)
    logits = weights @ np.append(features, 1.0)
    odds = np.exp(logits - logits.max())
    return dict(zip(classes, map(float, odds / odds.sum()), strict=True))
