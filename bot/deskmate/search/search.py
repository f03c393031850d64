"""Ranks passages: BM25 and dense search over what an audience may read, fused and reranked."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np

from deskmate.db.pool import Pool
from deskmate.documents.collections import Collection
from deskmate.documents.passages import Place, StoredPassage
from deskmate.documents.scope import Scope
from deskmate.documents.split import with_heading
from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.messages import AnswerSource
from deskmate.search.abbreviations import with_course_names
from deskmate.search.named_documents import lack_the_subject
from deskmate.search.other_items import with_problem_named
from deskmate.search.query_expansion import in_documents_words, without_filler
from deskmate.search.retrieval import Retriever, Shortlist
from deskmate.search.spelling import Speller
from deskmate.text import words
from deskmate.text.coursework import names_another_item
from deskmate.text.language import ENGLISH, language_among

RERANKED = 16
# The weights of nearness in standard deviations, of each BM25 relative to the best, and of the reranker's logit.
_NEARNESS_WEIGHT, _BM25_WEIGHT, _DOCUMENT_WEIGHT, _RERANKER_WEIGHT = 0.5, 1.2, 0.6, 0.3
_OTHER_ITEM_PENALTY = 3.0
_NEAR_COPY_FROM = 0.8  # Of a passage's words.
_OTHER_LANGUAGE_PENALTY = 2.0
# These are the reranker's logits. The collection in the other language is searched only if the first has nothing
# relevant, and wins only if it clearly has something.
_ENGLISH_IRRELEVANT_BELOW, _IRRELEVANT_BELOW, _RELEVANT_FROM = -8.0, -3.0, 0.0


@dataclass(frozen=True)
class Hit:
    passage: StoredPassage
    score: float
    nearness: float
    cosine: float
    bm25: float
    """Relative to the best passage's."""
    relevance: float | None = None


@dataclass(frozen=True)
class Found:
    query: str
    """The question, with its spelling corrected and its items named as the course names them."""
    hits: Sequence[Hit] = ()
    """Best first. Empty only if nothing is in scope."""
    others: Sequence[Hit] = ()
    """The passages that scored too low to be reranked."""
    near_copies: Sequence[Hit] = ()
    """Passages from the same file in another format. They are shown only if they disagree with a hit."""
    english: bool = True
    """Whether the hits are in English, which decides the reranker that scored them."""
    is_calibrated: bool = True
    """Whether the cosines are of the embedder that the confidence was fitted for."""
    rarity: Mapping[str, float] = field(default_factory=dict)
    unseen: Set[str] = frozenset()

    @cached_property
    def meaning(self) -> str:
        """The question as the embedder and the reranker were given it."""
        return in_documents_words(without_filler(self.query))

    @property
    def relevance(self) -> float:
        """The reranker's best logit."""
        return max((hit.relevance for hit in self.hits if hit.relevance is not None), default=-np.inf)

    def listing(self) -> list[tuple[AnswerSource, float]]:
        """The passages with their scores. Passages overlap, so each omits the lines that a better one has."""
        listed = []
        given: set[Place] = set()
        for hit in (*self.hits, *self.others):
            if new := [line.offset for line in hit.passage.lines if line.place not in given]:
                given.update(line.place for line in hit.passage.lines)
                listed.append((hit.passage.source(range(new[0], new[-1] + 1)), hit.score))
        return listed


