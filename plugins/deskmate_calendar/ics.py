"""Reads an iCalendar file as one row for each time at which an entry happens, by the course's clock."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import icalendar
from dateutil.rrule import rrulestr
from tzlocal import get_localzone

from deskmate.plugin import Block, DeskmateError, decode

MAX_REPEATS = 100
_DAY = timedelta(days=1)
_REGION_AND_CITY = re.compile(r"[A-Z][a-z]+/[A-Z][\w/]+")


def read_ics(data: bytes, course_zone: tzinfo | None) -> Iterator[Block]:
    """While the course has no time zone, the calendar's own is used, then the entry's, then the server's."""
    text = re.sub(r"\r\n?", "\n", decode(data).lstrip("\ufeff").strip())
    try:
        calendars = icalendar.Calendar.from_ical(text, multiple=True)
    except ValueError as error:
        raise DeskmateError("it is not a whole iCalendar file; export it again") from error
    entries: list[tuple[Any, tzinfo | None]] = [
        (entry, course_zone or _zone_of(calendar))
        for calendar in calendars
        for entry in calendar.walk()
        if entry.name in ("VEVENT", "VTODO")
    ]
    moved = {(entry.get("UID"), entry.decoded("RECURRENCE-ID")) for entry, _ in entries if "RECURRENCE-ID" in entry}
    for number, (entry, zone) in enumerate(entries, 1):
        first = next((entry.decoded(name) for name in ("DUE", "DTSTART") if name in entry), None)
        if not first or str(entry.get("STATUS", "")).upper() == "CANCELLED":
            continue
        is_private = str(entry.get("CLASS", "PUBLIC")).upper() != "PUBLIC"
        # A weekly lecture is no deadline, unless its name says so.
        head = "repeating event" if "RRULE" in entry or "RECURRENCE-ID" in entry else "calendar entry"
        title, place, about = (
            " ".join(str(entry.get(n, "")).replace("|", "/").split()) for n in ("SUMMARY", "LOCATION", "DESCRIPTION")
        )
        hidden = "private entries" if is_private else ""
        for start, length in _occurrences(entry, first).items():
            if "RECURRENCE-ID" in entry or (entry.get("UID"), start) not in moved:
                cells = [f"{head}: {title}", *_time_cells(start, length, zone), *[f"place: {place}"] * bool(place)]
                yield Block(" | ".join(cells), f"entry {number}", kind="row", staff_only=hidden)
        if about:
            yield Block(f"{title}: {about}", f"entry {number}", staff_only=hidden)


def _zone_of(calendar: Any) -> tzinfo | None:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(str(calendar.get("X-WR-TIMEZONE", "")).strip())
    return None


def _occurrences(entry: Any, first: date) -> dict[date, timedelta]:
    """When each starts, and how long it lasts."""
    length = _length(entry, first)
    lengths = dict.fromkeys(_repeats(entry, first), length)
    for extra in _listed(entry, "RDATE")[:MAX_REPEATS]:
        start, end = extra if isinstance(extra, tuple) else (extra, length)
        lengths[start] = end if isinstance(end, timedelta) else end - start
    skipped = set(_listed(entry, "EXDATE"))
    return {start: length for start, length in lengths.items() if start not in skipped}


def _length(entry: Any, start: date) -> timedelta:
    length = timedelta()
    if "DUE" not in entry:
        with suppress(KeyError, TypeError):  # The entry has no end, or one of another kind than its start.
            length += entry.decoded("DURATION") if "DURATION" in entry else entry.decoded("DTEND") - start
    return length


def _listed(entry: Any, name: str) -> list[Any]:
    groups = entry.get(name, [])
    return [one.dt for group in (groups if isinstance(groups, list) else [groups]) for one in group.dts]


def _repeats(entry: Any, start: date) -> list[date]:
    if "RRULE" not in entry:
        return [start]
    first = start if isinstance(start, datetime) else datetime(start.year, start.month, start.day)
    rule = entry["RRULE"].copy()
    until = rule.pop("UNTIL", [None])[0]
    repeats = islice(rrulestr(type(entry["RRULE"])(rule).to_ical().decode(), dtstart=first), MAX_REPEATS)
    return [moment if first is start else moment.date() for moment in repeats if not until or _is_by(moment, until)]


def _is_by(moment: datetime, until: date) -> bool:
    if not isinstance(until, datetime):
        return moment.date() <= until
    return (
        moment <= until if moment.tzinfo and until.tzinfo else moment.replace(tzinfo=None) <= until.replace(tzinfo=None)
    )


def _time_cells(start: date, length: timedelta, zone: tzinfo | None) -> list[str]:
    """The cells with an entry's times. A long entry's end comes first, as a row's first date is its deadline."""
    is_timed = isinstance(start, datetime)
    # An entry of whole days is stored with the day after its last as its end.
    end = _local(start + length - (timedelta() if is_timed else _DAY), zone)
    start = _local(start, zone)
    if length > _DAY:
        return [f"ends: {_spelt(end)}", f"starts: {_spelt(start)}"]
    if isinstance(end, datetime) and length > timedelta():
        is_same_day = end.toordinal() == start.toordinal()
        return [f"date: {_spelt(start)}", f"ends: {_clock(end) if is_same_day else _spelt(end)}"]
    return [f"date: {_spelt(start)}"]


def _local(moment: date, zone: tzinfo | None) -> date:
    """Converts a time to the zone. A whole day, or a time without a zone, stays as it is."""
    if not (isinstance(moment, datetime) and moment.tzinfo):
        return moment
    is_in_utc = moment.tzname() == "UTC"
    return moment.astimezone(zone or (get_localzone() if is_in_utc else moment.tzinfo))


def _spelt(moment: date) -> str:
    day = f"{moment:%A, %B} {moment.day}, {moment.year}"
    return f"{day} {_clock(moment)} {_zone_name(moment)}".strip() if isinstance(moment, datetime) else day


def _clock(moment: datetime) -> str:
    return f"{moment.hour % 12 or 12}:{moment:%M} {'AM' if moment.hour < 12 else 'PM'}"


def _zone_name(moment: datetime) -> str:
    """An abbreviation such as CST can mean several zones, so the zone is named in full or by its offset."""
    if not moment.tzinfo:
        return ""
    name, offset = getattr(moment.tzinfo, "key", None) or "", f"{moment:%z}"
    if _REGION_AND_CITY.fullmatch(name) and not name.startswith("Etc/"):
        return name
    return f"UTC{offset[:3]}:{offset[3:5]}".removesuffix("+00:00")
