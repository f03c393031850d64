"""Approximate vector indexes for large collections: HNSW in pgvector, or a kind from a plugin.

An index only proposes passages. The search filters them for access, and scans the collection if too few are left.
Each collection has its own HNSW index, because one over all courses misses neighbours when it is filtered by course.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

import numpy as np
from numpy.typing import NDArray
from psycopg.sql import SQL

from deskmate.db.pool import Connection, Pool, fetch_all
from deskmate.documents.collections import Collection, lock_course
from deskmate.errors import DeskmateError, first_line
from deskmate.inference.encoders import Vector
from deskmate.plugin import IndexKind
from deskmate.plugins.loading import installed_plugins
from deskmate.search import sql
from deskmate.settings import Settings

log = logging.getLogger(__name__)

HNSW_FROM = 20_000  # Passages. Below this a scan takes less time than the reranker does.
PROPOSED = 200
_BUILT_IN = ("auto", "exact", "hnsw")
_OPERATORS = {"cosine": "<=>", "l2": "<->", "dot": "<#>"}
_OPERATOR_CLASSES = {"cosine": "vector_cosine_ops", "l2": "vector_l2_ops", "dot": "vector_ip_ops"}
_STALE_FROM = 0.1  # A plugin's index is rebuilt when it lacks this share of the passages.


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

    async def propose(self, connection: Connection, collection: Collection, vector: Vector) -> list[int] | None:
        """The ids of passages near the vector, whoever may read them. None if the collection must be scanned."""
        if collection.index_metric != self._metric or self._kind not in ("auto", collection.index_kind):
            return None
        if collection.index_kind == "hnsw":
            # Without enable_sort = off, the planner may scan and sort instead of using the index.
            await connection.execute(f"SET LOCAL hnsw.ef_search = {PROPOSED}; SET LOCAL enable_sort = off")
            column, condition = _hnsw_parts(connection, collection, len(vector))
            query = f"""SELECT passage_id FROM embeddings WHERE {condition.replace("%", "%%")}
                        ORDER BY {column} {_OPERATORS[self._metric]} %s LIMIT {PROPOSED}"""
            rows = await fetch_all(connection, query, [vector])
            await connection.execute("SET LOCAL enable_sort = on")
            return [row["passage_id"] for row in rows]
        try:
            loaded = await self._load(connection, collection)
            positions = await asyncio.to_thread(loaded.search, vector, PROPOSED)
            found: list[int] = loaded.passage_ids[list(positions)].tolist()
        except Exception as error:
            log.warning("The %s index failed, so the course is scanned: %s", collection.index_kind, first_line(error))
            return None
        return found + [row["passage_id"] for row in await sql.unindexed_passages(connection, **vars(collection))]

    async def update(self, collection: Collection) -> None:
        """Builds the index that the settings and the collection's size call for, if it lacks it."""
        async with self._pool.connection() as connection:
            await lock_course(connection, collection.course_id)
            counts = await sql.index_counts(connection, **vars(collection))
            kind = self._kind if self._kind != "auto" else "hnsw" if counts["size"] >= HNSW_FROM else "exact"
            kind = kind if counts["size"] else "exact"
            metric = None if kind == "exact" else self._metric
            has_removed = counts["indexed"] > counts["size"] - counts["unindexed"]
            is_stale = has_removed or counts["unindexed"] > _STALE_FROM * counts["size"]
            if (kind, metric) != (collection.index_kind, collection.index_metric) or is_stale:
                built: dict[str, Any] = dict.fromkeys(("id", "up_to", "passages", "data"))
                if kind != "exact":
                    log.info("Building the %s index of %s passages", kind, f"{counts['size']:,}")
                    built["id"] = index_id = uuid4()
                    if kind == "hnsw":
                        await self._build_hnsw(connection, collection, index_id)
                    else:
                        built["passages"], built["data"] = await self._build_by_plugin(connection, collection)
                        built["up_to"] = counts["newest"]
                await sql.save_index(connection, **vars(collection), **built, kind=kind, metric=metric)
        await self._drop_unused()

    async def _build_hnsw(self, connection: Connection, collection: Collection, index_id: UUID) -> None:
        """Builds one collection's index. In an index of all courses, filtering by course would leave few neighbours."""
        dimensions = await sql.dimensions(connection, **vars(collection))
        column, condition = _hnsw_parts(connection, collection, dimensions)
        # Parallel workers share the graph through /dev/shm, which is small in a container.
        await connection.execute(
            "SET LOCAL maintenance_work_mem = '1GB'; SET LOCAL max_parallel_maintenance_workers = 0"
        )
        await connection.execute(
            f"""CREATE INDEX hnsw_{index_id.hex} ON embeddings
                USING hnsw ({column} {_OPERATOR_CLASSES[self._metric]}) WHERE {condition}""".encode()
        )

    async def _build_by_plugin(self, connection: Connection, collection: Collection) -> tuple[bytes, bytes]:
        kind = plugin_kind(self._kind)
        cursor = await connection.execute(sql.vectors.sql, vars(collection), binary=True)
        rows = await cursor.fetchall()
        vectors = np.stack([row["embedding"].to_numpy() for row in rows]).astype(np.float32)
        try:
            data = await asyncio.to_thread(kind.build, vectors, self._metric)
        except Exception as error:
            raise DeskmateError(
                f"The {kind.name} index could not be built: {first_line(error)}. Repair its plugin, or choose another."
            ) from error
        return np.array([row["passage_id"] for row in rows], "<i8").tobytes(), data

    async def _load(self, connection: Connection, collection: Collection) -> _Loaded:
        key = collection.course_id, collection.english
        if key not in self._loaded or self._loaded[key].index_id != collection.index_id:
            if not (row := await sql.stored_index(connection, index_id=collection.index_id)):
                raise LookupError("it was replaced just now")
            search = await asyncio.to_thread(plugin_kind(collection.index_kind).load, row["index_data"])
            self._loaded[key] = _Loaded(collection.index_id, np.frombuffer(row["indexed_passages"], "<i8"), search)
        return self._loaded[key]

    async def _drop_unused(self) -> None:
        async with self._pool.connection() as connection:
            for row in await sql.unused_hnsw_indexes(connection):
                await connection.execute(f"DROP INDEX IF EXISTS {row['indexname']}")


def _hnsw_parts(connection: Connection, collection: Collection, dimensions: int) -> tuple[str, str]:
    """The index's expression and condition. A query uses the index only if it repeats both, with no parameters."""
    condition = SQL("course_id = {} AND embedder = {}").format(collection.course_id, collection.embedder)
    return f"(embedding::vector({dimensions}))", condition.as_string(connection)
