"""Approximate vector indexes for large shelves: HNSW in pgvector, or a kind from a plugin.

An index only proposes passages. The search filters them for access, and scans the shelf if too few are left.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

import numpy as np
from numpy.typing import NDArray
from psycopg import sql

from deskmate.db.pool import Connection, Pool, fetch_all, fetch_one, fetch_value
from deskmate.documents.collections import SHELVED_PASSAGES, Shelf, lock_course
from deskmate.errors import DeskmateError, first_line
from deskmate.inference.encoders import Vector
from deskmate.plugin import IndexKind
from deskmate.plugins.loading import installed_plugins
from deskmate.settings import Settings

log = logging.getLogger(__name__)

HNSW_FROM = 20_000  # Passages. Below this a scan takes less time than the reranker does.
PROPOSED = 200
_BUILT_IN = ("auto", "exact", "hnsw")
OPERATORS = {"cosine": "<=>", "l2": "<->", "dot": "<#>"}
_OPERATOR_CLASSES = {"cosine": "vector_cosine_ops", "l2": "vector_l2_ops", "dot": "vector_ip_ops"}
_STALE_FROM = 0.1  # The share of a shelf that a plugin's index lacks.
_VECTORS = f"""
    FROM embeddings JOIN ({SHELVED_PASSAGES}) passages ON id = passage_id
    WHERE embeddings.course_id = %(course_id)s AND embedder = %(embedder)s
