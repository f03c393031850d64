"""A course has two collections of passages, one in English and one in other languages, each with one embedder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from deskmate.courses.catalog import course_id_of
from deskmate.db.pool import Connection, Pool
from deskmate.documents import sql
from deskmate.documents.revisions import fingerprint
from deskmate.documents.split import NewPassage, with_heading
from deskmate.documents.statistics import refresh_statistics
from deskmate.inference.encoders import Encoders, Vector
from deskmate.plugin import Metric
from deskmate.settings import Settings

log = logging.getLogger(__name__)

_BATCH = 256


@dataclass(frozen=True)
class Collection:
    course_id: int
    english: bool
    embedder: str
    index_kind: str
    index_metric: Metric | None
    index_id: UUID | None
    indexed_up_to: int | None
    languages: Sequence[str] = ()
    """The languages of its documents that are in scope, if it was loaded for a search."""


async def lock_course(connection: Connection, course_id: int | None) -> None:
    """Keeps others from changing the course's documents until the transaction ends. Searches are not blocked."""
    await sql.lock_course(connection, course_id=course_id)


class Collections:
    def __init__(self, pool: Pool, encoders: Encoders, settings: Settings) -> None:
        self._pool = pool
        self._encoders = encoders
        self._configured = {True: settings.embedder, False: settings.multilingual_embedder}

    async def all(self, course_id: int | None = None) -> list[Collection]:
        async with self._pool.connection() as connection:
            return [Collection(**row) for row in await sql.collections(connection, course_id=course_id)]

    async def embed(self, course: str, english: bool, passages: Sequence[NewPassage]) -> tuple[str, list[Vector]]:
        """Embeds passages with their collection's embedder, whose name it returns too. Known text is reused."""
        fingerprints = [fingerprint(passage) for passage in passages]
        async with self._pool.connection() as connection:
            course_id = await course_id_of(connection, course)
            embedder = await sql.collection_embedder(connection, course_id=course_id, english=english)
            embedder = embedder or self._configured[english]
            rows = await sql.known_embeddings(
                connection,
                fingerprints=fingerprints,
                headings=[passage.heading for passage in passages],
                texts=[passage.text for passage in passages],
                course_id=course_id,
                embedder=embedder,
            )
        vectors = {row["fingerprint"]: row["embedding"] for row in rows}
        new = {key: passage for key, passage in zip(fingerprints, passages, strict=True) if key not in vectors}
        texts = [with_heading(passage.heading, passage.text) for passage in new.values()]
        vectors |= zip(new, await self._encoders.embedder(embedder).passages(texts), strict=True)
        return embedder, [vectors[key] for key in fingerprints]

    async def uses_embedder(self, connection: Connection, course_id: int, english: bool, embedder: str) -> bool:
        """Whether the collection uses this embedder, which then holds for the transaction. Creates it if need be."""
        await lock_course(connection, course_id)
        await sql.create_collection(connection, course_id=course_id, english=english, embedder=embedder)
        return bool(await sql.collection_embedder(connection, course_id=course_id, english=english) == embedder)

    async def re_embed(self, collection: Collection) -> None:
        """Moves a collection to the embedder in the settings, if it has another. It can be interrupted and resumed.

        Searches use the old vectors until every passage has a new one.
        """
        embedder = self._configured[collection.english]
        if embedder == collection.embedder:
            return
        log.info("Embedding course %s again with %s", collection.course_id, embedder)
        target, after = {**vars(collection), "embedder": embedder}, 0
        while True:
            async with self._pool.connection() as connection:
                await lock_course(connection, collection.course_id)
                if not (rows := await sql.passages_to_embed(connection, **target, after=after, most=_BATCH)):
                    await sql.switch_embedder(connection, **target)
                    await refresh_statistics(connection, collection.course_id, embedder)
                    return
            texts = [with_heading(row["heading"], row["text"]) for row in rows]
            vectors = await self._encoders.embedder(embedder).passages(texts)
            async with self._pool.connection() as connection:
                await lock_course(connection, collection.course_id)
                await sql.insert_embeddings(
                    connection,
                    [{**target, "id": row["id"], "vector": vector} for row, vector in zip(rows, vectors, strict=True)],
                )
            after = rows[-1]["id"]  # Under the course's lock, passages that are added later get higher ids.
