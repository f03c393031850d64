"""The weights of the small linear models. `benchmarks/calibrate.py` fits them and writes calibration.json."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Features = Mapping[str, float]


@cache
def weights(model: str) -> dict[str, Any]:
    fitted: dict[str, Any] = json.loads(files("deskmate.inference").joinpath("calibration.json").read_bytes())[model]
    return fitted


def logit(model: str, features: Features) -> float:
    """Of a model with a weight for each feature by name."""
    return float(sum(weight * (1 if name == "bias" else features[name]) for name, weight in weights(model).items()))


def probability(model: str, features: Features, shift: float = 0.0) -> float:
    """`shift` is added to the log odds. It is the opinion of a model that was trained on the course's ratings."""
    return float(1 / (1 + np.exp(-logit(model, features) - shift)))


def probabilities(model: str, features: ArrayLike) -> dict[str, float]:
    """Of a model with several classes. Each has a weight for each feature, and then its bias."""
    rows = weights(model)
    return dict(zip(rows, softmax(np.array(list(rows.values())) @ np.append(features, 1.0)), strict=True))


def softmax(logits: ArrayLike) -> list[float]:
    odds = np.exp(logits - np.max(logits))
    return [float(chance) for chance in odds / odds.sum()]