"""


@dataclass(frozen=True)
class _Loaded:
    index_id: UUID | None
    passage_ids: NDArray[np.int64]
    search: Callable[[Vector, int], Sequence[int]]


def plugin_kind(name: str) -> IndexKind:
    kinds: dict[str, IndexKind] = {
        kind.name: kind for plugin in installed_plugins() for kind in plugin.offers("indexes")
    }
    if name not in kinds:
        choices = ", ".join([*_BUILT_IN, *kinds])
        raise DeskmateError(f"Setting index: there is no kind named {name!r}. Choose from {choices}.")
    return kinds[name]


class Indexes:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._kind = settings.index
        if self._kind not in _BUILT_IN:
            plugin_kind(self._kind)
        self._metric = settings.metric
        self._loaded: dict[tuple[int, bool], _Loaded] = {}

    async def propose(self, connection: Connection, shelf: Shelf, vector: Vector) -> list[int] | None:
        """The ids of passages near the vector, whoever may read them. None if the shelf must be scanned."""
        if shelf.index_metric != self._metric or self._kind not in ("auto", shelf.index_kind):
            return None
        if shelf.index_kind == "hnsw":
            # Without the second setting, the planner may scan and sort instead.
            await connection.execute(f"SET LOCAL hnsw.ef_search = {PROPOSED}; SET LOCAL enable_sort = off")
            column, condition = _hnsw_parts(connection, shelf, len(vector))
            query = f"""SELECT passage_id FROM embeddings WHERE {condition.replace("%", "%%")}
                        ORDER BY {column} {OPERATORS[self._metric]} %s LIMIT {PROPOSED}"""
            rows = await fetch_all(connection, query, [vector])
            await connection.execute("SET LOCAL enable_sort = on")
            return [row["passage_id"] for row in rows]
        try:
            loaded = await self._load(connection, shelf)
            positions = await asyncio.to_thread(loaded.search, vector, PROPOSED)
            found: list[int] = loaded.passage_ids[list(positions)].tolist()
        except Exception as error:
            log.warning("The %s index failed, so the course is scanned: %s", shelf.index_kind, first_line(error))
            return None
        query = """SELECT passage_id FROM embeddings
                   WHERE course_id = %(course_id)s AND embedder = %(embedder)s AND passage_id > %(indexed_up_to)s"""
        return found + [row["passage_id"] for row in await fetch_all(connection, query, vars(shelf))]

    async def tend(self, shelf: Shelf) -> str:
        """Builds the index that the settings and the shelf's size call for, if it lacks it. Returns its kind."""
        async with self._pool.connection() as connection:
            await lock_course(connection, shelf.course_id)
            [counts] = await fetch_all(
                connection,
                f"""SELECT count(*) AS size, count(*) FILTER (WHERE id > %(indexed_up_to)s) AS unindexed,
                           max(id) AS newest,
                           (SELECT coalesce(length(indexed_passages) / 8, 0) FROM shelves
                            WHERE course_id = %(course_id)s AND english = %(english)s) AS indexed,
                           (SELECT reltuples FROM pg_class WHERE oid = 'passages'::regclass) AS estimated
                    {_VECTORS}""",
                vars(shelf),
            )
            kind = self._kind if self._kind != "auto" else "hnsw" if counts["size"] >= HNSW_FROM else "exact"
            kind = kind if counts["size"] else "exact"
            metric = None if kind == "exact" else self._metric
            has_removed = counts["indexed"] > counts["size"] - counts["unindexed"]
            is_stale = has_removed or counts["unindexed"] > _STALE_FROM * counts["size"]
            if counts["size"] > max(2 * counts["estimated"], 1000):
                # An embedded server may stop before autovacuum has seen a large upload.
                await connection.execute("ANALYZE documents, versions, passages, postings, embeddings")
            if (kind, metric) != (shelf.index_kind, shelf.index_metric) or is_stale:
                built: dict[str, Any] = {
                    "kind": kind,
                    "metric": metric,
                    "id": None,
                    "up_to": None,
                    "passages": None,
                    "data": None,
                }
                if kind != "exact":
                    log.info("Building the %s index of %s passages", kind, f"{counts['size']:,}")
                    built["id"] = index_id = uuid4()
                    if kind == "hnsw":
                        await self._build_hnsw(connection, shelf, index_id)
                    else:
                        built["passages"], built["data"] = await self._build_by_plugin(connection, shelf)
                        built["up_to"] = counts["newest"]
                await connection.execute(
                    """UPDATE shelves SET index_kind = %(kind)s, index_metric = %(metric)s, index_id = %(id)s,
                           indexed_up_to = %(up_to)s, indexed_passages = %(passages)b, index_data = %(data)b
                       WHERE course_id = %(course_id)s AND english = %(english)s AND embedder = %(embedder)s""",
                    {**vars(shelf), **built},
                )
        await self._drop_unused()
        return kind

    async def _build_hnsw(self, connection: Connection, shelf: Shelf, index_id: UUID) -> None:
        """One for each shelf. In an index of all courses, a course's filter would leave few of the nearest."""
        dimensions = await fetch_value(connection, f"SELECT vector_dims(embedding) {_VECTORS} LIMIT 1", vars(shelf))
        column, condition = _hnsw_parts(connection, shelf, dimensions)
        # Parallel workers share the graph through /dev/shm, which is small in a container.
        await connection.execute(
            "SET LOCAL maintenance_work_mem = '1GB'; SET LOCAL max_parallel_maintenance_workers = 0"
        )
        await connection.execute(
            f"""CREATE INDEX hnsw_{index_id.hex} ON embeddings
                USING hnsw ({column} {_OPERATOR_CLASSES[self._metric]}) WHERE {condition}""".encode()
        )

    async def _build_by_plugin(self, connection: Connection, shelf: Shelf) -> tuple[bytes, bytes]:
        kind = plugin_kind(self._kind)
        cursor = await connection.execute(f"SELECT passage_id, embedding {_VECTORS}", vars(shelf), binary=True)
        rows = await cursor.fetchall()
        vectors = np.stack([row["embedding"].to_numpy() for row in rows]).astype(np.float32)
        try:
            data = await asyncio.to_thread(kind.build, vectors, self._metric)
        except Exception as error:
            raise DeskmateError(
                f"The {kind.name} index could not be built: {first_line(error)}. Repair its plugin, or choose another."
            ) from error
        return np.array([row["passage_id"] for row in rows], "<i8").tobytes(), data

    async def _load(self, connection: Connection, shelf: Shelf) -> _Loaded:
        key = shelf.course_id, shelf.english
        if key not in self._loaded or self._loaded[key].index_id != shelf.index_id:
            query = "SELECT indexed_passages, index_data FROM shelves WHERE index_id = %s"
            if not (row := await fetch_one(connection, query, [shelf.index_id])):
                raise LookupError("it was replaced just now")
            search = await asyncio.to_thread(plugin_kind(shelf.index_kind).load, row["index_data"])
            self._loaded[key] = _Loaded(shelf.index_id, np.frombuffer(row["indexed_passages"], "<i8"), search)
        return self._loaded[key]

    async def _drop_unused(self) -> None:
        async with self._pool.connection() as connection:
            rows = await fetch_all(
                connection,
                """SELECT indexname FROM pg_indexes
                   WHERE schemaname = current_schema() AND tablename = 'embeddings' AND indexname ~ '^hnsw_\\w{32}$'
                   EXCEPT SELECT 'hnsw_' || replace(index_id::text, '-', '') FROM shelves""",
            )
            for row in rows:
                await connection.execute(f"DROP INDEX IF EXISTS {row['indexname']}")


def _hnsw_parts(connection: Connection, shelf: Shelf, dimensions: int) -> tuple[str, str]:
    """The index's expression and condition. A query uses the index only if it repeats both, with no parameters."""
    condition = sql.SQL("course_id = {} AND embedder = {}").format(shelf.course_id, shelf.embedder)
    return f"(embedding::vector({dimensions}))", condition.as_string(connection)
