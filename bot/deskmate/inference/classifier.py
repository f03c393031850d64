"""Small classifiers of short texts, which `benchmarks/classifiers.py` fits to the examples in `benchmarks/messages/`.

Each averages two judges: a linear one that reads a text's terms, and a network with one hidden layer that reads its
embedding. They make different mistakes, so together they raise far fewer false alarms than either does.
"""

import json
import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

import numpy as np

from deskmate.inference.calibration import softmax
from deskmate.inference.encoders import Vector

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+|\d+|[?:=(%]")
_FRAGMENT = 4


@cache
def weights(model: str) -> dict[str, Any]:
    fitted: dict[str, Any] = json.loads((files("deskmate.inference") / "classifiers" / f"{model}.json").read_bytes())
    return fitted | {"layers": [np.array(layer) for layer in fitted["layers"]]}


def terms(text: str) -> dict[str, float]:
    """The words, the pairs of words, and the fragments of words, which outlast a typo. Each has the same value."""
    plain = re.sub("['’]", "", text.casefold())
    tokens = ["0" if token.isdigit() else token for token in _TOKEN.findall(plain)]
    found = {*tokens, *map(" ".join, pairwise(["^", *tokens, "$"]))}
    for word in (f"<{token}>" for token in tokens):
        found.update(f"~{word[start : start + _FRAGMENT]}" for start in range(len(word) - _FRAGMENT + 1))
    return dict.fromkeys(found, len(found) ** -0.5)


def classify(model: str, text: str, vector: Vector | None = None) -> dict[str, float]:
    """The chance of each class. Without a vector, the text is judged by its terms alone."""
    fitted = weights(model)
    logits = np.array(fitted["bias"], float)
    for term, value in terms(text).items():
        if term in fitted["terms"]:
            logits += value * np.array(fitted["terms"][term])
    if vector is not None:
        first, second = fitted["layers"]  # The last row of each is its bias.
        hidden = np.maximum(np.append(vector, 1) @ first, 0)
        logits = (logits + np.append(hidden, 1) @ second) / 2
    return dict(zip(fitted["classes"], softmax(logits), strict=True))
