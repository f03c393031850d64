"""A course's documents: adding, replacing, listing and removing them."""

import asyncio
import hashlib
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from pathlib import PurePath
from typing import Literal

from deskmate.courses.catalog import course_id_of, create_course
from deskmate.errors import DeskmateError
from deskmate.knowledge.candidates import terms_of
from deskmate.knowledge.reading import read_blocks
from deskmate.knowledge.secrecy import looks_secret
from deskmate.knowledge.split import Passage, split, with_heading
from deskmate.messages import Audience
from deskmate.models.encoders import Encoders, Vector
from deskmate.store.database import Connection, Pool, fetch_all, fetch_one, fetch_value


@dataclass(frozen=True)
class Added:
    document: str
    status: Literal["added", "replaced", "unchanged"]
    audience: Audience
    passages: int
    held_back: bool = False
    """It was made staff-only because it looks like solutions or grades."""
    without_text: tuple[str, ...] = ()


@dataclass(frozen=True)
class Document:
    course: str
    document: str
    audience: str
    passages: int
    added_at: datetime


class Library:
    def __init__(self, pool: Pool, encoders: Encoders) -> None:
        self._pool = pool
        self._encoders = encoders

    async def add(
        self, course: str, name: str, data: bytes, audience: Audience | None = None, folder: str = ""
    ) -> Added:
        """Creates the course if need be. Nothing changes until the new version is complete.

        Without an `audience`, a staff-only document stays so, and so does one that looks like solutions.
        The name of the `folder` that it came from counts for that.
        """
        digest = hashlib.sha256(data).digest()
        if unchanged := await self._if_unchanged(course, name, digest, audience):
            return unchanged
        blocks = await read_blocks(name, data)
        passages = await asyncio.to_thread(split, blocks)
        if not passages:
            raise DeskmateError("it has no text; if it is a scan, run OCR on it first")
        texts = [with_heading(passage.heading, passage.text) for passage in passages]
        vectors = await self._encoders.embed_passages(texts)
        opening = "\n".join(passage.text for passage in passages[:2])
        held_back = audience is None and looks_secret(PurePath(folder, name), opening)
        audience = Audience.STAFF if held_back else audience

        async with self._pool.connection() as connection:
            course_id = await create_course(connection, course)
            [document] = await fetch_all(
                connection,
                """INSERT INTO documents (course_id, name, audience)
                   VALUES (%(course_id)s, %(name)s, coalesce(%(audience)s, 'students'))
                   ON CONFLICT (course_id, lower(name))
                   DO UPDATE SET name = excluded.name, audience = coalesce(%(audience)s, documents.audience)
                   RETURNING id, version_id, audience""",
                {"course_id": course_id, "name": name, "audience": audience},
            )
            version_id = await fetch_value(
                connection,
                "INSERT INTO versions (document_id, sha256, original) VALUES (%s, %s, %b) RETURNING id",
                [document["id"], digest, data],
            )
            # The name counts for BM25, since hw3.pdf may be all that says which homework it is.
            searched = [f"{PurePath(name).with_suffix('')}\n{text}" for text in texts]
            await self._index(connection, course_id, version_id, passages, searched, vectors)
            await connection.execute("UPDATE documents SET version_id = %s WHERE id = %s", [version_id, document["id"]])
            for index in ("postings", "embeddings"):
                await connection.execute(
                    f"DELETE FROM {index} WHERE passage_id IN (SELECT id FROM passages WHERE version_id = %s)",
                    [document["version_id"]],
                )
        with_text = {block.location for block in blocks if block.text.strip()}
        without_text = dict.fromkeys(block.location for block in blocks if block.location not in with_text)
        status: Literal["added", "replaced"] = "replaced" if document["version_id"] else "added"
        return Added(name, status, Audience(document["audience"]), len(passages), held_back, tuple(without_text))

    async def documents(self, course_id: int | None = None) -> list[Document]:
        async with self._pool.connection() as connection:
            rows = await fetch_all(
                connection,
                """SELECT courses.name AS course, documents.name AS document, audience, added_at,
                          (SELECT count(*) FROM passages WHERE version_id = versions.id) AS passages
                   FROM documents JOIN courses ON courses.id = course_id JOIN versions ON versions.id = version_id
                   WHERE course_id = coalesce(%s, course_id) ORDER BY 1, 2""",
                [course_id],
            )
        return [Document(**row) for row in rows]

    async def remove(self, course_id: int | None, names: list[str]) -> None:
        """All of them with every version, or none."""
        async with self._pool.connection() as connection:
            for name in names:
                query = "DELETE FROM documents WHERE course_id = %s AND lower(name) = lower(%s) RETURNING id"
                if not await fetch_value(connection, query, [course_id, name]):
                    rows = await fetch_all(connection, "SELECT name FROM documents WHERE course_id = %s", [course_id])
                    close = get_close_matches(name, [row["name"] for row in rows], 1, 0.5)
                    fix = f"Did you mean {close[0]}?" if close else "`deskmate docs` lists the names."
                    raise DeskmateError(f"This course has no document named {name}, so nothing was removed. {fix}")

    async def _if_unchanged(self, course: str, name: str, digest: bytes, audience: Audience | None) -> Added | None:
        async with self._pool.connection() as connection:
            row = await fetch_one(
                connection,
                """UPDATE documents SET audience = coalesce(%s, audience) FROM versions
                   WHERE course_id = %s AND lower(name) = lower(%s) AND versions.id = version_id AND sha256 = %s
                   RETURNING audience, (SELECT count(*) FROM passages WHERE version_id = versions.id) AS passages""",
                [audience, await course_id_of(connection, course), name, digest],
            )
        return Added(name, "unchanged", Audience(row["audience"]), row["passages"]) if row else None

    async def _index(
        self,
        connection: Connection,
        course_id: int,
        version_id: int,
        passages: list[Passage],
        texts: list[str],
        vectors: Vector,
    ) -> None:
        shared = {"course_id": course_id, "version_id": version_id, "embedder": self._encoders.embedder.name}
        await connection.cursor().executemany(
            f"""WITH terms AS ({terms_of("%(searched)s")}),
                passage AS (
                    INSERT INTO passages (version_id, first_line, location, heading, text, term_count)
                    SELECT %(version_id)s, %(first_line)s, %(location)s, %(heading)s, %(text)s,
                           coalesce(sum(occurrences), 0)
                    FROM terms RETURNING id),
                posted AS (INSERT INTO postings SELECT id, %(course_id)s, term, occurrences FROM passage, terms)
                INSERT INTO embeddings SELECT id, %(embedder)s, %(embedding)s FROM passage""",
            [
                {**shared, **vars(passage), "searched": text, "embedding": vector}
                for passage, text, vector in zip(passages, texts, vectors, strict=True)
            ],
        )
