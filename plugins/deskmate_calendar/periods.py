"""The days that a text speaks of, such as "next week", "in February" or "week 9". Weeks run from Monday to Sunday."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from deskmate.plugin import CARDINALS, MONTH, MONTHS, ORDINALS, WEEKDAY, dates_in, weekday_of, weeks_in
from deskmate_calendar.names import plain
from deskmate_calendar.resolve import Weeks

_YEARS_AWAY = 100
_COUNTS = {"a": 1, "couple": 2, "few": 5}
_COUNT = rf"\d{{1,3}}|{'|'.join(CARDINALS)}|couple|few|a"
_STEPS = {"this": 0, "current": 0, "the": 0, "next": 1, "coming": 1, "upcoming": 1, "last": -1, "past": -1}
_STEP = "|".join(_STEPS)
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1, "tmrw": 1, "tmr": 1, "day after tomorrow": 2}
_PHRASE = re.compile(
    rf"(?i)\b(?:(?P<part>{'|'.join(ORDINALS[:4])}|last) week (?:of|in) )?(?P<month>{MONTH})(?:,? (?P<year>20\d\d)\b)?"
    rf"|\b(?P<way>next|coming|within|last|past) (?:a )?(?P<count>{_COUNT})(?: of)? (?P<units>day|week|month)s?\b"
    rf"|\b(?:(?P<which>this|next|last|coming) )?(?P<weekday>{WEEKDAY})(?: (?:of )?(?P<of_week>this|next|last) week)?"
    rf"|\b(?P<week_of>this|next|last) week,? (?:on )?(?P<its_day>{WEEKDAY})"
    rf"|\b(?P<two_weeks>week after next)\b"
    rf"|\b(?:this (?=coming))?(?P<step>{_STEP})(?<!day of the)(?<!days of the) "
    r"(?P<unit>weekend|week|month)\b(?! (?:of|before|after|\d))"
    rf"|\b(?P<near>{'|'.join(_DAYS_AHEAD)})\b"
)

Months = Collection[tuple[int, int]]
"""The years and months in which a course has dates."""


@dataclass(frozen=True)
class Period:
    first: date
    last: date
    label: str = ""
    """How to say it, where there is a better way than by its first and last day."""
    week: int | None = None

    def __str__(self) -> str:
        return self.label or days_text(self.first, self.last)


def day_text(day: date, *, with_year: bool = True) -> str:
    return f"{day:%A, %B} {day.day}" + f", {day.year}" * with_year


def days_text(first: date, last: date) -> str:
    return f"on {day_text(first)}" if first == last else f"from {day_text(first, with_year=False)} to {day_text(last)}"


def periods_in(text: str, today: date, weeks: Weeks, months: Months = ()) -> list[tuple[Period, int, int]]:
    """Each period with its start and end in the text."""
    found: list[tuple[Period, int, int]] = []
    taken = [(written.start, written.end) for written in [*dates_in(text), *weeks_in(text)]]
    found += _spelt_out(text, today, weeks, months)
    for phrase in _PHRASE.finditer(text):
        is_verb = (phrase["month"] or "").lower() == "may" and not re.search(
            r"(?i)\b(in|of|for|by|during|before|after|until|and|or|to|through|due) $", text[: phrase.start("month")]
        )
        if not is_verb and not any(start < phrase.end() and phrase.start() < end for start, end in taken):
            found.append((_period_of(phrase, today, months), *phrase.span()))
    return sorted(found, key=lambda one: one[1])


def _spelt_out(text: str, today: date, weeks: Weeks, months: Months) -> Iterator[tuple[Period, int, int]]:
    """The periods that are written as dates or numbered weeks. Ambiguous and invalid ones are left out."""
    for written in dates_in(text):
        month, number = (
            sorted((written.first, written.second)) if written.is_numeric else (written.first, written.second)
        )
        is_plain = not written.is_numeric or number > 12 or number == month
        if is_plain and abs((written.year or today.year) - today.year) < _YEARS_AWAY:
            with suppress(ValueError):
                day = last = date(written.year or _year_of(month, today, months), month, number)
                end = written.end
                if (until := written.range_end) and (rest := re.match(r" ?[-–] ?\d\d?\b", text[end:])):
                    last, end = date(day.year, *until), end + rest.end()
                if whole := re.search(r"(?i)\bweek of $", text[: written.start]):
                    day -= timedelta(day.weekday() if day.weekday() < 6 else 0)
                    last = day + timedelta(6)
                yield Period(day, last), whole.start() if whole else written.start, end
    for written in weeks_in(text):
        rest = re.match(r" ?(?:[-–]|to|and|or|through) ?(\d\d?)\b", text[written.end :])
        days, later = weeks.days_of(written.week or 0), weeks.days_of(int(rest[1]) if rest else written.week or 0)
        if days and later and written.weekday is not None:
            day = days[0] + timedelta((written.weekday - days[0].weekday()) % 7)
            yield Period(day, day, week=written.week), written.start, written.end
        elif days and later:
            label = "" if rest else f"in week {written.week} ({days[0]:%B} {days[0].day} to {days[1]:%B} {days[1].day})"
            yield (
                Period(days[0], later[1], label, written.week),
                written.start,
                written.end + (rest.end() if rest else 0),
            )


def _year_of(month: int, today: date, months: Months) -> int:
    """The year in which that month is nearest to the course's dates, and then to the time just ahead."""

    def distance(year: int) -> tuple[int, timedelta]:
        gaps = (abs(12 * (year - own_year) + month - own_month) for own_year, own_month in months)
        return min(gaps, default=0), abs(date(year, month, 15) - today - timedelta(60))

    return min({year + step for year, _ in [*months, (today.year, 0)] for step in (-1, 0, 1)}, key=distance)


