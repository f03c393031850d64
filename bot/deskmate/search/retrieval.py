"""The passages worth ranking: the best by BM25 and the nearest by embedding, among those that may be read."""

from dataclasses import dataclass
from typing import Any

from deskmate.db.pool import Connection, Pool
from deskmate.documents.collections import Collection
from deskmate.documents.scope import Scope
from deskmate.inference.encoders import Encoders, Vector
from deskmate.plugin import Metric
from deskmate.search import sql
from deskmate.search.indexes import Indexes

CANDIDATES = 40  # From each of the two searches.


@dataclass(frozen=True)
class Shortlist:
    passages: list[dict[str, Any]]
    """Each with its `bm25`, its `document_bm25`, its `cosine` and, by the metric, its `nearness`."""
    rarity: dict[str, float]
    """The inverse frequency of each term that was asked for."""
    unseen: set[str]
    """The terms that no passage has."""


class Retriever:
    def __init__(self, pool: Pool, encoders: Encoders, indexes: Indexes, metric: Metric) -> None:
        self._pool = pool
        self._encoders = encoders
        self._indexes = indexes
        self._metric = metric

    async def collections(self, scope: Scope) -> list[Collection]:
        """The collections that have documents in scope, the English one first."""
        async with self._pool.connection() as connection:
            rows = await sql.collections_in_scope(connection, **vars(scope))
        return [Collection(**row) for row in rows]

    async def find(self, scope: Scope, collection: Collection, words: str, meaning: str) -> Shortlist:
        """The candidates for a question. BM25 looks for `words`, and the embedder for `meaning`."""
        vector = await self._encoders.embedder(collection.embedder).question(meaning)
        values = {**vars(collection), **vars(scope), "vector": vector, "metric": self._metric}
        async with self._pool.connection() as connection:
            nearest = await self.nearest(connection, scope, collection, vector)
            lexical = await sql.bm25_scores(connection, **values, words=words, nearest=nearest, most=CANDIDATES)
            scores = {id_: {"bm25": own, "document_bm25": whole} for id_, own, whole in lexical["scores"]}
            rows = await sql.passages_with_nearness(connection, **values, ids=list(scores))
        return Shortlist(
            [row | scores[row["id"]] for row in rows],
            {term: rarity for term, rarity, _ in lexical["terms"]},
            {term for term, _, spread in lexical["terms"] if not spread},
        )

    async def nearest(self, connection: Connection, scope: Scope, collection: Collection, vector: Vector) -> list[int]:
        """The ids of the nearest passages in scope, best first."""
        await sql.plan_each_search(connection)
        proposed = await self._indexes.propose(connection, collection, vector)
        values = {**vars(collection), **vars(scope), "vector": vector, "metric": self._metric, "most": CANDIDATES}
        rows = await sql.nearest_passages(connection, **values, proposed=proposed) if proposed else []
        if len(rows) < CANDIDATES:
            rows = await sql.nearest_passages(connection, **values, proposed=None)
        return [row["id"] for row in rows]
