"""How likely the best passage is to hold the answer, and the outcome that follows."""

import math
import re
from collections.abc import Sequence

from deskmate.conversation.calibration import probabilities
from deskmate.conversation.follow_up import has_subject
from deskmate.knowledge.items import lacks_the_work, names_another_item
from deskmate.knowledge.search import Hit
from deskmate.knowledge.split import with_heading
from deskmate.messages import Outcome
from deskmate.text import keywords

ANSWERED_FROM = 0.42
UNSURE_FROM = 0.2
_ASKS_FIGURE = re.compile(
    r"(?i)\b(when|due|deadlines?|dates?|what (day|time)|where|how (much|many|long)|worth|percent\w*)\b"
)
_COURSE_CREDITS = re.compile(r"(?i)\bhow many credits\b")
_EXTRA_CREDIT = re.compile(r"(?i)\b(extra|bonus)[ -](credit|point)")
_ASKS_PRICE = re.compile(
    r"(?i)\b(how much|what('s| is| are| does| will))\b[^?.]*\b(fees?|costs?|prices?|tuition|pay)\b|\bhow expensive\b"
)
_PRICE = re.compile(
    r"(?i)[$€£¥₹]\s?\d|\d\s?[€£]|\b(dollars?|euros?|pounds?|usd|fees?|costs?|free|charge|price|tuition)\b"
)
_PRICE_WORDS = keywords("cost price pay expensive buy purchase need required course class total")


def features(query: str, hits: Sequence[Hit]) -> list[float]:
    best = hits[0]
    # Capped, and with a stand-in for a missing rival, so that a course of two passages is judged like any other.
    lead = min(best.score - hits[2].score, 3.0) if len(hits) > 2 else 1.0
    return [best.relevance, best.cosine * 10, lead, math.log1p(len(keywords(query)))]


def judge(query: str, hits: Sequence[Hit]) -> tuple[Outcome, float]:
    if not hits:
        return Outcome.NOT_FOUND, 0.0
    best = hits[0].source
    confidence = probabilities("confidence", features(query, hits))["right"]
    # A near miss is harmless when it is prose. Another item's date or another thing's price is read as the answer.
    is_other_work = names_another_item(query, best) or (_ASKS_FIGURE.search(query) and lacks_the_work(query, best))
    if is_other_work or _lacks_price(query, with_heading(best.heading, best.text)):
        return Outcome.NOT_FOUND, min(confidence, UNSURE_FROM / 2)
    is_other_credit = (
        _COURSE_CREDITS.search(query) and _EXTRA_CREDIT.search(best.text) and not _EXTRA_CREDIT.search(query)
    )
    if confidence >= ANSWERED_FROM and has_subject(query) and not is_other_credit:
        return Outcome.ANSWERED, confidence
    return Outcome.UNSURE if confidence >= UNSURE_FROM else Outcome.NOT_FOUND, confidence


def _lacks_price(query: str, passage: str) -> bool:
    if not (asked := _ASKS_PRICE.search(query)) or re.search(r"(?i)\b(grade|points?|late|attention)\b", query):
        return False
    return not (_PRICE.search(passage) and keywords(asked[0]) - _PRICE_WORDS <= keywords(passage))
