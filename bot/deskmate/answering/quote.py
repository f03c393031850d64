"""The step that quotes: it chooses which lines the student is shown, without the language model.

search/rerank.py has scored each line, and search/excerpts.py joins lines into excerpts that can be read alone.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import groupby

from deskmate.answering import wording
from deskmate.answering.confidence import features, judge
from deskmate.answering.disagreement import Disagreement, disagreement
from deskmate.answering.evidence import Evidence, Run
from deskmate.db.pool import Pool
from deskmate.documents.passages import Pages
from deskmate.documents.scope import Scope
from deskmate.documents.split import LineKind
from deskmate.messages import AnswerSource, Outcome
from deskmate.search.excerpts import Excerpt, excerpts, with_context, without_other_tasks
from deskmate.search.rerank import RankedLine
from deskmate.search.widen import pages_around, room_for_list, whole_code, whole_list
from deskmate.text.coursework import names_another_item

DOCUMENTS_LISTED = 10
_QUOTED_EXCERPTS = 3
_RIVAL_FROM = 0.15  # An excerpt with this much of the best one's chance is quoted too.


async def choose_quote(
    pool: Pool,
    scope: Scope,
    evidence: Evidence,
    untuned: Sequence[RankedLine],
    shift_for: Callable[[Run], Awaitable[float]],
    *,
    is_concept: bool,
) -> Evidence:
    """Adds the quote and its confidence to evidence whose lines are ranked.

    The confidence is computed from the `untuned` ranking, because a tuned retriever is sure of something even where the
    documents have nothing. `shift_for` gives what the course's trained models add to the log odds of a quote.
    """
    found, pages, best = evidence.found, evidence.pages, evidence.ranked[0].line
    runs = excerpts(evidence.ranked, pages)
    quoted = [without_other_tasks(found.query, run.lines) for run in _worth_quoting(found.query, runs, pages)]
    measured = features(found, untuned, quoted)
    outcome, confidence = judge(
        found, pages.sources(quoted[0]), measured, await shift_for([line for run in quoted for line in run])
    )
    evidence = replace(evidence, outcome=outcome, confidence=confidence, features=measured).quoting(quoted)
    # The best line may be a heading, so each line beside it is tried too.
    if dispute := dispute_over([best, *with_context(best, pages)], found.query, pages):
        evidence = disputed(evidence, dispute)
    elif is_concept or room_for_list(found.query) or any(line.kind is LineKind.CODE for line in quoted[0]):
        evidence = await _widened(pool, scope, evidence, quoted, is_concept=is_concept)
    return replace(evidence, others=_unquoted(evidence, [run.lines for run in runs], pages))


async def _widened(
    pool: Pool, scope: Scope, evidence: Evidence, quoted: Sequence[Run], *, is_concept: bool
) -> Evidence:
    """Extends the quote to the whole list, table or piece of code that it is part of."""
    first, *others = quoted
    around = await pages_around(pool, scope, first[0])
    if not around.beside(first[0], 0):
        return evidence  # The document was replaced during the search.
    if is_concept:  # One sentence of a slide explains little.
        lines = {line.place: line for line in (*first[0].passage.lines, *first)}
        first = [lines[place] for place in sorted(lines)]
    whole, is_cut = whole_list(first, around, room_for_list(evidence.found.query))
    whole, is_code_cut = whole_code(whole, around)
    places = {line.place for line in whole}
    runs = [whole, *(run for run in others if places.isdisjoint(line.place for line in run))]
    evidence = evidence.quoting(runs)
    return replace(evidence, notes=[wording.QUOTE_CUT] if is_cut or is_code_cut else [])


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


def _unquoted(evidence: Evidence, runs: Sequence[Run], pages: Pages) -> list[AnswerSource]:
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
