"""Sorts texts into the kinds of `examples.toml`, by ridge regression on the embeddings that search uses."""

import asyncio
import hashlib
import tempfile
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from deskmate.inference.encoders import Embedder, Vector

_SHRINKAGE = 0.3

Scores = dict[str, float]
"""For each kind: about 1 for a text that is just like its examples, and about 0 for one that is not."""


class Classifier:
    """One table of `examples.toml`. Its weights are fitted on first use, and kept beside the embedder."""

    def __init__(self, table: str, embedder: Embedder) -> None:
        self._examples, self._embedder = _tables()[table], embedder
        self._weights: Vector | None = None
        self._fitting = asyncio.Lock()

    async def scores(self, texts: Sequence[str]) -> list[Scores]:
        if not texts:
            return []
        vectors = await self._embedded(texts)
        async with self._fitting:
            if self._weights is None:
                self._weights = await self._kept_or_fitted()
        rows = vectors @ self._weights[:-1] + self._weights[-1]
        return [dict(zip(self._examples, map(float, row), strict=True)) for row in rows]

    async def _embedded(self, texts: Sequence[str]) -> Vector:
        vectors = np.array(await self._embedder.passages(texts))
        scaled: Vector = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return scaled

    async def _kept_or_fitted(self) -> Vector:
        digest = hashlib.sha256(repr((self._examples, _SHRINKAGE)).encode()).hexdigest()[:16]
        path = self._embedder.folder / f"holding-{digest}.npy"
        with suppress(OSError, ValueError, EOFError):
            kept: Vector = np.load(path)
            return kept
        weights = await self._fitted()
        # Where the cache is read-only, each process fits its own, which takes a few seconds.
        with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.save(written := Path(scratch, path.name), weights)
            written.replace(path)
        return weights

    async def _fitted(self) -> Vector:
        """A column for each kind. The last row holds the intercepts."""
        vectors = await self._embedded([text for texts in self._examples.values() for text in texts])
        targets = np.repeat(np.eye(len(self._examples)), [len(texts) for texts in self._examples.values()], axis=0)
        centred = vectors - vectors.mean(0)
        products = centred @ centred.T
        penalty = _SHRINKAGE * products.diagonal().mean() * np.eye(len(products))
        slopes = centred.T @ np.linalg.solve(products + penalty, targets - targets.mean(0))
        return np.vstack([slopes, targets.mean(0) - vectors.mean(0) @ slopes]).astype(np.float32)


def best(scores: Scores) -> str:
    return max(scores, key=scores.__getitem__)


@cache
def _tables() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))
