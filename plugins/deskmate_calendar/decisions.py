"""What staff decide about the dates that were found. The chat command and the console page both call these."""

import threading
from collections.abc import Sequence
from datetime import date, time, timedelta

from deskmate.plugin import Context, DeskmateError
from deskmate_calendar.course_calendar import Calendar

_CHANGED = "Its document has changed since you saw it, so nothing was saved. Look at the list again."
_TITLE_CHARACTERS = 100
_FARTHEST_MOVE = timedelta(5 * 366)
_writing = threading.RLock()  # Each decision reads a stored dictionary and writes it back.


def decide(context: Context, keys: Sequence[str], *, is_confirmed: bool) -> str:
    """Confirms or rejects the dates with these keys, and says how many those were."""
    known = {text.key for text in Calendar.of(context).texts}
    if not (chosen := [key for key in keys if key in known]):
        raise DeskmateError(_CHANGED)
    with _writing:
        context.storage["verdicts"] = context.storage.get("verdicts", {}) | dict.fromkeys(chosen, is_confirmed)
        if is_confirmed:
            context.storage["rulings"] = Calendar.of(context).rulings_for(chosen)
    changed = f" Left out, since their documents have changed: {len(keys) - len(chosen)}." * (len(chosen) < len(keys))
    return f"{'Confirmed' if is_confirmed else 'Rejected'}: {len(chosen)}.{changed}"


def correct(context: Context, key: str, day: date, clock: time | None, title: str | None = None) -> str:
    """Puts staff's date in place of one that was found, and confirms it. It holds until the document's date changes."""
    if not (entry := next((entry for entry in Calendar.of(context).all if entry.key == key), None)):
        raise DeskmateError(_CHANGED)
    title = entry.title if title is None else " ".join(title.split())
    if not any(map(str.isalnum, title)) or len(title) > _TITLE_CHARACTERS:
        raise DeskmateError(f"Give the work a name of up to {_TITLE_CHARACTERS} characters, such as Lab 1.")
    if abs(day - entry.day) > _FARTHEST_MOVE:
        raise DeskmateError(f"{day} is more than five years from the date that was found. Check the year.")
    as_found, correction = entry.as_found or entry, [title, str(day), f"{clock:%H:%M}" if clock else ""]
    corrected = as_found.corrected(correction)
    with _writing:
        context.storage["corrections"] = context.storage.get("corrections", {}) | {as_found.key: correction}
        decide(context, [corrected.key], is_confirmed=True)
    advice = " Change the document too, since students who open it see the old date." * corrected.is_redated
    return f"Corrected and confirmed: {corrected}.{advice}"
