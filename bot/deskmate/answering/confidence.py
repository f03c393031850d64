"""How likely a quote is to hold the answer before the model has read it, and the outcome that follows from that."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from deskmate.answering.follow_up import has_subject
from deskmate.documents.passages import Line
from deskmate.documents.split import with_heading
from deskmate.inference.calibration import Features, probability
from deskmate.messages import AnswerSource, Outcome
from deskmate.search.answer_types import focus_of, has_answer_type, lacks_exact_figure
from deskmate.search.other_items import with_problem_named
from deskmate.search.query_expansion import related_words
from deskmate.search.rerank import RankedLine
from deskmate.search.search import Found
from deskmate.text import keywords, stems_of
from deskmate.text.coursework import is_other_exam, lacks_the_work, names_another_code, names_another_item, side_matters

ANSWERED_FROM = 0.5
UNSURE_FROM = 0.25
# In the rerankers' logits. The multilingual one scores unrelated text far higher than the one that we calibrate on.
_UNRELATED_BELOW, _MULTILINGUAL_UNRELATED_BELOW, _MULTILINGUAL_ANSWERED_FROM = -10.0, -4.0, -2.0
_USUAL_LINES = 60
_ASKS_FIGURE = re.compile(
    r"(?i)\b(when|due|deadlines?|dates?|what (day|time)|where|how (much|many|long)|worth|percent\w*)\b"
)
_UNDECIDED = re.compile(r"\bTB[ADC]\b|(?i:to be (announced|determined|confirmed))")
_COURSE_CREDITS = re.compile(r"(?i)\bhow many credits\b")
_EXTRA_CREDIT = re.compile(r"(?i)\b(extra|bonus)[ -](credit|point)|\bcredits?\b.{0,30}\b(increase|raise)s? your")
_ASKS_PRICE = re.compile(
    r"(?i)\b(how much|what('s| is| are| does| will))\b[^?.]*\b(fees?|costs?|prices?|tuition|pay)\b|\bhow expensive\b"
)
_PRICE = re.compile(
    r"(?i)[$€£¥₹]\s?\d|\d\s?[€£]|\b(dollars?|euros?|pounds?|usd|fees?|costs?|free|charge|price|tuition)\b"
)
_PRICE_WORDS = keywords("cost price pay expensive buy purchase need required course class total")


def features(found: Found, ranked: Sequence[RankedLine], quoted: Sequence[Sequence[Line]]) -> Features:
    lines = [line for run in quoted for line in run]
    places = {line.place for line in lines}
    text = "\n".join(with_problem_named(found.query, line.passage, line.in_context) for line in lines)
    language = lines[0].passage.language
    stems = stems_of(text, language)
    missing = {term for term in found.rarity if term not in stems and related_words(term).isdisjoint(stems)}
    by_words = {
        "missing_everywhere": bool(missing & found.unseen),
        "lacks_focus": bool(missing & focus_of(found.meaning)),
        "asks_figure": bool(has_answer_type(found.meaning, text)),
        "lacks_figure": lacks_exact_figure(found.meaning, text),
        "is_undecided": bool(_UNDECIDED.search(text) and has_answer_type(found.meaning, text)),
        "lacks_work": all(lacks_the_work(found.query, line.passage.source()) for line in lines),
        "lacks_side_matter": not side_matters(found.meaning) <= side_matters(text),
    }
    return {
        "relevance": found.relevance,
        "line_relevance": ranked[0].relevance,
        "cosine": 10 * max(hit.cosine for hit in found.hits),
        "quote_chance": sum(entry.chance for entry in ranked if entry.line.place in places) * _rivalry(found, ranked),
        "question_length": math.log1p(len(found.rarity)),
        # These go by English words, whose absence from another language says nothing.
        **{name: float(holds and found.english) for name, holds in by_words.items()},
    }


def _rivalry(found: Found, ranked: Sequence[RankedLine]) -> float:
    """Discounts the best line in a tiny course, where some line wins whatever is asked, unless the reranker agrees."""
    missing = max(1 - len(ranked) / _USUAL_LINES, 0)
    return 1 - missing / (1 + math.exp((found.relevance + 5) / 2))


def judge(
    found: Found, leading: Sequence[AnswerSource], measured: Features, shift: float = 0.0
) -> tuple[Outcome, float]:
    """`leading` is the first excerpt of the quote. `shift` is what trained models add to its log odds."""
    query = found.query
    best = replace(leading[0], text="\n".join(source.text for source in leading))
    confidence = probability("confidence" if found.is_calibrated else "confidence_without_cosine", measured, shift)
    # A near miss is harmless when it is prose. Another item's date or another thing's price is read as the answer.
    passage = with_heading(best.heading, best.text)
    is_other_figure = _ASKS_FIGURE.search(query) and (measured["lacks_work"] or is_other_exam(found.meaning, passage))
    is_unknown = names_another_code(query, "\n".join(hit.passage.text for hit in found.hits))  # CC9, among CC1 to CC6.
    is_other_figure = is_other_figure or bool(is_unknown and _ASKS_FIGURE.search(query))
    if names_another_item(query, best) or is_other_figure or (found.english and _lacks_price(query, passage)):
        return Outcome.NOT_FOUND, min(confidence, UNSURE_FROM / 2)
    is_other_credit = (
        _COURSE_CREDITS.search(query) and _EXTRA_CREDIT.search(best.text) and not _EXTRA_CREDIT.search(query)
    )
    relevance = max(measured["relevance"], measured["line_relevance"])
    is_doubtful = is_other_credit or (not found.english and relevance < _MULTILINGUAL_ANSWERED_FROM)
    if confidence >= ANSWERED_FROM and has_subject(query) and not is_doubtful:
        return Outcome.ANSWERED, confidence
    if relevance < (_UNRELATED_BELOW if found.english else _MULTILINGUAL_UNRELATED_BELOW):
        return Outcome.NOT_FOUND, min(confidence, UNSURE_FROM / 2)
    return Outcome.UNSURE if confidence >= UNSURE_FROM else Outcome.NOT_FOUND, confidence


def _lacks_price(query: str, passage: str) -> bool:
    if not (asked := _ASKS_PRICE.search(query)) or re.search(r"(?i)\b(grade|points?|late|attention)\b", query):
        return False
    return not (_PRICE.search(passage) and keywords(asked[0]) - _PRICE_WORDS <= keywords(passage))
