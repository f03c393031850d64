"""The command with which staff confirm, reject and correct the dates that were found."""

import re
from contextlib import suppress
from datetime import date, time

from deskmate.plugin import Context, DeskmateError
from deskmate_calendar.course_calendar import Calendar
from deskmate_calendar.decisions import correct, decide

_LISTED = 25
_CORRECTION = "deadlines correct 2 2027-03-05 17:00"


def review(context: Context, words: str) -> str:
    """Numbers refer to the list that this person saw last, so nobody confirms a date that they have not seen."""
    calendar, (verb, _, rest) = Calendar.of(context), words.lower().partition(" ")
    asker, seen = context.asker.id if context.asker else "", context.storage.get("seen", {})
    lines, keys = [], seen.get("keys", []) if seen.get("by") == _short_hash(asker) else []
    if verb == "correct":
        lines.append(_correct(context, keys, words.partition(" ")[2]))
        calendar = Calendar.of(context)
    elif verb in ("confirm", "reject"):
        chosen = keys if rest == "all" else [keys[number - 1] for number in _numbers(rest, len(keys))]
        if not chosen:
            raise DeskmateError(f"List them first with: deadlines. Then write: deadlines {verb} all, or {verb} 1 3-5")
        lines.append(decide(context, chosen, is_confirmed=verb == "confirm"))
        calendar = Calendar.of(context)
    elif verb not in ("", "all"):
        raise DeskmateError(
            f"Write deadlines, deadlines all [PAGE], deadlines confirm all, deadlines reject 2 5-7, or {_CORRECTION}"
        )
    pending = (
        calendar.texts[(int(rest or 1) - 1) * _LISTED :]
        if verb == "all" and re.fullmatch("([1-9][0-9]?)?", rest)
        else calendar.unconfirmed
    )
    shown = pending[:_LISTED]
    context.storage["seen"] = {"by": _short_hash(asker), "keys": [deadline.key for deadline in shown]}
    marks = {True: " [confirmed]", False: " [rejected]", None: ""}
    lines += [f"{number}. {d}{marks[calendar.verdict(d)]}" for number, d in enumerate(shown, 1)]
    lines += [f"And {len(pending) - _LISTED} more after these."] * (len(pending) > _LISTED)
    lines += [
        f"Times are in {context.zone}. Write deadlines confirm all, or confirm, reject or correct by number."
    ] * bool(shown)
    lines += [] if shown else [f"Nothing waits for your word. Deadlines that stand: {len(calendar.standing)}."]
    problems = [unread.problem for unread in calendar.schedule.unread if unread.problem]
    return "\n".join([*lines, *(["Not read:", *problems[:5]] if problems else [])])


def _correct(context: Context, keys: list[str], words: str) -> str:
    """The words are a number from the list, a date, perhaps a time, and perhaps a new name after "as"."""
    parts = re.fullmatch(r"(?i)([0-9]{1,4}) +([0-9-]{10})(?: +([0-9]{1,2}):([0-9]{2}))?(?: +as +(.+))?", words.strip())
    if parts and 1 <= int(parts[1]) <= len(keys):
        with suppress(ValueError):
            day, clock = date.fromisoformat(parts[2]), time(int(parts[3]), int(parts[4])) if parts[3] else None
            return correct(context, keys[int(parts[1]) - 1], day, clock, parts[5])
    raise DeskmateError(
        f"List them first with: deadlines. Then write a number and a date, as in: {_CORRECTION}. "
        "The time is optional. To rename the work, add: as Lab 1"
    )


def _short_hash(person: str) -> int:
    """Tells two staff members apart without storing who they are."""
    return sum(place * ord(letter) for place, letter in enumerate(person, 1)) % 997


def _numbers(text: str, count: int) -> list[int]:
    spans = [(int(low), int(high or low)) for low, high in re.findall(r"([0-9]{1,4})(?: ?- ?([0-9]{1,4}))?", text)]
    is_sound = not re.search(r"[^\d\s,-]", text) and all(1 <= low <= high <= count for low, high in spans)
    return [number for low, high in spans for number in range(low, high + 1)] if is_sound else []
