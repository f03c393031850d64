"""Updates collections after the embedder, metric or index kind was changed, or a course has grown."""

import asyncio
import logging
from dataclasses import dataclass

import psycopg

from deskmate.documents.collections import Collections
from deskmate.errors import DeskmateError, first_line
from deskmate.search.indexes import Indexes

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 600


@dataclass(frozen=True)
class Reindexer:
    collections: Collections
    indexes: Indexes

    async def re_embed(self, course_id: int | None = None) -> None:
        for collection in await self.collections.all(course_id):
            await self.collections.re_embed(collection)

    async def update_indexes(self, course_id: int | None = None) -> None:
        for collection in await self.collections.all(course_id):
            await self.indexes.update(collection)

    async def run(self) -> None:
        """Runs until cancelled. The database shows what is left to do, so no job is queued for it."""
        while True:
            try:
                await self.re_embed()
                await self.update_indexes()
            except (DeskmateError, psycopg.Error) as error:
                log.warning("Re-indexing stopped, and the present index goes on serving: %s", first_line(error))
            await asyncio.sleep(_PAUSE_SECONDS)
