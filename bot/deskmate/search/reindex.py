"""Brings shelves in line with the settings: a changed embedder, metric or index kind, or a course that has grown."""

import asyncio
import logging
from dataclasses import dataclass

import psycopg

from deskmate.db.pool import Pool
from deskmate.documents.collections import Shelves, all_shelves
from deskmate.errors import DeskmateError, first_line
from deskmate.search.indexes import Indexes

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 600


@dataclass(frozen=True)
class Upkeep:
    pool: Pool
    shelves: Shelves
    indexes: Indexes

    async def re_embed(self, course_id: int | None = None) -> None:
        async with self.pool.connection() as connection:
            shelves = await all_shelves(connection, course_id)
        for shelf in shelves:
            await self.shelves.re_embed(shelf)

    async def tend_indexes(self, course_id: int | None = None) -> None:
        async with self.pool.connection() as connection:
            shelves = await all_shelves(connection, course_id)
        for shelf in shelves:
            await self.indexes.tend(shelf)

    async def run(self) -> None:
        """Until cancelled. What is left to do can be seen in the database, so it needs no job of its own."""
        while True:
            try:
                await self.re_embed()
                await self.tend_indexes()
            except (DeskmateError, psycopg.Error) as error:
                log.warning("Re-indexing stopped, and the present index goes on serving: %s", first_line(error))
            await asyncio.sleep(_PAUSE_SECONDS)
