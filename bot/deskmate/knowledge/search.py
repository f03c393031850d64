"""BM25 and dense search over what an audience may read, fused and reranked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deskmate.knowledge.candidates import Candidates
from deskmate.knowledge.items import names_another_item
from deskmate.knowledge.query import in_documents_words, without_filler
from deskmate.knowledge.split import with_heading
from deskmate.messages import Audience, Source
from deskmate.models.encoders import Encoders
from deskmate.store.database import Pool

RERANKED = 14
RESULTS = 10
# Fitted on the SyllabusQA training split, per unit of: cosine, BM25 over the best BM25, and the reranker's logit.
_COSINE_WEIGHT, _BM25_WEIGHT, _RERANKER_WEIGHT = 30.0, 1.2, 0.3
_OTHER_ITEM_PENALTY = 3.0


@dataclass(frozen=True)
class Hit:
    source: Source
    lines: range
    """The passage's lines that `source` holds: those that no better hit has."""
    score: float
    relevance: float
    cosine: float
    bm25: float


def source_of(passage: dict[str, Any], lines: range | None = None) -> Source:
    text = "\n".join(passage["text"].split("\n")[lines.start : lines.stop]) if lines else passage["text"]
    return Source(passage["id"], passage["document"], passage["location"], passage["heading"], text)


class Search:
    def __init__(self, pool: Pool, encoders: Encoders) -> None:
        self._candidates = Candidates(pool, encoders)
        self._encoders = encoders

    async def find(self, course_id: int | None, audience: Audience, query: str) -> list[Hit]:
        """Best first. Empty only if the audience can read nothing in this course."""
        query = without_filler(query)
        spelled_out = in_documents_words(query)
        rows = await self._candidates.find(course_id, audience, f"{query} {spelled_out}", spelled_out)
        if not rows:
            return []
        bm25, cosine = (np.array([row[column] for row in rows]) for column in ("bm25", "cosine"))
        fused = _COSINE_WEIGHT * cosine + _BM25_WEIGHT * bm25 / max(bm25.max(), 1e-9)
        fused -= _OTHER_ITEM_PENALTY * np.array([names_another_item(query, source_of(row)) for row in rows])
        leaders = np.argsort(-fused, kind="stable")[:RERANKED]
        texts = [with_heading(rows[index]["heading"], rows[index]["text"]) for index in leaders]
        for index, relevance in zip(leaders, await self._encoders.relevance(spelled_out, texts), strict=True):
            rows[index] |= {"relevance": relevance, "score": float(fused[index]) + _RERANKER_WEIGHT * relevance}
        return _without_repeats(sorted((rows[index] for index in leaders), key=lambda row: -row["score"]))


def _without_repeats(ranked: list[dict[str, Any]]) -> list[Hit]:
    """Passages overlap, so each gives only the lines that no better one gave."""
    hits = []
    given: set[tuple[int, int]] = set()
    for row in ranked:
        places = [(row["version_id"], row["first_line"] + line) for line in range(row["text"].count("\n") + 1)]
        if new := [line for line, place in enumerate(places) if place not in given]:
            lines = range(new[0], new[-1] + 1)
            given.update(places)
            hits.append(Hit(source_of(row, lines), lines, row["score"], row["relevance"], row["cosine"], row["bm25"]))
    return hits[:RESULTS]
