"""Finds the deadlines in one document. A date that could be read in two ways is named, and never guessed."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from deskmate.plugin import Block, Document
from deskmate_calendar.dates import Written, clock_in, dates_in, weekday_of, without_times

_DUE = re.compile(
    r"(?i)\b(due(?! to\b)|deadline|(submit\w*|hand\w* in|turn\w* in)\b.{0,40}\bby"
    r"|(extended|moved|postponed) (to|until))\b"
)
_EXAM = re.compile(r"(?i)\b(exam|midterm|quiz|test)\b|^final$")
_ABOUT_AN_EXAM = re.compile(
    r"(?i)\b(review\w*|prep\w*|practice|study|no|solutions?|returned|covers?|for the|of|and|work on)\b"
)
_HELD = re.compile(r"(?i)\b(is|are|will be|takes? place|held|scheduled|given)\b[\w ]{0,24}$|[:–(-]\W*$")
_TITLE_HEAD = re.compile(
    r"(?i)title|name|topic|event|entry|assignment|task|item|work|description|assessment|deliverable"
)
_WEEKDAY_HEAD = re.compile(r"(?i)dow|(week)?day( of( the)? week)?")
_LINK = re.compile(r"\(?(?:https?://|\.{0,2}/)\S+|[\w.-]+/[\w./#-]+")
_AFTER_THE_TITLE = re.compile(
    r"(?i)(?:\W+(?:is|are|was|now|will|be|been|has|due|deadline|on|by|at|to|until|before|held|date|takes?|place|extended"
    r"|moved|postponed|scheduled|for|must|submitted|given))*\W*$"
)
_FIXED_ZONES = {"Z": "UTC", "AoE": "Etc/GMT+12", "BST": "Europe/London", "CEST": "CET"}
_US_ZONES = {"E": "New_York", "C": "Chicago", "M": "Denver", "P": "Los_Angeles"}


@dataclass(frozen=True)
class Deadline:
    title: str
    day: date
    clock: time | None
    """Like the day, in the course's time zone."""
    document: str
    written_at: datetime

    @property
    def subject(self) -> str:
        """The same for "HW 03" and "Homework 3"."""
        words = re.findall(r"[^\W\d]+|[1-9]\d*|0\b", self.title.lower())
        return " ".join({"hw": "homework"}.get(word, word) for word in words if word not in ("the", "due"))

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.subject} {self.day} {self.clock}".encode()).hexdigest()[:16]

    def starts(self, zone: tzinfo) -> datetime:
        return datetime.combine(self.day, self.clock or time(9), zone).astimezone(UTC)

    def ends(self, zone: tzinfo) -> datetime:
        return datetime.combine(self.day, self.clock or time.max, zone).astimezone(UTC)

    def __str__(self) -> str:
        clock = f" at {self.clock:%H:%M}" if self.clock else ""
        return f"{self.title}: {self.day:%a %B} {self.day.day}, {self.day.year}{clock} ({self.document})"


@dataclass(frozen=True)
class _Mention:
    title: str
    written: Written
    clock: tuple[time | None, str]
    location: str


