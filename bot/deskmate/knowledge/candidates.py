"""The passages worth ranking: the best by BM25 and the nearest by embedding, among those that may be read."""

from typing import Any

from deskmate.courses.access import READABLE_PASSAGES
from deskmate.messages import Audience
from deskmate.models.encoders import Encoders
from deskmate.store.database import Pool, fetch_all

CANDIDATES = 40  # From each of the two searches.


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


class Candidates:
    def __init__(self, pool: Pool, encoders: Encoders) -> None:
        self._pool = pool
        self._encoders = encoders

    async def find(self, course_id: int | None, audience: Audience, words: str, meaning: str) -> list[dict[str, Any]]:
        """Passages with their `bm25` for `words`, and their `cosine` to `meaning`."""
        scope = {"course_id": course_id, "audience": audience, "embedder": self._encoders.embedder.name}
        vector = await self._encoders.embed_question(meaning)
        async with self._pool.connection() as connection:
            return await fetch_all(connection, _CANDIDATES, {**scope, "query": words, "vector": vector})
