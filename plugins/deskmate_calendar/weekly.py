"""Work that comes each week, as in "Quizzes open every Friday and close on Sunday"."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from deskmate.plugin import COURSEWORK, WEEKDAYS
from deskmate_calendar.extract import CitedLine, moments_in, repeats_each_week
from deskmate_calendar.names import plain, tokens_of
from deskmate_calendar.periods import Period

_WEEKDAY = re.compile(rf"(?i)\b({'|'.join(WEEKDAYS)})")
_CLOSES = re.compile(r"(?i)\b(clos\w+|due|until|by|ends?)\b")
_NEWS_LASTS = timedelta(14)


@dataclass(frozen=True)
class Series:
    kind: str
    weekdays: tuple[tuple[int, int], ...]
    """For each time that the work comes in a week, the weekday on which it opens and the one on which it closes."""
    line: CitedLine

    def rounds(self, period: Period, term_begins: date, term_ends: date) -> list[tuple[date, date]]:
        """The opening and closing day of each occurrence that is open at some time in the period."""
        first, last = max(period.first - timedelta(6), term_begins), min(period.last, term_ends)
        days = (first + timedelta(ahead) for ahead in range((last - first).days + 1))
        rounds = ((day, day + timedelta((b - a) % 7)) for day in days for a, b in self.weekdays if day.weekday() == a)
        return [(opens, closes) for opens, closes in rounds if closes >= period.first]

    def may_be_changed_by(self, notice: CitedLine, today: date) -> bool:
        is_recent = today - notice.document.date.date() <= _NEWS_LASTS
        return is_recent and self.kind in map(plain, tokens_of(notice.text))


def series_in(line: CitedLine) -> list[Series]:
    """The weekly work that a line sets. A line with exceptions or dates gives none, and is only quoted."""
    kinds = [plain(token) for token in tokens_of(line.text) if COURSEWORK.fullmatch(token)]
    found = list(_WEEKDAY.finditer(line.text))
    if not (kinds and repeats_each_week(line)) or moments_in(line.text):
        return []
    days = [WEEKDAYS.index(day[1].lower()) for day in found]
    if len(days) == 1 or not re.search(r"[^\W\d]{4}", line.text[found[0].end() + 1 : found[1].start()]):
        return [Series(kinds[0], tuple((day, day) for day in dict.fromkeys(days)), line)]
    between = line.text[found[0].end() : found[1].start()]
    is_one_round = len(days) == 2 and _CLOSES.search(between) and not COURSEWORK.search(between)
    return [Series(kinds[0], ((days[0], days[1]),), line)] if is_one_round else []
