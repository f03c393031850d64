"""For one question: what to quote, what else was found, and how far to trust it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from deskmate.conversation import wording
from deskmate.conversation.arithmetic import GRADING_QUERY, asks_for_own_grade, needs_arithmetic
from deskmate.conversation.confidence import features, judge
from deskmate.conversation.disagreement import disagreement
from deskmate.knowledge.excerpts import Excerpt, excerpts, with_context
from deskmate.knowledge.items import names_another_item
from deskmate.knowledge.line_ranking import RankedLine, rank_lines
from deskmate.knowledge.line_tuning import retuned
from deskmate.knowledge.passages import Line, Pages
from deskmate.knowledge.scope import Scope
from deskmate.knowledge.search import Found, Search
from deskmate.knowledge.split import LineKind
from deskmate.knowledge.wholes import pages_around, room_for_list, whole_code, whole_list
from deskmate.messages import Outcome, Source
from deskmate.models.calibration import Features
from deskmate.models.encoders import EMBEDDER, Encoders
from deskmate.models.registry import Model
from deskmate.store.database import Pool

DOCUMENTS_LISTED = 10
_QUOTED_EXCERPTS = 3
_RIVAL_FROM = 0.15  # An excerpt with this much of the best one's chance is quoted too.
# Said again by the model, "this Friday" would mean another day.
_FROM_ITS_OWN_DAY = re.compile(r"(?i)(?<!the )\b(tomorrow|tonight|(this|next) (coming )?(week(end)?|\w+day))\b")
_WEIGHT = re.compile(r"(?i)(\d+(?:\.\d+)?) ?(%|percent|points|pts)")
_GRADED = re.compile(r"(?i)exam|midterm|final|homework|assignment|quiz|project|lab|participation|paper|essay|problem")

Run = Sequence[Line]


@dataclass(frozen=True)
class Evidence:
    found: Found
    outcome: Outcome = Outcome.NOT_FOUND
    confidence: float = 0.0
    quoted: Sequence[Source] = ()
    others: Sequence[Source] = ()
    text: str = ""
    notes: Sequence[str] = ()
    stands_alone: bool = False
    """The model must not put it in its own words."""
    features: Features | None = None
    """What the confidence rests on."""
    ranked: Sequence[RankedLine] = ()


class Researcher:
    def __init__(self, pool: Pool, search: Search, encoders: Encoders) -> None:
        self._pool = pool
        self._search = search
        self._encoders = encoders

    async def evidence(
        self, scope: Scope, question: str, *, is_concept: bool = False, retriever: Model | None = None
    ) -> Evidence:
        found = await self._search.find(scope, question)
        ranked = await rank_lines(found, self._encoders)
        if not ranked:
            return Evidence(found)
        retriever = retriever if found.english else None  # It is the English embedder that was tuned.
        untuned = ranked  # A tuned retriever is sure of something even where the documents have nothing.
        if retriever:
            ranked = await retuned(found.meaning, ranked, self._encoders.embedder(EMBEDDER), retriever.path)
        pages = Pages(hit.passage for hit in (*found.hits, *found.others, *found.near_copies))
        runs = excerpts(ranked, pages)
        quoted = [run.lines for run in _worth_quoting(found.query, runs, pages)]
        measured = features(found, untuned, quoted)
        outcome, confidence = judge(
            found, pages.sources(quoted[0]), measured, retriever.confidence if retriever else None
        )
        # The checks on a sentence know only English.
        stands_alone = not found.english or needs_arithmetic(found.query)
        stands_alone = stands_alone or any(_FROM_ITS_OWN_DAY.search(line.text) for line in quoted[0])
        evidence = Evidence(found, outcome, confidence, stands_alone=stands_alone, features=measured, ranked=ranked)
        evidence = replace(evidence, quoted=[source for run in quoted for source in pages.sources(run)])

        if asks_for_own_grade(found.query) and (table := await self._grading_table(scope)):
            evidence = replace(evidence, outcome=Outcome.ANSWERED, quoted=table)
        elif disagreeing := _with_disagreement(evidence, quoted, ranked[0].line, pages):
            evidence = disagreeing
        elif is_concept or room_for_list(found.query) or any(line.kind is LineKind.CODE for line in quoted[0]):
            evidence = await self._widened(scope, evidence, quoted, pages, is_concept=is_concept)
        if needs_arithmetic(found.query) and evidence.outcome.shows_quote:
            evidence = replace(evidence, notes=[*evidence.notes, wording.NO_ARITHMETIC])
        return replace(evidence, others=_unquoted(evidence, [run.lines for run in runs], pages))

    async def _widened(
        self, scope: Scope, evidence: Evidence, quoted: Sequence[Run], pages: Pages, *, is_concept: bool
    ) -> Evidence:
        first, *others = quoted
        around = await pages_around(self._pool, scope, first[0])
        if not around.beside(first[0], 0):
            return evidence  # It was replaced just now.
        if is_concept:  # One sentence of a slide explains little.
            lines = {line.place: line for line in (*first[0].passage.lines, *first)}
            first = [lines[place] for place in sorted(lines)]
        whole, is_cut = whole_list(first, around, room_for_list(evidence.found.query))
        whole, is_code_cut = whole_code(whole, around)
        sources = around.sources(whole)
        places = {line.place for line in whole}
        sources += [s for run in others if places.isdisjoint(line.place for line in run) for s in pages.sources(run)]
        return replace(evidence, quoted=sources, notes=[wording.QUOTE_CUT] if is_cut or is_code_cut else [])

    async def _grading_table(self, scope: Scope) -> list[Source]:
        found = await self._search.find(scope, GRADING_QUERY)
        weighed = [[line for line in hit.passage.lines if _is_weight(line)] for hit in found.hits]
        rows = max(weighed, key=lambda lines: (_adds_up(lines), min(_weights(lines), 4)), default=[])
        if _weights(rows) < 2:
            return []
        around = await pages_around(self._pool, scope, rows[0])
        first, last = rows[0], rows[-1]
        while (above := around.beside(first, -1)) and _is_weight(above):
            first = above
        while (below := around.beside(last, 1)) and _is_weight(below):
            last = below
        run = [line for line in around if first.place <= line.place <= last.place]
        return around.sources(whole_list(run, around)[0]) if run else []


def _is_weight(line: Line) -> bool:
    return bool(_WEIGHT.search(line.text) and _GRADED.search(line.text)) and not re.search(r"(?i)\blate\b", line.text)


def _weights(lines: Run) -> int:
    return sum(len(_WEIGHT.findall(line.text)) for line in lines)


def _adds_up(lines: Run) -> bool:
    return sum(float(number) for line in lines for number, _ in _WEIGHT.findall(line.text)) == 100


def _worth_quoting(question: str, runs: Sequence[Excerpt], pages: Pages) -> list[Excerpt]:
    first, *others = (run for run in runs if run.is_leading)
    rivals = [
        run
        for run in others
        if run.chance >= _RIVAL_FROM * first.chance
        and not any(names_another_item(question, source) for source in pages.sources(run.lines))
    ]
    return [first, *rivals][:_QUOTED_EXCERPTS]


def _with_disagreement(evidence: Evidence, quoted: Sequence[Run], best: Line, pages: Pages) -> Evidence | None:
    # The best line may be a heading, so each line beside it is tried.
    lines = [best, *(line for line in with_context(best, pages) if line.place != best.place)]
    found = (disagreement(evidence.found.query, line, pages) for line in lines if line.kind is not LineKind.HEADING)
    if not (dispute := next(filter(None, found), None)):
        return None
    sources = [
        replace(source, superseded=dispute.is_settled and rank > 0)
        for rank, claim in enumerate(dispute.claims)
        for source in pages.sources(claim.lines)
    ]
    evidence = replace(evidence, quoted=sources, stands_alone=True)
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
