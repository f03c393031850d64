"""Works out the calendar day of each extracted date. An ambiguous date is reported to staff, and never guessed."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from deskmate.plugin import WrittenDate
from deskmate_calendar.extract import CitedLine, DocumentDates, Mention, is_break
from deskmate_calendar.names import Name

_FIXED_ZONES = {"Z": "UTC", "AoE": "Etc/GMT+12", "BST": "Europe/London", "CEST": "CET"}
_US_ZONES = {"E": "New_York", "C": "Chicago", "M": "Denver", "P": "Los_Angeles"}
_LONGEST_TERM = 17  # Weeks.
_OLDEST_YEAR = 2000  # An earlier date is taken for history in a course reading.


@dataclass(frozen=True)
class CalendarEntry:
    title: str
    day: date
    last: date
    """The last day. It equals `day`, unless only the week is known or the entry lasts several days."""
    clock: time | None
    """In the course's time zone, as the day is."""
    line: CitedLine
    short_title: str = ""
    week: int | None = None
    """The week of the term from which the day was worked out."""
    as_found: "CalendarEntry | None" = None
    """What the document gives, if staff have corrected it."""

    def corrected(self, correction: Sequence[str]) -> "CalendarEntry":
        """`correction` holds the title, day and time as they are stored."""
        title, day, clock = correction[0], date.fromisoformat(correction[1]), correction[2]
        return CalendarEntry(title, day, day, time.fromisoformat(clock) if clock else None, self.line, as_found=self)

    @property
    def is_redated(self) -> bool:
        """Whether staff have given it another date or time than its line does."""
        return bool(self.as_found and self.as_found.when != self.when)

    @cached_property
    def name(self) -> Name:
        return Name.of(self.title)

    @cached_property
    def keys(self) -> tuple[str, str]:
        """The keys under which staff's verdict may be stored. Release 0.3 used a table row's short title."""
        return self._key(self.title), self._key(self.short_title or self.title)

    @property
    def key(self) -> str:
        return self.keys[0]

    def _key(self, title: str) -> str:
        return hashlib.sha256(f"{subject_of(title)} {self.day} {self.clock}".encode()).hexdigest()[:16]

    def starts(self, zone: tzinfo) -> datetime:
        return datetime.combine(self.day, self.clock or time(9), zone).astimezone(UTC)

    def ends(self, zone: tzinfo) -> datetime:
        return datetime.combine(self.last, self.clock or time.max, zone).astimezone(UTC)

    @property
    def when(self) -> str:
        clock = f" at {self.clock:%H:%M}" if self.clock else ""
        days = " to ".join(f"{day:%a %B} {day.day}" for day in sorted({self.day, self.last}))
        return f"{days}, {self.last.year}{clock}"

    @property
    def origin(self) -> str:
        return "corrected by staff" if self.is_redated else self.line.document.name

    def __str__(self) -> str:
        return f"{self.title}: {self.when} ({self.origin})"


def subject_of(title: str) -> str:
    """A title in a normal form. This is part of stored keys, so it must not change."""
    words = re.findall(r"[^\W\d]+|[1-9]\d*|0\b", title.lower())
    return " ".join({"hw": "homework"}.get(word, word) for word in words if word not in ("the", "due"))


@dataclass(frozen=True)
class Unread:
    line: CitedLine
    spans: tuple[tuple[date, date], ...]
    """The spans of days that the line may mean. If there is none, it may mean any day."""
    problem: str = ""
    """For a deadline, the message that tells staff how to make it readable."""

    def may_lie_in(self, first: date, last: date) -> bool:
        return not self.spans or any(start <= last and first <= end for start, end in self.spans)


@dataclass
class Weeks:
    """The numbered weeks of the term."""

    starts: dict[int, tuple[date, CitedLine]] = field(default_factory=dict)
    breaks: list[date] = field(default_factory=list)
    """Breaks of a week that are given by their dates. Some courses count them as a week, and some do not."""

    def days_of(self, week: int) -> tuple[date, date] | None:
        """The first and last day of a week, or None if the documents leave them open."""
        if not self.starts or not 0 <= week <= 53:
            return None
        before = max((known for known in self.starts if known <= week), default=min(self.starts))
        after = min((known for known in self.starts if known >= week), default=before)
        first, *others = {self.starts[known][0] + timedelta(weeks=week - known) for known in (before, after)}
        if others or (
            before == after
            and any(self.starts[before][0] < day < first + timedelta(7) for day in self.breaks)
            and week > before
        ):
            return None
        return first, first + timedelta(6)

    def number_of(self, day: date) -> int | None:
        weeks = ((number, self.days_of(number)) for number in range(1, _LONGEST_TERM + 1))
        return next((number for number, days in weeks if days and days[0] <= day <= days[1]), None)

    def line_for(self, week: int) -> CitedLine:
        """The line from which that week is counted."""
        return self.starts[min(self.starts, key=lambda known: abs(known - week))][1]


