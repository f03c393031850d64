"""BM25 and dense search over what an audience may read, fused and reranked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deskmate.courses.access import READABLE_PASSAGES
from deskmate.knowledge.items import names_another_item
from deskmate.knowledge.query import in_documents_words, without_filler
from deskmate.knowledge.split import with_heading
from deskmate.messages import Audience, Source
from deskmate.models.encoders import Encoders
from deskmate.store.database import Pool, fetch_all

CANDIDATES = 40  # From each of the two searches.
RERANKED = 14
RESULTS = 10
# Fitted on the SyllabusQA training split, per unit of: cosine, BM25 over the best BM25, and the reranker's logit.
_COSINE_WEIGHT, _BM25_WEIGHT, _RERANKER_WEIGHT = 30.0, 1.2, 0.3
_OTHER_ITEM_PENALTY = 3.0


def terms_of(text: str) -> str:
    """SQL for the (term, occurrences) of a text expression.

    Letters are parted from digits and at slashes first, so that "HW3" meets "HW 3", and "exams/quizzes" is no path.
    """
    spaced = rf"regexp_replace({text}, '(?<=[[:alpha:]])(?=\d)|(?<=\d)(?=[[:alpha:]])|[/<>_-]', ' ', 'g')"
    return f"SELECT lexeme AS term, cardinality(positions) AS occurrences FROM unnest(to_tsvector('english', {spaced}))"


# Term statistics come from readable passages alone, so a score tells nothing about a hidden document.
_CANDIDATES = f"""
    WITH readable AS MATERIALIZED (SELECT id, term_count FROM ({READABLE_PASSAGES}) passages),
    corpus AS (SELECT count(*)::float8 AS size, greatest(avg(term_count), 1)::float8 AS usual_length FROM readable),
    asked AS ({terms_of("%(query)s")}),
    matches AS (
        SELECT readable.*, postings.occurrences, count(*) OVER (PARTITION BY term) AS spread
        FROM asked JOIN postings USING (term) JOIN readable ON readable.id = passage_id
        WHERE course_id = %(course_id)s),
    lexical AS (
        SELECT id, sum(ln(1 + (size - spread + 0.5) / (spread + 0.5))
                       * occurrences * 2.2 / (occurrences + 1.2 * (0.25 + 0.75 * term_count / usual_length))) AS bm25
        FROM matches, corpus GROUP BY id),
    scored AS MATERIALIZED (
        SELECT id, coalesce(bm25, 0) AS bm25, 1 - (embedding <=> %(vector)s) AS cosine
        FROM readable JOIN embeddings ON passage_id = id AND embedder = %(embedder)s LEFT JOIN lexical USING (id)),
    best AS (
        (SELECT * FROM scored ORDER BY cosine DESC, id LIMIT {CANDIDATES})
        UNION (SELECT * FROM scored WHERE bm25 > 0 ORDER BY bm25 DESC, id LIMIT {CANDIDATES}))
    SELECT passages.*, bm25, cosine FROM best JOIN ({READABLE_PASSAGES}) passages USING (id) ORDER BY id
"""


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
        self._pool = pool
        self._encoders = encoders

    async def find(self, course_id: int | None, audience: Audience, query: str) -> list[Hit]:
        """Best first. Empty only if the audience can read nothing in this course."""
        scope = {"course_id": course_id, "audience": audience, "embedder": self._encoders.embedder.name}
        query = without_filler(query)
        spelled_out = in_documents_words(query)
        vector = await self._encoders.embed_question(spelled_out)
        async with self._pool.connection() as connection:
            rows = await fetch_all(
                connection, _CANDIDATES, {**scope, "query": f"{query} {spelled_out}", "vector": vector}
            )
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
