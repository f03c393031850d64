"""The type of answer that a question asks for, such as a date, number or place, and whether a text has one."""

import re
from functools import lru_cache

from deskmate.text import keywords
from deskmate.text.dates import MONTH_START, WEEKDAY_IN_PROSE
from deskmate.text.numbers import CARDINALS, ORDINAL_SUFFIX
from deskmate.text.times import AM_PM

_DAY = (
    rf"\b{MONTH_START}[a-z]*\.? ?\d|\d{ORDINAL_SUFFIX}? (of )?{MONTH_START}|\d[/-]\d|{WEEKDAY_IN_PROSE}((?<=day)s)?\b"
    r"|\b(?-i:M/?W/?F?|Tu?/?Th|TR)\b"
)
_CLOCK = rf"\d:\d\d|\d ?{AM_PM}|\b(noon|midnight)\b"
_NUMBER = rf"\d|\b({'|'.join(CARDINALS[:10])}|twelve|no|each|every|weekly)\b"
_ANSWER_TYPES = [
    (re.compile(asks, re.IGNORECASE), re.compile(offers, re.IGNORECASE))
    for asks, offers in (
        (r"\bhow many credits|\bcredit hours", r"\d[ -]?(cr\b|credit|units?\b)|credits?( hours)?: ?\d"),
        (r"\bwhat times?\b|\boffice hours\b", rf"{_CLOCK}|appointment"),
        (
            r"^\W*when\b|\b(and|,) when\b|\b(what|which) (days?|dates?)\b|\b(the|due) (dates?|deadlines?)\b",
            rf"{_DAY}|{_CLOCK}|\b(weeks?|before|after|within|by the|end of|TB[AD])\b",
        ),
        (r"\b(percent\w*|worth|weigh\w*)\b|\bhow much (of|does|do|will)\b.*\b(grade|count)", r"%|percent|points?|pts"),
        (r"\bhow (many|long|often)\b", _NUMBER),
        (r"\bwhat\b.{0,40}\be-?mail( address| id)?\W*$|\be-?mail address", r"@|email"),
        (r"\bphone number", r"\d{3}|phone"),
        (
            r"^\W*where\b|\b(what|which) (classroom|room|building)\b|\blocation\b",
            r"\b(room|hall|building|location|office|online|zoom|moodle|canvas|blackboard|gradescope|site|website"
            r"|library|bookstore|center|link)|http|www|\b\w?\d{3}\w?\b",
        ),
    )
]
_COUNTED = re.compile(r"(?i)\bhow many (?:\w+ )??(\w{3,}s|\w+(?= (?:are|is|will|do|does|can)\b))\b")
_ASKS_DAY = re.compile(r"(?i)^\W*when (is|are|will)\b|\b(what|which) (days?|dates?|times?)\b|\bthe (due )?date\b")
_FOCUS = re.compile(r"(?i)\b(?:what|which)(?: (?:is|are) the)? (\w+)")
_VAGUE = keywords("kind type sort day date time percent percentage portion happens name details different main topics")


def has_answer_type(question: str, text: str) -> int:
    """1 if the text has the date, number or place that is asked for, -1 if it lacks it, 0 if none is asked for."""
    offered = _answer_pattern(question)
    return 0 if not offered else 1 if offered.search(text) else -1


@lru_cache(maxsize=64)
def _answer_pattern(question: str) -> re.Pattern[str] | None:
    return next((offered for asked, offered in _ANSWER_TYPES if asked.search(question)), None)


def lacks_exact_figure(question: str, text: str) -> bool:
    """A stricter test than `has_answer_type`: "when is" needs a day, and "how many labs" a count of labs."""
    if counted := _COUNTED.search(question):
        noun = re.escape(counted[1][:4])
        return not re.search(rf"(?i)(?:{_NUMBER})[^.\n]{{0,25}}{noun}|{noun}\w*\W{{1,3}}\d|\d ?cr\b", text)
    if _ASKS_DAY.search(question):
        return not re.search(rf"(?i){_DAY}|{_CLOCK}|\bweek \d", text)
    return has_answer_type(question, text) < 0


def focus_of(question: str) -> set[str]:
    """The stem of "brand" in "What brand of binoculars…"."""
    focus = _FOCUS.search(question)
    return keywords(focus[1]) - _VAGUE if focus else set()
