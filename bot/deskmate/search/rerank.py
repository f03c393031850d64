"""Scores each sentence or table row of the best passages by how likely it is to answer the question.

The features here are weighted by inference/calibration.json. excerpts.py joins the best lines into excerpts, and
answering/quote.py chooses the quote among them.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from deskmate.documents.corrections import CORRECTED, repeats_pick
from deskmate.documents.passages import Line, Pages, Place
from deskmate.documents.split import LineKind
from deskmate.inference.calibration import Features, logit, softmax
from deskmate.inference.encoders import Encoders
from deskmate.search.answer_types import has_answer_type
from deskmate.search.other_items import of_other_items, with_problem_named
from deskmate.search.query_expansion import related_words
from deskmate.search.search import Found, Hit
from deskmate.text import STOP_WORDS, stems_of
from deskmate.text.coursework import codes, is_other_exam, items, names_another_item, side_matters

PASSAGES_READ = 32
RERANKED_LINES = 24
_OPENING_LINES = 40  # Times, rooms and contacts come early. Past these lines, depth says nothing.
_SIDE_PENALTY = 4.0  # In logits.
_OTHER_ITEM_PENALTY = 12.0  # More than the reranker's opinion can make up for.
_FAR_BELOW = -8.0  # The reranker's logit that is assumed for the other lines, against the best one's.


@dataclass(frozen=True)
class RankedLine:
    line: Line
    chance: float
    """The probability that this line is the answer. The chances of all lines add up to 1."""
    relevance: float
    features: Features


def coverage(found: Found, text: str, language: str) -> float:
    """The share of the question's terms that the text has, each weighed by its rarity."""
    stems = stems_of(text, language)
    return sum(rarity for term, rarity in found.rarity.items() if term in stems) / (sum(found.rarity.values()) or 1)


async def rank_lines(found: Found, encoders: Encoders) -> list[RankedLine]:
    """The lines of the best passages, the likeliest answer first."""
    hits = [*found.hits, *found.others][:PASSAGES_READ]
    pages = Pages(hit.passage for hit in hits)
    lines = list(pages)
    if not lines:
        return []
    leaders = lines[:RERANKED_LINES]
    texts = [with_problem_named(found.query, line.passage, line.in_context) for line in leaders]
    scores = await encoders.relevance(found.meaning, texts, english=found.english)
    best = max(scores)
    relevance = {line.place: max(score - best, _FAR_BELOW) for line, score in zip(leaders, scores, strict=True)}
    covered = {line.place: coverage(found, line.text, line.passage.language) for line in lines}
    holders: dict[Place, list[tuple[Hit, float]]] = defaultdict(list)
    for hit, share in zip(hits, softmax([hit.score for hit in hits]), strict=True):
        for line in hit.passage.lines:
            holders[line.place].append((hit, share))

    related = related_words(found.meaning)
    features = [
        {
            **_of_passages(found, holders[line.place]),
            **_of_text(found, related, line, pages.beside(line, -1)),
            **_with_neighbours("relevance", line, relevance, _FAR_BELOW),
            **_with_neighbours("coverage", line, covered, 0.0),
            "reranked": float(line.place in relevance),
        }
        for line in lines
    ]
    # The date of HW3's solutions could be taken for HW3's own, so it is penalized if another line dates HW3 itself.
    dating = [bool(row["names_the_item"] and row["offers_wanted"] > 0) for row in features]
    has_own = any(dates and not row["is_side_matter"] for dates, row in zip(dating, features, strict=True))
    others = of_other_items(found.query, pages)
    penalties = [
        _SIDE_PENALTY * (has_own and dates) * row["is_side_matter"] + _OTHER_ITEM_PENALTY * (line.place in others)
        for line, dates, row in zip(lines, dating, features, strict=True)
    ]
    chances = softmax([logit("line", row) - penalty for row, penalty in zip(features, penalties, strict=True)])
    ranked = [
        RankedLine(line, chance, best + row["relevance"], row)
        for line, chance, row in zip(lines, chances, features, strict=True)
    ]
    return sorted(_with_picks_joined(ranked), key=lambda entry: -entry.chance)