class Search:
    def __init__(self, pool: Pool, retriever: Retriever, speller: Speller, encoders: Encoders) -> None:
        self._pool = pool
        self.retriever = retriever
        self.speller = speller
        self._encoders = encoders

    async def find(self, scope: Scope, query: str) -> Found:
        collections = await self.retriever.collections(scope)
        if not collections:
            return Found(query)
        query = await with_course_names(self._pool, scope, await self.speller.corrected(scope, query))
        languages = [language for collection in collections for language in collection.languages]
        language = await asyncio.to_thread(language_among, query, languages) if len(languages) > 1 else languages[0]
        first, *others = collections if language == ENGLISH else reversed(collections)
        best = await self._find_in(scope, first, query, language)
        if others and best.relevance < (_ENGLISH_IRRELEVANT_BELOW if best.english else _IRRELEVANT_BELOW):
            other = await self._find_in(scope, others[0], query, language)
            best = other if other.relevance >= _RELEVANT_FROM else best
        return best

    async def _find_in(self, scope: Scope, collection: Collection, query: str, language: str) -> Found:
        found = Found(query, english=collection.english, is_calibrated=collection.embedder == EMBEDDER)
        searched = f"{without_filler(query)} {found.meaning}"
        shortlist = await self.retriever.find(scope, collection, searched, found.meaning)
        if not shortlist.passages:
            return found
        fused, near_copies = _without_copies(_fused(shortlist, query, language))
        leaders, others = fused[:RERANKED], fused[RERANKED:]
        passages = [hit.passage for hit in leaders]
        texts = [with_heading(one.heading, with_problem_named(query, one, one.text)) for one in passages]
        relevances = await self._encoders.relevance(found.meaning, texts, english=found.english)
        hits = [
            replace(hit, relevance=relevance, score=hit.score + _RERANKER_WEIGHT * relevance)
            for hit, relevance in zip(leaders, relevances, strict=True)
        ]
        hits.sort(key=lambda hit: -hit.score)
        others = [replace(hit, score=hit.score + _RERANKER_WEIGHT * min(relevances)) for hit in others]
        return replace(
            found, hits=hits, others=others, near_copies=near_copies, rarity=shortlist.rarity, unseen=shortlist.unseen
        )


def _fused(shortlist: Shortlist, query: str, language: str) -> list[Hit]:
    rows = shortlist.passages
    nearness, bm25, document_bm25 = (
        np.array([row[column] for row in rows]) for column in ("nearness", "bm25", "document_bm25")
    )
    # In standard deviations, since each embedder and metric has a scale of its own.
    nearness = (nearness - nearness.max()) / max(nearness.std(), 1e-9)
    bm25, document_bm25 = (scores / max(scores.max(), 1e-9) for scores in (bm25, document_bm25))
    scores = _NEARNESS_WEIGHT * nearness + _BM25_WEIGHT * bm25 + _DOCUMENT_WEIGHT * document_bm25
    passages = [StoredPassage.of(row) for row in rows]
    elsewhere = lack_the_subject(query, passages)
    hits = []
    for index, (row, passage) in enumerate(zip(rows, passages, strict=True)):
        is_other = passage.id in elsewhere or names_another_item(query, passage.source())
        score = scores[index] - _OTHER_ITEM_PENALTY * is_other
        score -= _OTHER_LANGUAGE_PENALTY * (passage.language != language)
        hits.append(Hit(passage, float(score), float(nearness[index]), row["cosine"], float(bm25[index])))
    return sorted(hits, key=lambda hit: -hit.score)


def _without_copies(ranked: Sequence[Hit]) -> tuple[list[Hit], list[Hit]]:
    """Drops duplicate passages, as of one deck in PDF and PPTX. Near copies are returned apart: a date may differ."""
    first: dict[tuple[frozenset[str], tuple[str, ...]], Hit] = {}
    for hit in ranked:
        found = words(with_heading(hit.passage.heading, hit.passage.text))
        # Numbers must come in the same order, or two dates may have been swapped.
        first.setdefault((frozenset(found), tuple(filter(str.isdigit, found))), hit)
    kept: list[Hit] = []
    near_copies: list[Hit] = []
    seen: dict[PurePath, list[tuple[int, frozenset[str]]]] = defaultdict(list)
    for (found_words, _), hit in first.items():
        twins = seen[PurePath(hit.passage.document).with_suffix("")]
        others = (other for version, other in twins if version != hit.passage.version_id)
        if any(len(found_words & other) >= _NEAR_COPY_FROM * len(found_words) for other in others):
            near_copies.append(hit)
        else:
            kept.append(hit)
            twins.append((hit.passage.version_id, found_words))
    return kept, near_copies
