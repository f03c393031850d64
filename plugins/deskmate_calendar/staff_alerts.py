"""Alerts staff to unconfirmed and conflicting dates, once for each."""

from collections.abc import Iterable

from deskmate.plugin import Context
from deskmate_calendar.course_calendar import Calendar, Work
from deskmate_calendar.resolve import CalendarEntry


def tell_of_conflicts(context: Context, calendar: Calendar, works: Iterable[Work]) -> None:
    """Tells staff where a text differs from a date that they confirmed."""
    for work in (work for work in works if work.is_confirmed and work.rivals):
        rivals = "\n".join(f"• {rival.line}" for rival in work.rivals)
        text = f"You confirmed {work.entry}, but this differs, so I show both and send no reminder:\n{rivals}"
        _tell(context, f"{text}\n{_waiting(context, calendar)}", [f"{work.entry.key} {r.key}" for r in work.rivals])


def tell_staff(context: Context) -> None:
    """Sends one message about all upcoming dates that have appeared since the last message."""
    calendar, today = Calendar.of(context), context.now().date()
    tell_of_conflicts(context, calendar, (work for work in calendar.works if _latest(work).last >= today))
    in_conflict = {rival.key for work in calendar.works if work.is_confirmed for rival in work.rivals}
    upcoming = [text for text in calendar.unconfirmed if isinstance(text, CalendarEntry) and text.last >= today]
    _tell(context, _waiting(context, calendar), [entry.key for entry in upcoming if entry.key not in in_conflict])


def _latest(work: Work) -> CalendarEntry:
    return max(work.entries, key=lambda entry: entry.last)


def _waiting(context: Context, calendar: Calendar) -> str:
    return (
        f"Deadlines in {context.course} that wait for your word: {len(calendar.unconfirmed)}. Until you confirm one, "
        "I call it unconfirmed and remind nobody of it. See them in the console, or with /deskmate deadlines"
    )


def _tell(context: Context, text: str, about: list[str]) -> None:
    told = set(context.storage.get("told", [])) if about else set()
    if (new := sorted(set(about) - told)) and context.send(text, once=" ".join(new)):
        context.storage["told"] = sorted(told.union(new))
