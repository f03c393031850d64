"""Reads the times that staff type. Not 03/04, which is March in one country and April in another."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from deskmate.errors import DeskmateError

_CLOCK = r"(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2}))? ?(?P<half>[ap]m)?"
_MOMENT = re.compile(rf"(?P<day>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|today|tomorrow)?(?:(?:^|t| at | from | ){_CLOCK})?")
_WITH_SECONDS_OR_OFFSET = re.compile(r"(?i)\d{4}-\d\d-\d\d[t ]\d\d:\d\d[-+:z][-+:z.\d]*")
_LENGTH = re.compile(r"(?:for )?([0-9]{1,4}(?:\.[0-9]+)?) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?)")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_HOW = "Write it as 2027-03-14 09:00, as tomorrow 9am, or as 14:30 for today."


def moment_in(text: str, zone: tzinfo | None, on: date | None = None) -> datetime:
    """A time alone is `on` that day, or today. A day alone is its start. One with an offset needs no zone."""
    if text.strip().lower() == "now":
        return datetime.now(UTC)
    if _WITH_SECONDS_OR_OFFSET.fullmatch(text.strip()):
        with suppress(ValueError, OverflowError):
            given = datetime.fromisoformat(text.strip().upper())
            return given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)
    today = datetime.now(UTC).astimezone(zone).date()
    parts = _MOMENT.fullmatch(" ".join(text.lower().split()))
    if not parts or not parts[0] or (parts["hour"] and not (parts["minute"] or parts["half"])):
        raise DeskmateError(f"I can't read “{text[:60]}” as a time. {_HOW}")
    days = {None: on or today, "today": today, "tomorrow": today + timedelta(1)}
    hour = int(parts["hour"] or 0)
    try:
        if parts["half"]:
            hour = datetime.strptime(f"{hour} {parts['half']}", "%I %p").hour
        day = days.get(parts["day"]) or date.fromisoformat(parts["day"])
        return datetime.combine(day, time(hour, int(parts["minute"] or 0)), zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise DeskmateError(f"There is no such time as “{text[:60]}”. {_HOW}") from None


def span_in(text: str, zone: tzinfo | None) -> tuple[datetime, datetime | None]:
    """From now on; for "2h"; "until 14:00"; or "2027-03-14 09:00 to 11:00"."""
    now, words = datetime.now(UTC), " ".join(text.lower().split())
    if words in ("", "now"):
        return now, None
    if length := _LENGTH.fullmatch(words):
        start, end = now, now + timedelta(**{_UNITS[length[2][0]]: float(length[1])})
    elif words.startswith("until "):
        start, end = now, moment_in(words.removeprefix("until "), zone)
    elif ends := re.fullmatch(r"(?:from )?(.+?)(?: to | until | ?– ?| - |(?:(?<=:\d\d)|(?<=[ap]m))-)(.+)", words):
        start = moment_in(ends[1], zone)
        end = moment_in(ends[2], zone, on=start.astimezone(zone).date())
    else:
        raise DeskmateError("Say for how long, as in 2h, or until 14:00, or 2027-03-14 09:00 to 11:00.")
    if end <= max(start, now):
        cause = "is over already" if end > start else "ends before it begins"
        raise DeskmateError(f"That {cause}. Give the day with each time, and hours up to 23 or with am and pm.")
    return start, end
