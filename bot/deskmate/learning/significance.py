"""The gate's statistics: whether a candidate differs from the current model by more than noise.

scipy comes with the `train` extra, so it is imported only where it is used.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

import numpy as np

BETTER_BELOW = 0.01  # The p-value under which a gain counts as real.
_WORSE_BELOW, _MOST_LOST = 0.2, 0.05  # A loss needs far less proof than a gain: a p-value, or a mean loss.
_FEWEST_DOWN = 10


class Demand(StrEnum):
    BETTER = "better"
    NO_WORSE = "no worse"
    NO_LOSS = "no loss at all"


@dataclass(frozen=True)
class PairedScore:
    """The two models' scores on one question. Higher is better."""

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
    """The one-sided p-value: of the gain if the demand is BETTER, and otherwise of the loss."""
    is_met: bool


def measure(name: str, demand: Demand, scores: Sequence[PairedScore]) -> Measure:
    """Runs a paired permutation test. The paraphrases of a question count as one observation."""
    from scipy.stats import permutation_test

    if not scores:
        return Measure(name, demand, 0, 0.0, 0.0, 1.0, demand is not Demand.BETTER)
    by_family = defaultdict(list)
    for score in scores:
        by_family[score.family].append(score.candidate - score.current)
    gains = [fmean(own) for own in by_family.values()]
    sample = [*gains, 0.0]  # scipy refuses a single observation, and a zero does not change the result.
    side = "greater" if demand is Demand.BETTER else "less"
    p_value = float(permutation_test([sample], np.sum, permutation_type="samples", alternative=side, rng=0).pvalue)
    is_met = {
        Demand.BETTER: p_value < BETTER_BELOW,
        Demand.NO_WORSE: p_value >= _WORSE_BELOW and sum(gains) >= -max(_MOST_LOST * len(gains), 1),
        Demand.NO_LOSS: sum(gains) >= 0,
    }[demand]
    current, candidate = fmean(score.current for score in scores), fmean(score.candidate for score in scores)
    return Measure(name, demand, len(gains), round(current, 4), round(candidate, 4), round(p_value, 4), is_met)


def thumbs_check(up: Sequence[float], down: Sequence[float]) -> Measure:
    """Detects flipped or random thumbs, which a held-out set shares, by a Mann-Whitney test on answers' relevance."""
    from scipy.stats import mannwhitneyu

    name = "answers rated up are more to the point than those rated down"
    if not up or len(down) < max(_FEWEST_DOWN, len(up) / 5):
        return Measure(name, Demand.BETTER, 0, 0.5, 0.5, 1.0, is_met=True)
    wins, p_value = map(float, mannwhitneyu(up, down, alternative="greater"))
    share = round(wins / (len(up) * len(down)), 4)
    return Measure(name, Demand.BETTER, len(up) + len(down), 0.5, share, round(p_value, 4), p_value < BETTER_BELOW)
