"""Gives each event in a wall calendar its day, which stands above it or at the start of its cell."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from deskmate.plugin.table_heads import Cells
from deskmate.text.dates import MONTH_NAME, MONTHS, SHORT_MONTHS, WEEKDAYS, dates_in

_DAY_NUMBER = re.compile(r"([12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\.?(?:$|[;:]?\s+(?![AaPp]\.?[Mm]\b))")
_FULL_WEEK = 5
_WEEKS_IN_MONTH = 6


class _Day(NamedTuple):
    number: int
    """It is 0 where the cell spells out a date."""
    date: str
    event: str


def dated_rows(heads: list[str], rows: Sequence[Cells], title: str) -> list[tuple[int, Cells]] | None:
    """A row for each event, with the index of the row that it comes from. None if the table is no calendar.

    An event's cell starts with its date, and needs no head. `title` is searched for the month.
    """
    columns = day_columns(heads)
    weeks: dict[int, dict[int, _Day]] = {}
    for index, row in enumerate(rows if columns else ()):
        if week := _week(row, columns, next(reversed(weeks.values()), {})):
            weeks[index] = week
    has_numbers = any(day.number for week in weeks.values() for day in week.values())
    with_events = [i for i, week in weeks.items() if _has_events(week) or (i + 1 < len(rows) and i + 1 not in weeks)]
    is_weekly = any(
        7 in _steps(upper[column], lower[column])
        for upper, lower in pairwise(weeks.values())
        for column in upper.keys() & lower.keys()
    )
    if sum(map(len, weeks.values())) < 4 or not (is_weekly or _are_english(heads)):
        return None
    # A schedule whose cells state their whole dates is right as it is.
    if not has_numbers and (2 * len(with_events) < len(weeks) or any(map(_has_events, weeks.values()))):
        return None
    months, dated = _Months(title, is_long=len(weeks) > _WEEKS_IN_MONTH), list[tuple[int, Cells]]()
    labels: dict[int, str] = {}
    name = ""
    for index, row in enumerate(rows):
        others = ["" if column in columns else cell for column, cell in enumerate(row)]
        week = weeks.get(index, {})
        if week:
            months.start_week(week, " ".join(filter(None, others)))
            labels = {column: months.label(heads[column], day) for column, day in week.items()}
            name = others[0] if others[0] and len(others[0]) < 9 else ""  # It is the week's number.
        elif len(filled := set(filter(None, row))) == 1 and _is_month_title(text := filled.pop()):
            months, labels = _Months(text, is_long=False), {}
            continue
        events = 0
        for column, first in columns.items():
            event = week[column].event if column in week else row[column]
            if event and event != heads[column]:
                spanned = next((c for c in range(column + 1, len(row)) if row[c] is not None), len(row)) - 1
                days = dict.fromkeys(labels.get(columns.get(c, first), heads[c]) for c in (column, spanned))
                cells = [others[0] or name, *others[1:]]
                cells[column] = f"{' to '.join(days)}: {event}"
                dated.append((index, cells))
                events += 1
        if not events and any(others[bool(name) :]):
            dated.append((index, others))
    return dated


def day_columns(heads: list[str]) -> dict[int, int]:
    """Each column under a weekday, and the first column under the same head.

    Five or more heads in another language are taken for weekdays, since their numbers must still rise by 7 a row.
    """
    found: dict[int, int] = {}
    for head, group in groupby(range(len(heads)), heads.__getitem__):
        under = list(group)
        if _is_weekday(head) or (not _are_english(heads) and head.rstrip(".").isalpha() and under[0] >= len(heads) - 7):
            found |= dict.fromkeys(under, under[0])
    return found if _are_english(heads) or len(set(found.values())) >= _FULL_WEEK else {}


def _is_weekday(head: str) -> bool:
    return bool(head) and (head == "R" or any(day.startswith(head.lower().rstrip(".") or "-") for day in WEEKDAYS))


def _are_english(heads: list[str]) -> bool:
    return len(set(filter(_is_weekday, heads))) >= max(2, len(set(heads)) / 2)


def _has_events(week: dict[int, _Day]) -> bool:
    return any(day.event for day in week.values())


def _is_month_title(text: str) -> bool:
    return bool(re.fullmatch(rf"(?i){MONTH_NAME}\.?,? ?(\d{{4}})?", text))


def _day(cell: str) -> _Day | None:
    if (dates := dates_in(cell[:40])) and dates[0].start == 0:
        return _Day(0, dates[0].text, cell[dates[0].end :].lstrip(" ;:,–-"))
    number = _DAY_NUMBER.match(cell)
    return _Day(int(number[1]), "", cell[number.end() :].lstrip(" –-")) if number else None


def _steps(earlier: _Day, later: _Day) -> set[int]:
    """How many days may lie between the two, since the length of the month is not known."""
    return {(later.number - earlier.number) % length for length in (28, 29, 30, 31)}


def _week(row: Cells, columns: dict[int, int], before: dict[int, _Day]) -> dict[int, _Day]:
    """The days of a row by their columns, if they count up across it and follow on from the week before."""
    cells = {column: cell for column in sorted(set(columns.values())) if (cell := row[column])}
    days = {column: day for column, cell in cells.items() if (day := _day(cell))}
    numbered = {column: day for column, day in days.items() if day.number}
    above = [(before[column], day) for column, day in numbered.items() if column in before and before[column].number]
    counts_up = all(_steps(*pair) & {1, 2, 3, 4, 5, 6} for pair in pairwise(numbered.values()))
    follows = all(_steps(*pair) & {0, 7, 14, 21} for pair in above)
    is_sure = len(days) > 1 or above or any(not day.event or day.number == 1 for day in days.values())
    return days if 2 * len(days) > len(cells) and counts_up and follows and is_sure else {}


class _Months:
    """Follows the month from day to day. A calendar's first and last weeks may reach into the months beside it."""

    def __init__(self, title: str, *, is_long: bool) -> None:
        self._named = self._in(title)
        self._is_long = is_long
        self._turns = self._last = 0

    def start_week(self, week: dict[int, _Day], beside: str) -> None:
        """A month that is named beside a week, or in a title, is the one that begins in that week, if one does."""
        numbers = [day.number for day in week.values() if day.number]
        if named := self._in(beside)[:1] if _is_month_title(beside.lstrip("0123456789 ")) else []:
            self._named, self._turns, self._last = named, 0, 0
        if not self._last and len(self._named) < 2 and numbers != sorted(numbers):
            self._turns = -1

    def label(self, weekday: str, day: _Day) -> str:
        prefix = f"{weekday}, " if len(weekday) > 2 else ""
        if day.date:
            date = dates_in(day.date)[0]
            self._named, self._turns, self._last = [] if date.is_numeric else [date.first - 1], 0, date.second
            return prefix + day.date if date.weekday is None else day.date
        self._turns += day.number + 7 < self._last
        self._last = day.number
        if self._named:
            return f"{prefix}{MONTHS[(self._named[0] + self._turns) % 12].title()} {day.number}"
        other = "" if self._is_long else {-1: " of the month before", 1: " of the next month"}.get(self._turns, "")
        return f"{weekday} {day.number}{other}"

    @staticmethod
    def _in(text: str) -> list[int]:
        """The months that a title names, from 0. One with a day, as in "Revised January 5", says something else."""
        names = re.findall(rf"(?i)\b(?!(?-i:may)){MONTH_NAME}\b(?!\.? ?\d\d?\b)", text)
        return list(dict.fromkeys(SHORT_MONTHS.index(name[:3].lower()) for name in names))
