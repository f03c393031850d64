"""A course's vector spaces: one shelf for English documents and one for the rest, each served by one embedder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from deskmate.courses.catalog import course_id_of
from deskmate.db.pool import Connection, Pool, fetch_all, fetch_value
from deskmate.documents.revisions import fingerprint
from deskmate.documents.split import Passage, with_heading
from deskmate.inference.encoders import Encoders, Vector
from deskmate.plugin import Metric
from deskmate.settings import Settings

log = logging.getLogger(__name__)

SHELF_COLUMNS = "course_id, english, embedder, index_kind, index_metric, index_id, indexed_up_to"
SHELVED_PASSAGES = """
    SELECT passages.* FROM documents JOIN versions ON versions.id = version_id JOIN passages USING (version_id)
    WHERE course_id = %(course_id)s AND (language = 'english') = %(english)s
"""
"""Whoever may read them, so it is for upkeep and never for a search."""
_BATCH = 256


@dataclass(frozen=True)
class Shelf:
    course_id: int
    english: bool
    embedder: str
    index_kind: str
    index_metric: Metric | None
    index_id: UUID | None
    indexed_up_to: int | None


async def lock_course(connection: Connection, course_id: int | None) -> None:
    """Until the transaction ends, nothing else changes its documents or shelves. Questions go on."""
    await connection.execute("SELECT FROM courses WHERE id = %s FOR NO KEY UPDATE", [course_id])


async def all_shelves(connection: Connection, course_id: int | None = None) -> list[Shelf]:
    query = f"SELECT {SHELF_COLUMNS} FROM shelves WHERE course_id = coalesce(%s, course_id) ORDER BY 1, 2"
    return [Shelf(**row) for row in await fetch_all(connection, query, [course_id])]


class Shelves:
    def __init__(self, pool: Pool, encoders: Encoders, settings: Settings) -> None:
        self._pool = pool
        self._encoders = encoders
        self._wanted = {True: settings.embedder, False: settings.multilingual_embedder}

    async def embed(self, course: str, english: bool, passages: Sequence[Passage]) -> tuple[str, list[Vector]]:
        """With the embedder that serves their shelf, which is named. Text that the course has seen costs nothing."""
        fingerprints = [fingerprint(passage) for passage in passages]
        async with self._pool.connection() as connection:
            course_id = await course_id_of(connection, course)
            embedder = await _serving(connection, course_id, english) or self._wanted[english]
            rows = await fetch_all(
                connection,
                """SELECT fingerprint, embedding FROM passages JOIN embeddings ON passage_id = id
                   WHERE fingerprint = ANY(%s) AND course_id = %s AND embedder = %s""",
                [fingerprints, course_id, embedder],
            )
        vectors = {row["fingerprint"]: row["embedding"] for row in rows}
        new = {key: passage for key, passage in zip(fingerprints, passages, strict=True) if key not in vectors}
        texts = [with_heading(passage.heading, passage.text) for passage in new.values()]
        vectors |= zip(new, await self._encoders.embedder(embedder).passages(texts), strict=True)
        return embedder, [vectors[key] for key in fingerprints]

    async def is_served_by(self, connection: Connection, course_id: int, english: bool, embedder: str) -> bool:
        """If so, it stays so until the transaction ends. A new shelf takes this embedder."""
        await lock_course(connection, course_id)
        await connection.execute(
            "INSERT INTO shelves (course_id, english, embedder) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
            [course_id, english, embedder],
        )
        return await _serving(connection, course_id, english) == embedder

    async def re_embed(self, shelf: Shelf) -> bool:
        """Moves a shelf to the embedder in the settings, if it has another. It can be cut short and resumed.

        The old vectors serve until every passage has a new one.
        """
        move: dict[str, Any] = {**vars(shelf), "wanted": self._wanted[shelf.english]}
        if move["wanted"] == shelf.embedder:
            return False
        log.info("Embedding course %s again with %s", shelf.course_id, move["wanted"])
        after = 0
        while rows := await self._next_or_switch(move, after):
            texts = [with_heading(row["heading"], row["text"]) for row in rows]
            vectors = await self._encoders.embedder(move["wanted"]).passages(texts)
            async with self._pool.connection() as connection:
                await lock_course(connection, shelf.course_id)
                await connection.cursor().executemany(
                    f"""INSERT INTO embeddings (passage_id, embedder, embedding, course_id)
                        SELECT id, %(wanted)s, %(vector)s, %(course_id)s FROM ({SHELVED_PASSAGES}) passages
                        WHERE id = %(id)s ON CONFLICT DO NOTHING""",
                    [{**move, "id": row["id"], "vector": vector} for row, vector in zip(rows, vectors, strict=True)],
                )
            after = rows[-1]["id"]  # Under the course's lock, passages that are added later get higher ids.
        return True

    async def _next_or_switch(self, move: dict[str, Any], after: int) -> list[dict[str, Any]]:
        async with self._pool.connection() as connection:
            await lock_course(connection, move["course_id"])
            rows = await fetch_all(
                connection,
                f"""SELECT id, heading, text FROM ({SHELVED_PASSAGES}) passages
                    WHERE id > %(after)s
                      AND NOT EXISTS (SELECT FROM embeddings WHERE passage_id = id AND embedder = %(wanted)s)
                    ORDER BY id LIMIT {_BATCH}""",
                {**move, "after": after},
            )
            if not rows:
                await connection.execute(
                    f"""WITH old AS (DELETE FROM embeddings WHERE embedder <> %(wanted)s
                                     AND passage_id IN (SELECT id FROM ({SHELVED_PASSAGES}) passages))
                        UPDATE shelves SET embedder = %(wanted)s, index_kind = 'exact', index_metric = NULL,
                            index_id = NULL, indexed_up_to = NULL, indexed_passages = NULL, index_data = NULL
                        WHERE course_id = %(course_id)s AND english = %(english)s""",
                    move,
                )
        return rows


async def _serving(connection: Connection, course_id: int | None, english: bool) -> str | None:
    query = "SELECT embedder FROM shelves WHERE course_id = %s AND english = %s"
    embedder: str | None = await fetch_value(connection, query, [course_id, english])
    return embedder