def _period_of(phrase: re.Match[str], today: date, months: Months) -> Period:
    said = {name: (words or "").lower() for name, words in phrase.groupdict().items()}
    monday = today - timedelta(today.weekday())
    if said["month"]:
        month = [name[:3] for name in MONTHS].index(said["month"][:3]) + 1
        whole = _month_of(date(int(said["year"] or _year_of(month, today, months)), month, 1))
        if not said["part"]:
            return whole
        first = (
            whole.last - timedelta(6)
            if said["part"] == "last"
            else whole.first + timedelta(weeks=ORDINALS.index(said["part"]))
        )
        return Period(first, first + timedelta(6))
    if said["count"]:
        count = _COUNTS.get(said["count"]) or int(plain(said["count"]))
        other = today + relativedelta(**{f"{said['units']}s": count * _STEPS.get(said["way"], 1)})
        return Period(min(today, other), max(today, other))
    if name := said["weekday"] or said["its_day"]:
        return _weekday(weekday_of(name) or 0, said["which"], said["of_week"] or said["week_of"], today)
    if said["near"]:
        return Period(day := today + timedelta(_DAYS_AHEAD[said["near"]]), day)
    steps = 2 if said["two_weeks"] else _STEPS[said["step"]]
    if said["unit"] == "month":
        return _month_of(today + relativedelta(months=steps, day=1))
    steps -= said["unit"] == "weekend" and said["step"].endswith("coming")
    first = monday + timedelta(weeks=steps)
    return Period(first + timedelta(5 * (said["unit"] == "weekend")), first + timedelta(6))


def _month_of(first: date) -> Period:
    return Period(first, first + relativedelta(day=31), f"in {first:%B %Y}")


def _weekday(weekday: int, which: str, week: str, today: date) -> Period:
    in_this_week = today + timedelta(weekday - today.weekday())
    if week:
        return Period(day := in_this_week + timedelta(weeks=_STEPS[week]), day)
    if which == "last":
        return Period(day := today - timedelta((today.weekday() - weekday) % 7 or 7), day)
    if which == "next":  # "Next Friday" is the coming Friday to some and next week's to others, so both are covered.
        return Period(today + timedelta((weekday - today.weekday()) % 7 or 7), in_this_week + timedelta(7))
    return Period(day := today + timedelta((weekday - today.weekday()) % 7), day)
