"""Times of day in prose, and the moments and spans that staff type into commands."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from deskmate.errors import DeskmateError

AM_PM = r"[ap]\.?m\b"
TWELVE_HOUR_CLOCK = re.compile(r"(?i)\b(\d{1,2})(?:[:.](\d\d))?(?::\d\d)?\s*([ap])\.?m\b")
"""Its groups are the hour, the minute, and "a" or "p"."""
CLOCK_WITH_ZONE = re.compile(
    r"(?i)(?<![\d:.])(?:(\d\d?)(?:[:.]([0-5]\d))?(?::\d\d)? ?([ap])\.?m\b\.?"
    r"|(\d\d?):([0-5]\d)(?::\d\d(?:\.\d+)?)?|\b(noon)\b)"
    r"(?: ?(?-i:(Z\b|UTC(?![+-])|GMT(?![+-])|[A-Z][a-z]+/[A-Z][\w/]+"
    r"|[ECMP][SD]?T\b|AoE|CES?T|BST|IST|(?:UTC|GMT)?[+-]\d\d:\d\d)))?"
)

_CLOCK = r"(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2}))? ?(?P<half>[ap]m)?"
_MOMENT = re.compile(rf"(?P<day>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|today|tomorrow)?(?:(?:^|t| at | from | ){_CLOCK})?")
_WITH_SECONDS_OR_OFFSET = re.compile(r"(?i)\d{4}-\d\d-\d\d[t ]\d\d:\d\d[-+:z][-+:z.\d]*")
_LENGTH = re.compile(r"(?:for )?([0-9]{1,4}(?:\.[0-9]+)?) ?(m|mins?|minutes?|h|hrs?|hours?|d|days?)")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_HOW = "Write it as 2027-03-14 09:00, as tomorrow 9am, or as 14:30 for today."


def clock_in(text: str) -> tuple[time | None, str]:
    """The only time in a text, and its zone as written. None for several, or for "3:00" without am or pm."""
    found = list(CLOCK_WITH_ZONE.finditer(text))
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


def moment_in(text: str, zone: tzinfo | None, on: date | None = None) -> datetime:
    """Parses a time that staff typed. A bare time is `on` that day or today, and a bare day means its start.

    A date such as 03/04 is refused, because it is in March in one country and in April in another.
    """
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
    """The start and end of "2h", "until 14:00" or "2027-03-14 09:00 to 11:00". An empty text has no end."""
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
