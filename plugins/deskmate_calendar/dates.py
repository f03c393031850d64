"""The dates and times that a text spells out. Year and order are left open, for the whole document to settle."""

import re
from dataclasses import dataclass
from datetime import time

from deskmate_calendar.names import CARDINALS, ORDINALS, plain, tokens_of

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?"
_DAY, _YEAR = r"(\d{1,2})(?:st|nd|rd|th)?(?![\d%]|[.:]\d| ?[ap]\.?m\b)", r"(?:,? ?(\d{4})\b)?"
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
    rf"|the (\d\d?(?:st|nd|rd|th)|{'|'.join(ORDINALS)}) week\b(?! (?:of|in) {MONTH})"
    rf"(?: of (?:the )?(?:term|semester|class(?:es)?|course))?)(?:,? (?:on |\()?({WEEKDAY})\)?)?"
)
_CLOCK = re.compile(
    r"(?i)(?<![\d:.])(?:(\d\d?)(?:[:.]([0-5]\d))?(?::\d\d)? ?([ap])\.?m\b\.?"
    r"|(\d\d?):([0-5]\d)(?::\d\d(?:\.\d+)?)?|\b(noon)\b)"
    r"(?: ?(?-i:(Z\b|UTC(?![+-])|GMT(?![+-])|[A-Z][a-z]+/[A-Z][\w/]+"
    r"|[ECMP][SD]?T\b|AoE|CES?T|BST|IST|(?:UTC|GMT)?[+-]\d\d:\d\d)))?"
)


@dataclass(frozen=True)
class Written:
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
    week: int | None = None
    """The week of the term, in "Friday of week 6" or "week 9". Then `first` and `second` mean nothing."""


def dates_in(text: str) -> list[Written]:
    dates = []
    for found in _DATE.finditer(text):
        if found[2]:
            year, first, second = found[2], int(found[3]), int(found[4])
        elif found[5]:
            year, first, second = found[8], int(found[5]), int(found[7])
        else:
            month = MONTHS.index((found[9] or found[13])[:3].lower()) + 1
            year, first, second = found[11] or found[14] or found[15], month, int(found[10] or found[12])
        full_year = int(year) + 2000 * (len(year) == 2) if year else None
        is_range = bool(_RANGE.match(text, found.end()))
        if 0 < min(first, second) <= 12 and max(first, second) <= 31:
            weekday = weekday_of(found[1] or "")
            dates.append(Written(found[0], *found.span(), first, second, full_year, bool(found[5]), weekday, is_range))
    return dates


def weeks_in(text: str) -> list[Written]:
    return [
        Written(
            *(found[0], found.start(), found.end(), 0, 0, None, False),
            weekday=weekday_of(found[1] or found[4] or ""),
            is_range=bool(_RANGE.match(text, found.end())),
            week=int(plain(tokens_of(found[2] or found[3])[0])),
        )
        for found in _WEEK.finditer(text)
    ]


def range_end(text: str, written: Written) -> tuple[int, int] | None:
    """The month and day on which a range such as "March 8-12" ends."""
    if written.is_numeric or not (found := _RANGE.match(text, written.end)):
        return None
    return MONTHS.index(found[1][:3].lower()) + 1 if found[1] else written.first, int(found[2])


def moments_in(text: str) -> list[Written]:
    """The dates of a text, or if it has none, its weeks of the term."""
    return dates_in(text) or weeks_in(text)


def weekday_of(word: str) -> int | None:
    """None for T or S, which could each be two."""
    days = [number for number, name in enumerate(WEEKDAYS) if name.startswith(word.lower().strip(". "))]
    return days[0] if len(days) == 1 else None


def clock_in(text: str) -> tuple[time | None, str]:
    """The only time in a text, and its zone as written. "3:00" could be either half of the day, and so is none."""
    found = list(_CLOCK.finditer(text))
    if len(found) != 1 or re.search(r"\d ?(-|–|to) ?$", text[: found[0].start()]):
        return None, ""
    [clock] = found
    if clock[6]:
        return time(12), clock[7] or ""
    hour, minute = int(clock[1] or clock[4]), int(clock[2] or clock[5] or 0)
    if clock[3] and 0 < hour <= 12:
        return time(hour % 12 + 12 * (clock[3].lower() == "p"), minute), clock[7] or ""
    is_plain = clock[4] and hour < 24 and (hour > 12 or clock[4][0] == "0" or clock[7] or clock[0].count(":") == 2)
    # A spreadsheet writes a day without a time as its midnight.
    return (time(hour, minute), clock[7] or "") if is_plain and (hour or minute or clock[7]) else (None, "")


def without_times(text: str) -> str:
    return _CLOCK.sub(" ", _DATE.sub(" ", text))