def deadlines_in(
    document: Document, blocks: Sequence[Block], zone: tzinfo, settings: Any
) -> tuple[list[Deadline], list[str]]:
    """With what could not be read, and why."""
    blocks = [block for block in blocks if block.kind != "code"]
    mentions, heading = list[_Mention](), ""
    for block in blocks:
        mentions += _in_row(block) if " | " in block.text else _in_prose(block, heading)
        heading = block.text if block.heading_level else heading
    numeric = [w for block in blocks for w in dates_in(block.text) if w.is_numeric] if mentions else []
    orders = {"day-first" if w.first > 12 else "month-first" for w in numeric if max(w.first, w.second) > 12}
    order = orders.pop() if len(orders) == 1 else settings.date_order
    problems, dated = [], []
    for mention in mentions:
        written = mention.written
        is_plain = not written.is_numeric or written.first == written.second or max(written.first, written.second) > 12
        if written.is_range:
            problems.append((mention, "spans several days; name one"))
        elif order == "ask" and not is_plain:
            problems.append((mention, "could be read in two ways; set date-order to month-first or day-first"))
        else:
            swaps = written.is_numeric and (written.first > 12 or (order == "day-first" and written.second <= 12))
            dated.append(
                replace(mention, written=replace(written, first=written.second, second=written.first))
                if swaps
                else mention
            )
    days = _days([mention.written for mention in dated], document.date.astimezone(zone).date(), settings.year)
    deadlines = []
    for mention, day in zip(dated, days, strict=True):
        if not day or mention.written.weekday not in (None, day.weekday()):
            problems.append((mention, f"is a {day:%A} in {day.year}; correct it" if day else "is no date; correct it"))
        elif not (local := _in_zone(day, *mention.clock, zone)):
            problems.append(
                (mention, f"is in the time zone {mention.clock[1]}, which could be several; use the course's")
            )
        else:
            deadlines.append(Deadline(mention.title, *local, document.name, document.date))
    return deadlines, [f"{document.name}, {m.location}: “{m.written.text}” for {m.title} {why}." for m, why in problems]


def _days(dates: Sequence[Written], added: date, year: int) -> list[date | None]:
    """Dates without a year lie in the twelve months from one start: that which their weekdays fit best."""
    stated = [day for w in dates if w.year and (day := _date(w.year, w))]
    start = (
        date(year, dates[0].first, 1) - timedelta(90) if year and dates else min(stated, default=added) - timedelta(150)
    )

    def counted_from(first: date) -> list[date | None]:
        return [_date(w.year or first.year + ((w.first, w.second) < (first.month, first.day)), w) for w in dates]

    def fitting(days: list[date | None]) -> int:
        return sum(bool(day and day.weekday() == w.weekday) for day, w in zip(days, dates, strict=True))

    shifts = [0] if year or stated else [0, 1, -1, -2, -3, -4]
    best = max((counted_from(start + timedelta(round(365.25 * shift))) for shift in shifts), key=fitting)
    # One weekday that is mistyped would fit some other year too.
    return best if fitting(best) >= 3 else counted_from(start)


def _date(year: int, written: Written) -> date | None:
    with suppress(ValueError):
        return date(year, written.first, written.second)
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


def _in_prose(block: Block, heading: str = "") -> Iterator[_Mention]:
    """Each date belongs to the words before it. In "Oct 3: Essay due", it belongs to those after."""
    for sentence in re.split(r"(?<=[a-z0-9)]{2}[.!;])(?<!\b[A-Z][a-z]{2}\.)(?<!Sept\.) (?=[A-Z])", block.text):
        dates, start = dates_in(sentence), 0
        for written, following in zip(dates, [*dates[1:], None], strict=False):
            before, after = (
                sentence[start : written.start],
                sentence[written.end : following.start if following else None],
            )
            if not re.search(r"[^\W\d]{2}", without_times(before)) and len(dates) == 1:
                yield from (_Mention(title, written, clock_in(after), block.location) for title in _titles_in(after))
            elif _DUE.search(before) or (_is_exam(before) and _HELD.search(without_times(before))):
                clauses = re.split(r"[,;] (?:and |but )?|^\W*and ", without_times(before))
                words = next(
                    clause for clause in reversed([before, *clauses]) if _DUE.search(clause) or _EXAM.search(clause)
                )
                if title := _title(words) or _title(heading):
                    yield _Mention(title, written, clock_in(before + after), block.location)
            start = written.end


