"""The command with which staff confirm and reject the dates that were found."""

import re

from deskmate.plugin import Context, DeskmateError
from deskmate_calendar.course_calendar import Calendar

_LISTED = 25


def review(context: Context, words: str) -> str:
    """Numbers refer to the list that this person saw last, so nobody confirms a date that they have not seen."""
    calendar, (verb, _, rest) = Calendar.of(context), words.lower().partition(" ")
    asker, seen = context.asker.id if context.asker else "", context.storage.get("seen", {})
    lines = []
    if verb in ("confirm", "reject"):
        keys = seen.get("keys", []) if seen.get("by") == _short_hash(asker) else []
        chosen = keys if rest == "all" else [keys[number - 1] for number in _numbers(rest, len(keys))]
        if not chosen:
            raise DeskmateError(f"List them first with: deadlines. Then write: deadlines {verb} all, or {verb} 1 3-5")
        context.storage["verdicts"] = calendar.verdicts | dict.fromkeys(chosen, verb == "confirm")
        if verb == "confirm":
            context.storage["rulings"] = Calendar.of(context).rulings_for(chosen)
        calendar = Calendar.of(context)
        lines.append(f"{verb.capitalize()}ed: {len(chosen)}.")
    elif verb not in ("", "all"):
        raise DeskmateError("Write deadlines, deadlines all [PAGE], deadlines confirm all, or deadlines reject 2 5-7.")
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
    lines += [f"Times are in {context.zone}. Write deadlines confirm all, or confirm or reject by number."] * bool(
        shown
    )
    lines += [] if shown else [f"Nothing waits for your word. Deadlines that stand: {len(calendar.standing)}."]
    problems = [unread.problem for unread in calendar.schedule.unread if unread.problem]
    return "\n".join([*lines, *(["Not read:", *problems[:5]] if problems else [])])


def _short_hash(person: str) -> int:
    """Tells two staff members apart without storing who they are."""
    return sum(place * ord(letter) for place, letter in enumerate(person, 1)) % 997


def _numbers(text: str, count: int) -> list[int]:
    spans = [(int(low), int(high or low)) for low, high in re.findall(r"([0-9]{1,4})(?: ?- ?([0-9]{1,4}))?", text)]
    is_sound = not re.search(r"[^\d\s,-]", text) and all(1 <= low <= high <= count for low, high in spans)
    return [number for low, high in spans for number in range(low, high + 1)] if is_sound else []
