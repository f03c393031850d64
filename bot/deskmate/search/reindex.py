"""Updates collections after the embedder, metric or index kind was changed, or a course has grown."""

from dataclasses import dataclass

from deskmate.documents.collections import Collections
from deskmate.search.indexes import Indexes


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