def _in_row(block: Block) -> Iterator[_Mention]:
    cells = [
        (head, text) if text else ("", head) for head, _, text in (c.partition(": ") for c in block.text.split(" | "))
    ]
    cells = [(head, _from_serial(head, text)) for head, text in cells]
    dated = [
        (head, text, found[0])
        for head, text in cells
        if (found := dates_in(text)) and len(without_times(text).strip(" ,T-–")) < 12
    ]
    worded = [
        (head, text)
        for head, text in cells
        if not any(text is own for _, own, _ in dated) and not _LINK.fullmatch(text)
    ]
    name = next(
        (
            text
            for head, text in sorted(worded, key=lambda cell: not re.search("(?i)title|name", cell[0]))
            if _TITLE_HEAD.search(head)
        ),
        "",
    )
    if due := [cell for cell in dated if _DUE.search(cell[0].replace("_", " "))]:
        times = " ".join(text for head, text in worded if re.search("(?i)time", head))
        title = _title(name or next((text for _, text in worded if re.search(r"[^\W\d]{2}", text)), ""))
        yield from (
            _Mention(title, written, clock_in(f"{text} {times}"), block.location)
            for _, text, written in due[:1]
            if title
        )
        return
    if not dated:
        yield from (mention for _, text in worded for mention in _in_prose(replace(block, text=text)))
        return
    _, spelt, written = dated[0]
    weekdays = [weekday_of(text) for head, text in worded if _WEEKDAY_HEAD.fullmatch(head)]
    written = replace(written, weekday=weekdays[0]) if weekdays and written.weekday is None else written
    titles: dict[str, tuple[time | None, str]] = {}
    for head, text in worded:
        if any(_DUE.search(text[: own.start]) for own in dates_in(text)):  # It has a date of its own.
            yield from _in_prose(replace(block, text=text))
        elif _DUE.search(head) or head.lower() == "calendar entry":
            is_time = not without_times(text).strip() or text.lower() in ("true", "yes", "x", "1")
            for part in [name] if is_time else [text] if "entry" in head.lower() else re.split(r"[;,] ", text):
                titles[_title(part)] = clock_in(f"{text if is_time else part} {spelt}")
        else:
            titles |= {title: clock_in(f"{text} {spelt}") for title in _titles_in(text) if title not in titles}
    if (
        not titles
        and any(_LINK.fullmatch(text) and head.lower() == "assignment" for head, text in cells)
        and re.match(r"(?i)(homework|hw|assignment|project)\b", name)
    ):
        titles[_title(name)] = None, ""
    yield from (_Mention(title, written, clock, block.location) for title, clock in titles.items() if title)


def _from_serial(head: str, text: str) -> str:
    """A spreadsheet's date that has lost its format is a count of days."""
    is_serial = re.search("(?i)date|due|deadline", head) and re.fullmatch(r"[45][0-9]{4}(\.0+)?", text)
    return str(date(1899, 12, 30) + timedelta(int(text[:5]))) if is_serial else text


def _titles_in(cell: str) -> list[str]:
    parts = re.split(
        r"\s*(?:/ ?(?=[^\W\d])|[;,] )",
        re.sub(r"\([^)]*\)", "", _LINK.sub(lambda m: m[0] if m[0][0].isalnum() else "", cell)),
    )
    return [title for part in parts if (_DUE.search(part) or _is_exam(part, most_words=4)) and (title := _title(part))]


def _is_exam(text: str, most_words: int = 14) -> bool:
    words = without_times(text).strip(" :–-")
    is_statistics = re.search(r"(?i)\w[ -]test\b", words) and not re.search(
        r"(?i)\b(unit|final|first|second|third|the) test", words
    )
    return (
        bool(_EXAM.search(words))
        and not (_ABOUT_AN_EXAM.search(words) or is_statistics)
        and len(words.split()) <= most_words
    )


def _title(words: str) -> str:
    plain = " ".join(without_times(words).split())[:200]
    plain = re.sub(r"(?i)^\W*(?:(?:please|submit|hand in|turn in|your|the|due|deadline|for|and)\b\W*)*", "", plain)
    plain = _AFTER_THE_TITLE.sub("", plain)
    plain += ")" * (plain.count("(") > plain.count(")"))
    return "" if plain.lower() in ("it", "this", "they", "nothing", "none") else plain[:1].upper() + plain[1:100]