class CourseSchedule:
    """All dates of a course's documents, as days of the calendar."""

    def __init__(self, readings: Sequence[DocumentDates], zone: tzinfo, settings: Any) -> None:
        self._zone, self._settings = zone, settings
        self.deadlines: list[CalendarEntry] = []
        self.events: list[CalendarEntry] = []
        self.unread: list[Unread] = []
        self.weeks = Weeks()
        self.weekly = [line for reading in readings for line in reading.weekly]
        self.notices = [line for reading in readings for line in reading.notices]
        self._year_starts: dict[str, date] = {}
        self._orders = {r.document.name: min(r.orders) if len(r.orders) == 1 else settings.date_order for r in readings}
        self._resolve_years(readings)
        self._resolve_weeks(readings)
        for reading in readings:
            for entries, mentions in ((self.deadlines, reading.deadlines), (self.events, reading.events)):
                for mention in (m for m in mentions if (m.written.year or _OLDEST_YEAR) >= _OLDEST_YEAR):
                    if isinstance(placed := self._entry(mention), CalendarEntry):
                        entries.append(placed)
                    elif entries is self.deadlines:
                        line = mention.line
                        where = f"{line.document.name}, {line.location}"
                        problem = f"{where}: “{mention.written.text}” for {mention.title} {placed}."
                        self.unread.append(Unread(line, self._spans(mention), problem))
            self.unread += [
                Unread(mention.line, spans) for mention in reading.unread if (spans := self._spans(mention))
            ]

    @property
    def has_dates(self) -> bool:
        return bool(self.deadlines or self.events or self.weeks.starts or self.weekly)

    def days_meant(self, written: WrittenDate, line: CitedLine) -> list[date]:
        """The days that a date can mean: none if it is invalid, and two if day and month could be swapped."""
        if written.week is not None:
            days = self.weeks.days_of(written.week)
            ahead = (written.weekday - days[0].weekday()) % 7 if days and written.weekday is not None else 0
            return [days[0] + timedelta(ahead)] if days else []
        start = self._year_starts[line.document.name]
        return [day for way in self._ways(written, line) if (day := _day_from(start, way))]

    def _ways(self, written: WrittenDate, line: CitedLine) -> list[WrittenDate]:
        """The one or two ways to read a date, each with its month first."""
        swapped, order = replace(written, first=written.second, second=written.first), self._orders[line.document.name]
        if not written.is_numeric or written.first == written.second or written.second > 12:
            return [written]
        if written.first > 12 or order == "day-first":
            return [swapped]
        return [written] if order == "month-first" else [written, swapped]

    def _spans(self, mention: Mention) -> tuple[tuple[date, date], ...]:
        written, days = mention.written, self.days_meant(mention.written, mention.line)
        is_vague = written.is_range or (written.week is not None and written.weekday is None)
        is_vague |= "week of" in mention.line.text.lower()
        return tuple((day, day + timedelta(6 * is_vague)) for day in days)

    def _entry(self, mention: Mention) -> CalendarEntry | str:
        """The entry for a mention, or else the end of a sentence that tells staff why there is none."""
        written, days = mention.written, self.days_meant(mention.written, mention.line)
        if written.is_range and not (mention.until and written.week is None):
            return "spans several days; name one"
        if len(days) > 1:
            return "could be read in two ways; set date-order to month-first or day-first"
        if not days:
            return "is no date; correct it" if written.week is None else "has no date; say when that week begins"
        if written.weekday not in (None, days[0].weekday()):
            return f"is a {days[0]:%A} in {days[0].year}; correct it"
        if not (local := _in_zone(days[0], *mention.clock, self._zone)):
            return f"is in the time zone {mention.clock[1]}, which could be several; use the course's"
        day, clock = local
        last = day + timedelta(6 if written.week is not None and written.weekday is None else 0)
        if mention.until:
            last = _day_from(day, replace(written, first=mention.until[0], second=mention.until[1], year=None)) or day
        return CalendarEntry(mention.title, day, last, clock, mention.line, mention.short_title, written.week)

    def _resolve_years(self, readings: Sequence[DocumentDates]) -> None:
        """Gives each document a start date, so that its dates without a year lie in the twelve months after it.

        The document with the most dates goes first, and guides the others. An announcement goes by the day on which
        it was posted, since a schedule or the setting `year` may be left from an earlier term.
        """
        opening: date | None = None
        for reading in sorted(readings, key=_schedules_first):
            mentions = [*(mention for _, mention in reading.weeks), *reading.deadlines]
            ways = [self._ways(m.written, m.line) for m in mentions if m.written.week is None]
            dates = [way[0] for way in ways if len(way) == 1]
            added, year = reading.document.date.astimezone(self._zone).date(), self._settings.year
            stated = [day for w in dates if (w.year or 0) >= _OLDEST_YEAR and (day := _day_from(added, w))]
            if _is_announcement(reading):
                earliest = min(max(opening, added - timedelta(150)), added) if opening else added - timedelta(60)
                self._year_starts[reading.document.name] = _by_weekdays(dates, earliest)
                continue
            if year and not opening and dates:
                start = date(year, dates[0].first, 1) - timedelta(90)
            elif stated:
                start = min(stated) - timedelta(150)
            elif reading.term:
                start = reading.term
            elif opening:
                start = opening if year else _by_weekdays(dates, max(opening, added - timedelta(150)))
            else:
                # A schedule may be added late in its term, but a lone date is announced ahead.
                start = _by_weekdays(dates, added - timedelta(150 if len(dates) > 1 else 60))
            self._year_starts[reading.document.name] = start
            if not opening and (days := [day for written in dates if (day := _day_from(start, written))]):
                opening = min(days) - timedelta(45)

    def _resolve_weeks(self, readings: Sequence[DocumentDates]) -> None:
        """Weeks begin on Monday, unless the documents begin one on a Sunday. A disputed week is left out."""
        found: dict[int, dict[date, CitedLine]] = {}
        for week, mention in (pair for reading in readings for pair in reading.weeks):
            if len(days := self.days_meant(mention.written, mention.line)) == 1:
                start = days[0] if days[0].weekday() == 6 else days[0] - timedelta(days[0].weekday())
                found.setdefault(week, {}).setdefault(start, mention.line)
        self.weeks.starts = {week: next(iter(starts.items())) for week, starts in found.items() if len(starts) == 1}
        events = [m for reading in readings for m in reading.events if m.written.week is None and is_break(m.title)]
        spans = [entry for entry in map(self._entry, events) if isinstance(entry, CalendarEntry)]
        self.weeks.breaks = [entry.day for entry in spans if entry.last - entry.day >= timedelta(4)]


