"""One comparison of a candidate with the current model, and whether its difference is beyond noise."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist, fmean

import numpy as np

BETTER_BELOW = 0.01  # The chance of so good a result from a candidate that is no better.
_WORSE_BELOW, _MOST_LOST = 0.2, 0.05  # A loss needs far less proof than a gain.
_SHUFFLES = 10_000
_FEWEST_DOWN = 10


class Demand(StrEnum):
    BETTER = "better"
    NO_WORSE = "no worse"
    NO_LOSS = "no loss at all"


@dataclass(frozen=True)
class Mark:
    """Of one question, where more is better."""

    family: str
    current: float
    candidate: float


@dataclass(frozen=True)
class Measure:
    name: str
    demand: Demand
    questions: int
    current: float
    candidate: float
    chance: float
    """Of so large a gain by luck, or for the other demands, of so large a loss."""
    is_met: bool


def measure(name: str, demand: Demand, marks: Sequence[Mark]) -> Measure:
    if not marks:
        return Measure(name, demand, 0, 0.0, 0.0, 1.0, demand is not Demand.BETTER)
    by_family = defaultdict(list)  # Paraphrases are one piece of evidence.
    for mark in marks:
        by_family[mark.family].append(mark.candidate - mark.current)
    gains = np.array([fmean(own) for own in by_family.values()])
    chance = _chance_of(gains if demand is Demand.BETTER else -gains)
    is_met = {
        Demand.BETTER: chance < BETTER_BELOW,
        Demand.NO_WORSE: chance >= _WORSE_BELOW and gains.sum() >= -max(_MOST_LOST * len(gains), 1),
        Demand.NO_LOSS: gains.sum() >= 0,
    }[demand]
    means = (round(fmean(getattr(mark, side) for mark in marks), 4) for side in ("current", "candidate"))
    return Measure(name, demand, len(gains), next(means), next(means), round(chance, 4), bool(is_met))


def _chance_of(gains: "np.ndarray[tuple[int], np.dtype[np.float64]]") -> float:
    """If the two models were alike, each gain could as well have been a loss."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SHUFFLES, len(gains)))
    return float(1 + np.sum(signs @ gains >= gains.sum() - 1e-9)) / (1 + _SHUFFLES)


def sense_of_thumbs(up: Sequence[float], down: Sequence[float]) -> Measure:
    """By Mann and Whitney's test on the relevance of the answers. Held-out thumbs cannot show that all are flipped."""
    name = "answers rated up are more to the point than those rated down"
    if not up or len(down) < max(_FEWEST_DOWN, len(up) / 5):
        return Measure(name, Demand.BETTER, 0, 0.5, 0.5, 1.0, is_met=True)
    share = float(np.mean((np.sign(np.subtract.outer(up, down)) + 1) / 2))
    spread = math.sqrt((len(up) + len(down) + 1) / (12 * len(up) * len(down)))
    chance = 1 - NormalDist(0.5, spread).cdf(share)
    return Measure(
        name, Demand.BETTER, len(up) + len(down), 0.5, round(share, 4), round(chance, 4), chance < BETTER_BELOW
    )
