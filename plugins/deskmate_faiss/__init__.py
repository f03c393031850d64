"""Two compact vector indexes from faiss: locality-sensitive hashing and product quantization.

Both only propose candidates, which deskmate then ranks by their exact vectors.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deskmate.plugin import IndexKind, Metric, Vectors, hookimpl

_BITS_PER_DIMENSION = 2
_DIMENSIONS_PER_CODE = 4
_TRAINING_VECTORS = 10_000


@hookimpl
def deskmate_indexes() -> list[IndexKind]:
    return [IndexKind("lsh", build_lsh, load), IndexKind("pq", build_pq, load)]


def build_lsh(vectors: Vectors, metric: Metric) -> bytes:
    import faiss

    dimensions = vectors.shape[1]
    # Trained thresholds, because an embedder's vectors lie in a narrow cone that most planes through zero would miss.
    return _filled(faiss.IndexLSH(dimensions, dimensions * _BITS_PER_DIMENSION, True, True), vectors, metric)


def build_pq(vectors: Vectors, metric: Metric) -> bytes:
    import faiss

    count, dimensions = vectors.shape
    if count == 1:
        return _filled(faiss.IndexFlatL2(dimensions), vectors, metric)
    codes = dimensions // math.gcd(dimensions, _DIMENSIONS_PER_CODE)
    bits = min(8, int(math.log2(count)))  # Each centroid needs a vector.
    index = faiss.IndexPQ(dimensions, codes, bits, faiss.METRIC_INNER_PRODUCT if metric == "dot" else faiss.METRIC_L2)
    index.pq.cp.min_points_per_centroid = 1  # Otherwise faiss prints a warning for each code.
    return _filled(index, vectors, metric)


def _filled(index: Any, vectors: Vectors, metric: Metric) -> bytes:
    import faiss

    if metric == "cosine":
        index = faiss.IndexPreTransform(faiss.NormalizationTransform(vectors.shape[1]), index)
    index.train(vectors[np.random.default_rng(0).permutation(len(vectors))[:_TRAINING_VECTORS]])
    index.add(vectors)
    return bytes(faiss.serialize_index(index))


def load(data: bytes) -> Callable[[Vectors, int], Sequence[int]]:
    import faiss

    index = faiss.deserialize_index(np.frombuffer(data, np.uint8))

    def search(vector: Vectors, count: int) -> list[int]:
        _, [positions] = index.search(vector[np.newaxis], count)
        return [int(position) for position in positions if position >= 0]

    return search