def _with_picks_joined(ranked: list[RankedLine]) -> list[RankedLine]:
    """A line that only repeats staff's pick gives its chance to the picked line, which is then quoted and cited."""
    for copy in [entry for entry in ranked if entry.line.text.startswith(CORRECTED)]:
        if picked := next((entry for entry in ranked if repeats_pick(copy.line.text, entry.line.text)), None):
            better = max(copy, picked, key=lambda entry: entry.chance)
            joined = replace(better, line=picked.line, chance=copy.chance + picked.chance)
            ranked = [joined, *(entry for entry in ranked if entry is not copy and entry is not picked)]
    return ranked


def _of_passages(found: Found, holders: list[tuple[Hit, float]]) -> Features:
    hit, _ = holders[0]
    best = found.relevance
    return {
        "passage_score": hit.score - found.hits[0].score,
        "passage_share": math.log(sum(share for _, share in holders)),
        "passage_reranked": float(hit.relevance is not None),
        "passage_relevance": max(
            (holder.relevance - best for holder, _ in holders if holder.relevance is not None), default=0.0
        ),
        "passage_nearness": max(holder.nearness for holder, _ in holders),
        "passage_bm25": max(holder.bm25 for holder, _ in holders),
        "passage_length": math.log(len(hit.passage.text)),
        "passage_lines": math.log(len(hit.passage.kinds)),
    }


def _with_neighbours(name: str, line: Line, values: dict[Place, float], default: float) -> Features:
    version, number = line.place
    steps = {name: 0, f"{name}_above": -1, f"{name}_two_above": -2, f"{name}_below": 1}
    return {key: values.get((version, number + step), default) for key, step in steps.items()}


def _of_text(found: Found, related: set[str], line: Line, above: Line | None) -> Features:
    language = line.passage.language
    label = line.text.partition(":")[0] if ":" in line.text[:40] else ""
    type_match = has_answer_type(found.meaning, line.text)
    label_match = _share_asked(found, related, label, language)
    context_coverage = coverage(found, line.in_context, language)
    asked = items(found.query) | codes(found.query)
    is_other_item = asked and names_another_item(found.query, line.passage.source(range(line.offset, line.offset + 1)))
    return {
        "heading_coverage": coverage(found, line.heading, language),
        "context_coverage": context_coverage,
        "heading_match": _share_asked(found, related, line.heading.rpartition(" › ")[2], language),
        "line_match": _share_asked(found, related, line.text, language),
        "label_match": label_match if line.text.count(" | ") < 2 else 0.0,
        "has_related": float(not related.isdisjoint(stems_of(line.text, language))),
        "heading_has_related": float(not related.isdisjoint(stems_of(line.heading, language))),
        "length": math.log(len(line.text)),
        "depth": math.log(3 + min(line.place[1], _OPENING_LINES)),
        "is_heading": float(line.kind is LineKind.HEADING),
        "is_item": float(line.kind is LineKind.ITEM),
        "is_row": float(line.kind is LineKind.ROW),
        "is_more": float(line.kind is LineKind.MORE),
        "is_led_in": float(bool(above and (above.kind is LineKind.HEADING or above.text.endswith(":")))),
        "is_labelled": float(bool(label)),
        "is_conditional": float(line.text.lstrip("•-* ").startswith("If ")),
        "has_digit": float(any(map(str.isdigit, line.text))),
        "has_percent": float("%" in line.text),
        "offers_wanted": type_match,
        "offers_wanted_on_topic": type_match * context_coverage,
        "is_other_exam": float(is_other_exam(found.meaning, line.text)),
        "is_side_matter": float(not side_matters(line.in_context) <= side_matters(found.meaning)),
        "lacks_side_matter": float(not side_matters(found.meaning) <= side_matters(line.in_context)),
        "names_the_item": float(bool(asked and asked & (items(line.in_context) | codes(line.in_context)))),
        "names_another_item": float(bool(is_other_item)),
    }


def _share_asked(found: Found, related: set[str], text: str, language: str) -> float:
    """The share of the text's words that the question asks about, which is the reverse of `coverage`."""
    stems = stems_of(text, language) - STOP_WORDS
    return len(stems & (found.rarity.keys() | related)) / (len(stems) or 1)
