"""The step that finds: for one question, what to quote, what else was found, and how far to trust it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

from deskmate.answering import wording
from deskmate.answering.confidence import features, judge
from deskmate.answering.disagreement import Disagreement, disagreement
from deskmate.db.pool import Pool
from deskmate.documents.passages import Line, Pages, Place, sources_of
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.inference.calibration import Features
from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.inference.registry import Model
from deskmate.messages import Outcome, Source
from deskmate.search.excerpts import Excerpt, excerpts, with_context
from deskmate.search.named_documents import documents_named
from deskmate.search.rerank import RankedLine, rank_lines
from deskmate.search.search import Found, Search
from deskmate.search.tuned_rerank import retuned
from deskmate.search.widen import pages_around, room_for_list, whole_code, whole_list
from deskmate.text.coursework import ITEM, names_another_item

DOCUMENTS_LISTED = 10
_QUOTED_EXCERPTS = 3
_RIVAL_FROM = 0.15  # An excerpt with this much of the best one's chance is quoted too.
_BEATS_NAMED_BY = 3.0  # In the reranker's logits.

Run = Sequence[Line]


@dataclass(frozen=True)
class Evidence:
    found: Found
    outcome: Outcome = Outcome.NOT_FOUND
    confidence: float = 0.0
    quoted: Sequence[Source] = ()
    lines: Run = ()
    """Those of the quote."""
    outdated: Set[Place] = frozenset()
    """Lines of the quote that a newer text has changed. The model does not read them."""
    others: Sequence[Source] = ()
    text: str = ""
    notes: Sequence[str] = ()
    is_disputed: bool = False
    """The documents disagree and neither is newer, so the model must not choose."""
    tool: Sequence[str] | None = None
    """The plugin, the tool and the result of a sum that the text rests on."""
    features: Features | None = None
    """What the confidence rests on."""
    ranked: Sequence[RankedLine] = ()

    @property
    def standing_lines(self) -> list[Line]:
        return [line for line in self.lines if line.place not in self.outdated]

    @property
    def pages(self) -> Pages:
        return _pages_of(self.found)

    def quoting(self, runs: Sequence[Run]) -> "Evidence":
        quoted = [source for run in runs for source in sources_of(run)]
        return replace(self, quoted=quoted, lines=[line for run in runs for line in run])


class Finder:
    def __init__(self, pool: Pool, search: Search, encoders: Encoders) -> None:
        self._pool = pool
        self._search = search
        self._encoders = encoders

    async def evidence(
        self, scope: Scope, question: str, *, is_concept: bool = False, retriever: Model | None = None
    ) -> Evidence:
        found = await self._find(scope, question)
        ranked = await rank_lines(found, self._encoders)
        if not ranked:
            return Evidence(found)
        retriever = retriever if found.english else None  # It is the English embedder that was tuned.
        untuned = ranked  # A tuned retriever is sure of something even where the documents have nothing.
        if retriever:
            ranked = await retuned(found.meaning, ranked, self._encoders.embedder(EMBEDDER), retriever.path)
        pages = _pages_of(found)
        runs = excerpts(ranked, pages)
        quoted = [run.lines for run in _worth_quoting(found.query, runs, pages)]
        measured = features(found, untuned, quoted)
        outcome, confidence = judge(
            found, pages.sources(quoted[0]), measured, retriever.confidence if retriever else None
        )
        evidence = Evidence(found, outcome, confidence, features=measured, ranked=ranked).quoting(quoted)
        # The best line may be a heading, so each line beside it is tried.
        if dispute := dispute_over([ranked[0].line, *with_context(ranked[0].line, pages)], found.query, pages):
            evidence = disputed(evidence, dispute)
        elif is_concept or room_for_list(found.query) or any(line.kind is LineKind.CODE for line in quoted[0]):
            evidence = await self._widened(scope, evidence, quoted, is_concept=is_concept)
        return replace(evidence, others=_unquoted(evidence, [run.lines for run in runs], pages))

    async def _find(self, scope: Scope, question: str) -> Found:
        """A question that names a document is searched in that one too, since its pages seldom repeat its name."""
        found = await self._search.find(scope, question)
        names = await documents_named(self._pool, scope, question)
        if not (names and found.hits) or (best := found.hits[0].passage).document in names:
            return found
        within = await self._search.find(replace(scope, names=names), " ".join(ITEM.sub(" ", question).split()))
        is_elsewhere = found.relevance > within.relevance + _BEATS_NAMED_BY
        return found if is_elsewhere and not names_another_item(question, best.source()) else within

    async def _widened(self, scope: Scope, evidence: Evidence, quoted: Sequence[Run], *, is_concept: bool) -> Evidence:
        first, *others = quoted
        around = await pages_around(self._pool, scope, first[0])
        if not around.beside(first[0], 0):
            return evidence  # It was replaced just now.
        if is_concept:  # One sentence of a slide explains little.
            lines = {line.place: line for line in (*first[0].passage.lines, *first)}
            first = [lines[place] for place in sorted(lines)]
        whole, is_cut = whole_list(first, around, room_for_list(evidence.found.query))
        whole, is_code_cut = whole_code(whole, around)
        places = {line.place for line in whole}
        runs = [whole, *(run for run in others if places.isdisjoint(line.place for line in run))]
        evidence = evidence.quoting(runs)
        return replace(evidence, notes=[wording.QUOTE_CUT] if is_cut or is_code_cut else [])


def _pages_of(found: Found) -> Pages:
    return Pages(hit.passage for hit in (*found.hits, *found.others, *found.near_copies))


def _worth_quoting(question: str, runs: Sequence[Excerpt], pages: Pages) -> list[Excerpt]:
    first, *others = (run for run in runs if run.is_leading)
    rivals = [
        run
        for run in others
        if run.chance >= _RIVAL_FROM * first.chance
        and not any(names_another_item(question, source) for source in pages.sources(run.lines))
    ]
    return [first, *rivals][:_QUOTED_EXCERPTS]


def dispute_over(lines: Run, question: str, pages: Pages) -> Disagreement | None:
    """The first of those lines that another text contradicts, with that text."""
    distinct = {line.place: line for line in lines if line.kind is not LineKind.HEADING}.values()
    return next(filter(None, (disagreement(question, line, pages) for line in distinct)), None)


def disputed(evidence: Evidence, dispute: Disagreement) -> Evidence:
    """Quotes both sides, the newer first."""
    pages, (_, *older) = evidence.pages, dispute.claims
    sources = [
        replace(source, superseded=dispute.is_settled and claim in older)
        for claim in dispute.claims
        for source in pages.sources(claim.lines)
    ]
    evidence = replace(
        evidence,
        quoted=sources,
        lines=[line for claim in dispute.claims for line in claim.lines],
        outdated={line.place for claim in older for line in claim.lines},
        is_disputed=not dispute.is_settled,
    )
    # Two good passages lower the confidence by being close, which here is no cause for doubt.
    if evidence.outcome is Outcome.NOT_FOUND:
        return evidence
    if dispute.is_settled:
        return replace(evidence, outcome=Outcome.ANSWERED, text=wording.CHANGED)
    return replace(evidence, outcome=Outcome.UNSURE, text=wording.UNSETTLED)


def _unquoted(evidence: Evidence, runs: Sequence[Run], pages: Pages) -> list[Source]:
    """The other excerpts, and then a passage from each of the next documents."""
    shown = {(s.document, s.first_line + n) for s in evidence.quoted for n in range(len(s.lines))}
    sources = []
    for run in runs:
        for is_shown, lines in groupby(run, lambda line: (line.passage.document, line.place[1]) in shown):
            sources += [] if is_shown else pages.sources(list(lines))
    documents = {source.document for source in (*evidence.quoted, *sources)}
    for hit in (*evidence.found.hits, *evidence.found.others):
        if hit.passage.document not in documents and len(documents) < DOCUMENTS_LISTED:
            documents.add(hit.passage.document)
            sources.append(hit.passage.source())
    return sources
