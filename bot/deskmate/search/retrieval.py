"""The passages worth ranking: the best by BM25 and the nearest by embedding, among those that may be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deskmate.db.pool import Connection, Pool, fetch_all
from deskmate.documents.collections import SHELF_COLUMNS, Shelf
from deskmate.documents.scope import DOCUMENTS_IN_SCOPE, DOCUMENTS_ON_SHELF, PASSAGES_ON_SHELF, Scope
from deskmate.documents.terms import terms_of
from deskmate.inference.encoders import Encoders, Vector
from deskmate.plugin import Metric
from deskmate.search.indexes import OPERATORS, Indexes

CANDIDATES = 40  # From each of the two searches.


def _rarity(spread: str, size: str) -> str:
    return f"ln(1 + (greatest({size} - {spread}, 0) + 0.5) / ({spread} + 0.5))"


def _weight(size: str) -> str:
    """BM25 with k1 = 1.2 and b = 0.75, of a term among `size` texts."""
    return f"{_rarity('spread', size)} * occurrences * 2.2 / (occurrences + 0.3 + 0.9 * term_count * {size} / length)"


# Term statistics come from readable passages alone, so a score tells nothing about a hidden document.
_BM25 = f"""
    WITH shelved AS MATERIALIZED (SELECT version_id, passage_count, term_count FROM ({DOCUMENTS_ON_SHELF}) documents),
    corpus AS (
        SELECT count(*)::float8 AS documents, greatest(sum(passage_count), 1)::float8 AS passages,
               greatest(sum(term_count), 1)::float8 AS length
        FROM shelved),
    asked AS (
        SELECT DISTINCT term
        FROM unnest(%(languages)s::text[]) language, LATERAL ({terms_of("language", "%(words)s")}) terms),
    matches AS (
        SELECT id, version_id, term, term_count, occurrences, count(*) OVER (PARTITION BY term) AS spread
        FROM postings JOIN ({PASSAGES_ON_SHELF}) passages ON id = passage_id
        WHERE course_id = %(course_id)s AND term = ANY(ARRAY(SELECT term FROM asked))),
    document_matches AS (
        SELECT version_id, sum(occurrences) AS occurrences, count(*) OVER (PARTITION BY term) AS spread
        FROM matches GROUP BY version_id, term),
    document_scores AS (
        SELECT version_id, sum({_weight("documents")}) AS bm25
        FROM document_matches JOIN shelved USING (version_id), corpus GROUP BY version_id),
    scores AS (SELECT id, sum({_weight("passages")}) AS bm25 FROM matches, corpus GROUP BY id),
    chosen AS (
        (SELECT id FROM scores ORDER BY bm25 DESC, id LIMIT {CANDIDATES}) UNION SELECT unnest(%(nearest)s::bigint[])),
    spreads AS (SELECT term, count(id) AS spread FROM asked LEFT JOIN matches USING (term) GROUP BY term)
    SELECT ARRAY(SELECT json_build_array(id, coalesce(scores.bm25, 0), coalesce(document_scores.bm25, 0))
                 FROM chosen JOIN passages USING (id) LEFT JOIN scores USING (id)
                      LEFT JOIN document_scores USING (version_id)) AS scores,
           ARRAY(SELECT json_build_array(term, {_rarity("spread", "passages")}, spread) FROM spreads, corpus) AS terms
"""
_EMBEDDED = f"""
    FROM ({PASSAGES_ON_SHELF}) passages JOIN embeddings ON passage_id = id
    WHERE course_id = %(course_id)s AND embedder = %(embedder)s
"""


@dataclass(frozen=True)
class StockedShelf:
    """A shelf that holds something in scope."""

    shelf: Shelf
    languages: Sequence[str]


@dataclass(frozen=True)
class Shortlist:
    passages: list[dict[str, Any]]
    """Each with its `bm25`, its `document_bm25`, its `cosine` and, by the metric, its `nearness`."""
    rarity: dict[str, float]
    """The inverse frequency of each term that was asked for."""
    unseen: set[str]
    """The terms that no passage has."""


class Candidates:
    def __init__(self, pool: Pool, encoders: Encoders, indexes: Indexes, metric: Metric) -> None:
        self._pool = pool
        self._encoders = encoders
        self._indexes = indexes
        self._metric = metric
        self._distance = f"(embedding {OPERATORS[metric]} %(vector)s)"

    async def shelves(self, scope: Scope) -> list[StockedShelf]:
        """The English one first."""
        async with self._pool.connection() as connection:
            rows = await fetch_all(
                connection,
                f"""SELECT {SHELF_COLUMNS}, array_agg(language) AS languages
                    FROM shelves JOIN (SELECT DISTINCT language FROM ({DOCUMENTS_IN_SCOPE}) documents) stocked
                         ON english = (language = 'english')
                    WHERE course_id = %(course_id)s GROUP BY course_id, english ORDER BY english DESC""",
                vars(scope),
            )
        return [StockedShelf(languages=row.pop("languages"), shelf=Shelf(**row)) for row in rows]

    async def find(self, scope: Scope, stocked: StockedShelf, words: str, meaning: str) -> Shortlist:
        """BM25 looks for `words`, and the embedder for `meaning`."""
        vector = await self._encoders.embedder(stocked.shelf.embedder).question(meaning)
        values = {**vars(stocked.shelf), **vars(scope), "vector": vector}
        async with self._pool.connection() as connection:
            nearest = await self.nearest(connection, scope, stocked.shelf, vector)
            asked = {"languages": stocked.languages, "words": words, "nearest": nearest}
            [lexical] = await fetch_all(connection, _BM25, values | asked)
            scores = {id_: {"bm25": own, "document_bm25": whole} for id_, own, whole in lexical["scores"]}
            rows = await fetch_all(
                connection,
                f"""SELECT passages.*, 1 - (embedding <=> %(vector)s) AS cosine, -{self._distance} AS nearness
                    {_EMBEDDED} AND id = ANY(%(ids)s) ORDER BY id""",
                {**values, "ids": list(scores)},
            )
        return Shortlist(
            [row | scores[row["id"]] for row in rows],
            {term: rarity for term, rarity, _ in lexical["terms"]},
            {term for term, _, spread in lexical["terms"] if not spread},
        )

    async def nearest(self, connection: Connection, scope: Scope, shelf: Shelf, vector: Vector) -> list[int]:
        """The ids of the nearest passages in scope, best first."""
        # The best plan differs between a course of 50 passages and one of 50,000.
        await connection.execute("SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off")
        proposed = await self._indexes.propose(connection, shelf, vector)
        values = {**vars(shelf), **vars(scope), "vector": vector, "proposed": proposed}
        order = f"ORDER BY {self._distance}, id LIMIT {CANDIDATES}"
        rows = []
        if proposed:
            rows = await fetch_all(connection, f"SELECT id {_EMBEDDED} AND id = ANY(%(proposed)s) {order}", values)
        if len(rows) < CANDIDATES:
            rows = await fetch_all(connection, f"SELECT id {_EMBEDDED} {order}", values)
        return [row["id"] for row in rows]
