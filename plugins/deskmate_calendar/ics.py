"""Reads an iCalendar file as one row for each entry."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any

import icalendar
from dateutil.rrule import rrulestr

from deskmate.plugin import Block, DeskmateError, decode

MAX_REPEATS = 100


def read_ics(data: bytes) -> Iterator[Block]:
    try:
        calendars = icalendar.Calendar.from_ical(decode(data).lstrip("\ufeff").strip(), multiple=True)
    except ValueError as error:
        raise DeskmateError("it is not a whole iCalendar file; export it again") from error
    entries: list[Any] = [e for calendar in calendars for e in calendar.walk() if e.name in ("VEVENT", "VTODO")]
    moved = {(entry.get("UID"), entry.decoded("RECURRENCE-ID")) for entry in entries if "RECURRENCE-ID" in entry}
    for number, entry in enumerate(entries, 1):
        start = next((entry.decoded(name) for name in ("DUE", "DTSTART") if name in entry), None)
        if not start or str(entry.get("STATUS", "")).upper() == "CANCELLED":
            continue
        is_private = str(entry.get("CLASS", "PUBLIC")).upper() != "PUBLIC"
        # A weekly lecture is no deadline, unless its name says so.
        head = "repeating event" if "RRULE" in entry or "RECURRENCE-ID" in entry else "calendar entry"
        title, place, about = (
            " ".join(str(entry.get(n, "")).replace("|", "/").split()) for n in ("SUMMARY", "LOCATION", "DESCRIPTION")
        )
        hidden = "private entries" if is_private else ""
        for moment in _moments(entry, start):
            if "RRULE" not in entry or (entry.get("UID"), moment) not in moved:
                cells = [f"{head}: {title}", f"date: {_spelt(moment)}", *[f"place: {place}"] * bool(place)]
                yield Block(" | ".join(cells), f"entry {number}", kind="row", staff_only=hidden)
        if about:
            yield Block(f"{title}: {about}", f"entry {number}", staff_only=hidden)


def _moments(entry: Any, start: date) -> list[date]:
    if "RRULE" not in entry:
        return [start]
    first = start if isinstance(start, datetime) else datetime(start.year, start.month, start.day)
    rule = entry["RRULE"].copy()
    until = rule.pop("UNTIL", [None])[0]
    repeats = islice(rrulestr(type(entry["RRULE"])(rule).to_ical().decode(), dtstart=first), MAX_REPEATS)
    excepted = entry.get("EXDATE", [])
    skipped = {one.dt for group in (excepted if isinstance(excepted, list) else [excepted]) for one in group.dts}
    moments = [moment for moment in repeats if not until or _is_by(moment, until)]
    return [m for m in (moments if first is start else [moment.date() for moment in moments]) if m not in skipped]


def _is_by(moment: datetime, until: date) -> bool:
    if not isinstance(until, datetime):
        return moment.date() <= until
    return (
        moment <= until if moment.tzinfo and until.tzinfo else moment.replace(tzinfo=None) <= until.replace(tzinfo=None)
    )


def _spelt(moment: date) -> str:
    if isinstance(moment, datetime) and moment.tzinfo and "/" not in getattr(moment.tzinfo, "key", ""):
        moment = moment.astimezone(UTC)
    day = f"{moment:%A, %B} {moment.day}, {moment.year}"
    if not isinstance(moment, datetime):
        return day
    return (
        f"{day} {moment.hour % 12 or 12}:{moment:%M} {'AM' if moment.hour < 12 else 'PM'} {moment.tzinfo or ''}".strip()
    )
