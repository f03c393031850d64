"""Compares each new document with the rest of its course, and with itself.

Each statement costs one search, as a question does, and only the lines that the search finds are looked at. With the
limits below, the work for a document therefore does not depend on how many others the course has.
"""

import asyncio
import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from deskmate.conflicts import sql
from deskmate.conflicts.compare import clash_between, rivals_of
from deskmate.conflicts.records import store_conflict
from deskmate.conflicts.statements import Statement
from deskmate.db.pool import Pool
from deskmate.documents.collections import Collection
from deskmate.documents.passages import Pages, Place, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.inference.encoders import Encoders
from deskmate.messages import Audience
from deskmate.search.query_expansion import in_documents_words
from deskmate.search.retrieval import Retriever
from deskmate.text import keywords

MOST_STATEMENTS = 500
"""Of one document. Those on running the course come first, and among them those with a figure."""
MOST_PAIRS = 100
"""Of one document, the most alike first. A pair takes up to six calls of the entailment model."""
QUIET_SECONDS = 10
_NEAREST_LINES = 40
_ON_COURSE_FROM = 0.5


@dataclass(frozen=True)
class NewDocument:
    """A document that students can read, and whose current version has not been compared yet."""

    id: int
    course_id: int
    name: str
    version_id: int
    shown: str
    """Which of its held-back parts students see."""


async def new_documents(pool: Pool, course_id: int | None) -> list[NewDocument]:
    rows = await pool.run(sql.documents_to_compare, course_id=course_id, audience=Audience.STUDENTS)
    return [NewDocument(**row) for row in rows]


@dataclass(frozen=True)
class ConflictFinder:
    """Makes one pass over the new documents. It gives the encoders one text at a time, and so takes one thread."""

    pool: Pool
    retriever: Retriever
    encoders: Encoders
    gives_way: bool
    """Whether it pauses while students ask and while documents are being added."""
    _judged: set[frozenset[Place]] = field(default_factory=set)

    async def start(self, course_id: int | None) -> list[NewDocument]:
        """Returns the documents to compare. A `course_id` of None stands for all courses."""
        await self.pool.run(sql.forget_hidden_documents, audience=Audience.STUDENTS)
        return await new_documents(self.pool, course_id)

    async def compare(self, document: NewDocument) -> None:
        """Records the document's conflicts. If it is interrupted, the next pass starts this document again."""
        await self.pool.run(sql.delete_lapsed_conflicts, course_id=document.course_id)
        for alike, one, other in await self._pairs(document):
            await self._wait_for_quiet()
            if clash := await clash_between(self.encoders, one, other, alike):
                await self.pool.run(store_conflict, document.course_id, one, other, clash)
            self._judged.add(frozenset({one.line.place, other.line.place}))
        await self.pool.run(sql.mark_as_compared, **vars(document))

    async def _pairs(self, document: NewDocument) -> list[tuple[float, Statement, Statement]]:
        scope = Scope(document.course_id)
        if not (collection := next((one for one in await self.retriever.collections(scope) if one.english), None)):
            return []
        rows = await self.pool.run(sql.passages_of_version, **vars(scope), version_id=document.version_id)
        pairs = {}
        for statement in await asyncio.to_thread(_statements_in, rows):
            await self._wait_for_quiet()
            near = await self._lines_near(scope, collection, statement)
            for alike, other in await rivals_of(self.encoders, statement, near):
                if (places := frozenset({statement.line.place, other.line.place})) not in self._judged:
                    pairs[places] = alike, statement, other
        return sorted(pairs.values(), key=lambda pair: -pair[0])[:MOST_PAIRS]

    async def _lines_near(self, scope: Scope, collection: Collection, statement: Statement) -> list[Statement]:
        """Of the passages that a search for the statement finds, the lines that share its rarest words."""
        found = await self.retriever.find(scope, collection, statement.subject, statement.subject)
        shared = {
            line: sum(found.rarity.get(term, 0) for term in _terms(line.passage.document, line.in_context))
            for line in _as_written(found.passages)
        }
        return [
            Statement(line) for line in heapq.nlargest(_NEAREST_LINES, filter(shared.get, shared), shared.__getitem__)
        ]

    async def _wait_for_quiet(self) -> None:
        while self.gives_way and await self.pool.run(sql.is_busy, seconds=QUIET_SECONDS):
            await asyncio.sleep(QUIET_SECONDS / 2)


def _statements_in(rows: Iterable[dict[str, Any]]) -> list[Statement]:
    statements = [statement for line in _as_written(rows) if (statement := Statement(line)).can_clash]
    plain = [statement for statement in statements if statement.is_on_course]
    # In a document that is largely about running the course, any sentence may be a rule.
    chosen = statements if len(plain) >= _ON_COURSE_FROM * len(statements) else plain
    return sorted(chosen, key=lambda statement: (not statement.is_on_course, not statement.figures))[:MOST_STATEMENTS]


def _as_written(rows: Iterable[dict[str, Any]]) -> Pages:
    """Without staff's corrections, so that undoing a pick brings back every conflict that the line is in."""
    return Pages(StoredPassage.of({**row, "corrections": None}) for row in rows)


@lru_cache(maxsize=4096)
def _terms(document: str, text: str) -> set[str]:
    return keywords(in_documents_words(f"{document} {text}"))
