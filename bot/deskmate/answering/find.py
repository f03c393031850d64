"""The step that finds: it searches for one question, and ranks the lines of the passages that it found."""

from dataclasses import replace

from deskmate.answering.confidence import ANSWERED_FROM
from deskmate.answering.evidence import Evidence, Run
from deskmate.answering.quote import choose_quote
from deskmate.answering.reward import reward_shift
from deskmate.db.pool import Pool
from deskmate.documents.scope import Scope
from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.inference.registry import Tuning
from deskmate.messages import Outcome
from deskmate.search.named_documents import documents_named, whole_document
from deskmate.search.rerank import rank_lines
from deskmate.search.search import Found, Search
from deskmate.search.tuned_rerank import Retuned, retuned
from deskmate.text.coursework import ITEM, names_another_item

_BEATS_NAMED_BY = 3.0  # In the reranker's logits.


class Finder:
    def __init__(self, pool: Pool, search: Search, encoders: Encoders) -> None:
        self._pool = pool
        self._search = search
        self._encoders = encoders

    async def evidence(self, scope: Scope, question: str, tuning: Tuning, *, is_concept: bool = False) -> Evidence:
        found = await self._find(scope, question)
        if not (untuned := await rank_lines(found, self._encoders)):
            return Evidence(found)
        tuning = tuning if found.english else Tuning()  # Only the English encoders are ever tuned.
        tuned = Retuned(untuned)
        if tuning.retriever:
            embedder = self._encoders.embedder(EMBEDDER)
            tuned = await retuned(scope.course_id, found.meaning, untuned, embedder, tuning.retriever.path)

        async def shift_for(quote: Run) -> float:
            text = "\n".join(line.text for line in quote)
            return tuned.shift_for(quote) + await reward_shift(self._encoders, tuning.reward, question, text)

        evidence = Evidence(found, ranked=tuned.ranked)
        return await choose_quote(self._pool, scope, evidence, untuned, shift_for, is_concept=is_concept)

    async def opening(self, scope: Scope, question: str, evidence: Evidence) -> Evidence:
        """To be summarized, a document need only be named. Its opening is the quote, if search found no better."""
        if evidence.outcome is Outcome.ANSWERED or not (names := await documents_named(self._pool, scope, question)):
            return evidence
        if not (first := next(iter(await whole_document(self._pool, scope, names[0])), None)):
            return evidence
        evidence = replace(evidence, outcome=Outcome.ANSWERED, confidence=ANSWERED_FROM, text="", notes=())
        return evidence.quoting([first.passage.lines])

    async def _find(self, scope: Scope, question: str) -> Found:
        """A question that names a document is searched in that one too, since its pages seldom repeat its name."""
        found = await self._search.find(scope, question)
        names = await documents_named(self._pool, scope, question)
        if not (names and found.hits) or (best := found.hits[0].passage).document in names:
            return found
        within = await self._search.find(replace(scope, names=names), " ".join(ITEM.sub(" ", question).split()))
        is_elsewhere = found.relevance > within.relevance + _BEATS_NAMED_BY
        return found if is_elsewhere and not names_another_item(question, best.source()) else within
