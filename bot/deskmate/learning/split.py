"""Holds some questions out of training, each with its paraphrases."""

from collections.abc import Sequence

import numpy as np

from deskmate.inference.encoders import Vector

HELD_OUT_ONE_IN = 5
PARAPHRASE_FROM = 0.93  # The cosine of two questions' e5 vectors.


def is_held_out(family: str) -> bool:
    return int(family, 16) % HELD_OUT_ONE_IN == 0


def families(digests: Sequence[str], vectors: Vector) -> list[str | None]:
    """For questions in the order in which they came, so that later ones never move an earlier one.

    A question joins the family of the closest before it. One that is close to both sides is used on neither.
    """
    found: list[str | None] = []
    is_used = np.zeros(len(digests), bool)
    for index, digest in enumerate(digests):
        cosines = vectors[:index] @ vectors[index]
        close = np.flatnonzero((cosines >= PARAPHRASE_FROM) & is_used[:index])
        kin = [family for other in close[np.argsort(-cosines[close], kind="stable")] if (family := found[other])]
        found.append(None if len(set(map(is_held_out, kin))) > 1 else next(iter(kin), digest))
        is_used[index] = found[-1] is not None
    return found
