"""The days that a question on deadlines asks about. Weeks run from Monday to Sunday."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from deskmate_calendar.dates import MONTHS, WEEKDAYS, dates_in

_COUNTS = {
    "a": 1,
    "one": 1,
    "two": 2,
    "couple of": 2,
    "couple": 2,
    "three": 3,
    "few": 5,
    "four": 4,
    "five": 5,
    "ten": 10,
}
_SPAN = re.compile(rf"\b(?:(?:next|coming|within) (\d{{1,3}}|{'|'.join(_COUNTS)}) (day|week)s?)\b")
_ON_DEADLINES = re.compile(r"\b(due|deadlines?|(hand|turn)\w* in|submit\w*|coming up|upcoming)\b")
_NEXT = re.compile(r"\b(next|upcoming|coming up|soon|soonest|left|remaining)\b")
# Any other word may name one piece of work, or ask about a rule. The documents answer that.
_PLAIN = """
    a about after all am an any anything are assignment assignments be before by can class coming could couple course
    date dates day days deadline deadlines did do does due during else end everything few five for four get give got
    hand handed handing has have hello hey hi homework homeworks how hw i in is it know left list many me month my
    need needs next now of ok on one or our over please pls remaining remind rest s see should show so something soon
    soonest still stuff submit submitted tell ten that the there thing things this three till to today tomorrow
    tonight turn turned two until up upcoming us we week weekend weeks what whats when which will within work you
"""


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    most: int = 0
    """If only the next few are wanted."""

    def __str__(self) -> str:
        first, last = (f"{day:%a %B} {day.day}" for day in (self.first, self.last))
        return "from now on" if self.most else f"on {first}" if first == last else f"from {first} to {last}"


def period_in(question: str, today: date) -> Period | None:
    text = " ".join(question.lower().replace("’", "'").split())
    dates = [written for written in dates_in(text) if not (written.is_numeric or written.is_range)]
    rest = _SPAN.sub(" ", text.replace(dates[0].text, " ") if dates else text)
    words = set(re.findall(r"[^\W_]+", rest)) - {*_PLAIN.split(), *WEEKDAYS}
    if not _ON_DEADLINES.search(text) or any(word[:3] not in MONTHS or not _is_month(word) for word in words):
        return None
    if "after" in text or (
        re.search(r"\b(is|are|when) (the |my )?(homework|hw|assignment|it)s? due", text) and "any" not in text
    ):
        return None
    if not (period := _named(text, today, dates[0].first if dates else 0, dates[0].second if dates else 0)):
        return Period(today, date.max, 5) if _NEXT.search(text) and not dates and "did" not in text.split() else None
    if re.search(r"\b(by|before|until|till)\b", text):
        return Period(
            today, period.first - timedelta(1) if "before" in text and "end" not in text.split() else period.last
        )
    return period


def _is_month(word: str) -> bool:
    return bool(dates_in(f"{word} 1"))


def _named(text: str, today: date, month: int, day: int) -> Period | None:
    monday = today - timedelta(today.weekday())
    week = monday + timedelta(7 * bool(re.search(rf"\bnext (week(end)?|{'|'.join(WEEKDAYS)})\b", text)))
    if day:
        with suppress(ValueError):
            named = min((date(today.year + n, month, day) for n in (0, 1, -1)), key=lambda one: abs(one - today))
            return Period(named, named)
        return None
    if span := _SPAN.search(text):
        return Period(today, today + timedelta(int(_COUNTS.get(span[1], span[1])) * (7 if span[2] == "week" else 1)))
    if weekdays := [number for number, name in enumerate(WEEKDAYS) if name in text]:
        days = [week + timedelta(number + 7 * (week + timedelta(number) < today)) for number in weekdays]
        # "Next Friday" is the coming one to some, and next week's to others, so both are covered.
        coming = today + timedelta((weekdays[0] - today.weekday()) % 7 or 7)
        return Period(min(*days, coming if f"next {WEEKDAYS[weekdays[0]]}" in text else days[0]), max(days))
    if near := [
        today + timedelta(n) for n, words in enumerate(("today|tonight", "tomorrow")) if re.search(words, text)
    ]:
        return Period(near[0], near[-1])
    if re.search(r"\bweek(end)?\b", text):
        first = monday if "this week" in text else week
        return Period(first + timedelta(5 * ("weekend" in text)), week + timedelta(6))
    months = [
        MONTHS.index(word[:3]) + 1 for word in re.findall(r"[a-z]+", text) if word[:3] in MONTHS and _is_month(word)
    ]
    if months or "month" in text:
        number = months[0] if months else today.month % 12 + 1 if "next month" in text else today.month
        first = date(today.year + (number < today.month), number, 1)
        return Period(first, (first + timedelta(31)).replace(day=1) - timedelta(1))
    return None