def _is_announcement(reading: DocumentDates) -> bool:
    return reading.document.category == "announcements"


def _schedules_first(reading: DocumentDates) -> tuple[bool, int, datetime]:
    return _is_announcement(reading), -len(reading.deadlines) - len(reading.weeks), reading.document.date


def _by_weekdays(dates: Sequence[WrittenDate], start: date) -> date:
    """Moves the start by whole years, to the year in which most of the dates fall on their stated weekdays."""

    def fitting(first: date) -> int:
        return sum(bool((day := _day_from(first, w)) and day.weekday() == w.weekday) for w in dates)

    best = max((start + timedelta(round(365.25 * shift)) for shift in (0, 1, -1, -2, -3, -4)), key=fitting)
    # One weekday that is mistyped would fit some other year too.
    return best if fitting(best) >= 3 else start


def _day_from(start: date, written: WrittenDate) -> date | None:
    """The date in its stated year, or without one, the first such day on or after `start`."""
    year = written.year or start.year + ((written.first, written.second) < (start.month, start.day))
    with suppress(ValueError):
        return date(year, written.first, written.second) if 1 < year < 9000 else None
    return None


def _in_zone(day: date, clock: time | None, named: str, zone: tzinfo) -> tuple[date, time | None] | None:
    if not (clock and named) or datetime.combine(day, clock, zone).tzname() == named:
        return day, clock
    try:
        if offset := re.search(r"[+-]\d\d:\d\d", named):
            moment = datetime.fromisoformat(f"{day} {clock}{offset[0]}")
        else:
            name = (
                f"America/{_US_ZONES[named[0]]}"
                if re.fullmatch("[ECMP][SD]?T", named)
                else _FIXED_ZONES.get(named, named)
            )
            moment = datetime.combine(day, clock, ZoneInfo(name))
    except (ZoneInfoNotFoundError, ValueError):
        return None
    return moment.astimezone(zone).date(), moment.astimezone(zone).time()
