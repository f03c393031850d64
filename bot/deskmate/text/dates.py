"""Month and weekday names, and the dates that a text spells out. Its patterns are meant to ignore letter case.

A missing year, and whether 3/4 is in March or April, are left open: only the whole document can settle them.
"""

import calendar
import re
from dataclasses import dataclass

from deskmate.text.numbers import CARDINALS, ORDINAL_SUFFIX, ORDINALS, value_of
from deskmate.text.times import AM_PM, CLOCK_WITH_ZONE

MONTHS = tuple(name.lower() for name in calendar.month_name[1:])
WEEKDAYS = tuple(name.lower() for name in calendar.day_name)
SHORT_MONTHS = tuple(name[:3] for name in MONTHS)
SHORT_WEEKDAYS = tuple(name[:3] for name in WEEKDAYS)
ABBREVIATIONS = sorted({*SHORT_MONTHS, *SHORT_WEEKDAYS, "sept", "tues", "thur", "thurs"} - {"may"})

MONTH_START = f"(?:{'|'.join(SHORT_MONTHS)})"
WEEKDAY_START = f"(?:{'|'.join(SHORT_WEEKDAYS)})"
MONTH_NAME = f"(?:{'|'.join([*MONTHS, 'sept', *SHORT_MONTHS])})"
_WEEKDAY_NAME = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
MONTH, WEEKDAY = rf"{MONTH_NAME}\b\.?", rf"{_WEEKDAY_NAME}\b\.?"
"""A name in full or abbreviated, with any full stop after it."""
WEEKDAY_IN_PROSE = rf"\b(?!sat\b){_WEEKDAY_NAME}"
"""With no date beside it, "sat" is more often the verb."""

_DAY, _YEAR = rf"(\d\d?){ORDINAL_SUFFIX}?(?![\d%]|[.:]\d| ?{AM_PM})", r"(?:,? ?(\d{4})\b)?"
_DATE = re.compile(
    rf"(?i)(?<![\w/.-])(?:({WEEKDAY}),? (?:the )?)?(?:"
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)"
    r"|(\d\d?)([/.-])(\d\d?)(?:\6(\d{4}|\d\d)\b|(?<=/\d)(?![\d/])|(?<=/\d\d)(?![\d/]))"
    rf"|({MONTH}) ?{_DAY}\b{_YEAR}"
    rf"|{_DAY}\.?(?: of |[ -]?)({MONTH})(?! ?\d\d?\b(?!:))(?:-(\d\d)\b|,?[ -]?(\d{{4}})\b)?)"
)
_RANGE = re.compile(rf"(?i) ?(?:[-–—&]|to|through|or) ?(?:{WEEKDAY},? )?(?:({MONTH}) ?)?(\d\d?)(?![\d:]| ?[ap]\.?m)")
_WEEK = re.compile(
    rf"(?i)\b(?:({WEEKDAY}),? (?:of |in )?)?(?:(?:weeks?(?= \d\d? ?(?:[-–]|to|and|through))|week|wk)"
    rf"[:.]? ?#?(\d\d?|{'|'.join(CARDINALS)})\b(?![/.:]\d|['’])"
    rf"|the (\d\d?{ORDINAL_SUFFIX}|{'|'.join(ORDINALS)}) week\b(?! (?:of|in) {MONTH})"
    rf"(?: of (?:the )?(?:term|semester|class(?:es)?|course))?)(?:,? (?:on |\()?({WEEKDAY})\)?)?"
)


@dataclass(frozen=True)
class WrittenDate:
    """A date as a text has it, between the offsets `start` and `end`."""

    text: str
    start: int
    end: int
    first: int
    second: int
    """The month and the day, unless `is_numeric`: then they may be the other way round."""
    year: int | None
    is_numeric: bool
    weekday: int | None
    is_range: bool
    range_end: tuple[int, int] | None = None
    """The month and day on which a range such as "March 8-12" ends."""
    week: int | None = None
    """The week of the term, in "Friday of week 6" or "week 9". Then `first` and `second` mean nothing."""


def dates_in(text: str) -> list[WrittenDate]:
    dates = []
    for found in _DATE.finditer(text):
        if found[2]:
            year, first, second = found[2], int(found[3]), int(found[4])
        elif found[5]:
            year, first, second = found[8], int(found[5]), int(found[7])
        else:
            month = _month_of(found[9] or found[13])
            year, first, second = found[11] or found[14] or found[15], month, int(found[10] or found[12])
        full_year = int(year) + 2000 * (len(year) == 2) if year else None
        if 0 < min(first, second) <= 12 and max(first, second) <= 31:
            is_numeric, weekday, rest = bool(found[5]), weekday_of(found[1] or ""), _RANGE.match(text, found.end())
            until = (_month_of(rest[1]) if rest[1] else first, int(rest[2])) if rest and not is_numeric else None
            dates.append(
                WrittenDate(found[0], *found.span(), first, second, full_year, is_numeric, weekday, bool(rest), until)
            )
    return dates


def weeks_in(text: str) -> list[WrittenDate]:
    return [
        WrittenDate(
            *(found[0], found.start(), found.end(), 0, 0, None, False),
            weekday=weekday_of(found[1] or found[4] or ""),
            is_range=bool(_RANGE.match(text, found.end())),
            week=value_of(found[2] or found[3]),
        )
        for found in _WEEK.finditer(text)
    ]


def _month_of(word: str) -> int:
    return SHORT_MONTHS.index(word[:3].lower()) + 1


def weekday_of(word: str) -> int | None:
    """The weekday that starts with `word`, from 0 for Monday. None for "T" or "S", which could each be two days."""
    days = [number for number, name in enumerate(WEEKDAYS) if name.startswith(word.lower().strip(". "))]
    return days[0] if len(days) == 1 else None


def without_times(text: str) -> str:
    return CLOCK_WITH_ZONE.sub(" ", _DATE.sub(" ", text))
