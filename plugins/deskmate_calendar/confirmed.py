"""Which deadlines stand. They are found afresh in today's documents, so one that was changed or hidden lapses."""

import re
from collections import defaultdict
from typing import Any

from deskmate.plugin import Context, DeskmateError
from deskmate_calendar.finding import Deadline, deadlines_in
from deskmate_calendar.periods import Period

_LISTED = 25
_read: dict[tuple[str, str], tuple[Any, tuple[list[Deadline], list[str]]]] = {}


class Calendar:
    def __init__(self, context: Context) -> None:
        self._context = context
        found: dict[str, Deadline] = {}
        self.problems: list[str] = []
        for document in context.documents():
            place, state = (context.course, document.name), (document.version, str(context.zone), context.settings)
            if _read.get(place, (None,))[0] != state:
                _read[place] = (
                    state,
                    deadlines_in(document, context.read(document.name), context.zone, context.settings),
                )
            deadlines, problems = _read[place][1]
            found |= {deadline.key: deadline for deadline in deadlines}
            self.problems += problems
        self.all = sorted(found.values(), key=lambda deadline: (deadline.ends(context.zone), deadline.title))
        self.verdicts: dict[str, bool] = context.storage.get("verdicts", {})
        self.unconfirmed = [deadline for deadline in self.all if deadline.key not in self.verdicts]
        # An announcement may have moved it, so until staff have looked, neither date is given.
        rivals = defaultdict(list)
        for deadline in self.unconfirmed:
            rivals[deadline.subject].append(deadline)
        confirmed = [deadline for deadline in self.all if self.verdicts.get(deadline.key)]
        self.standing = [
            d for d in confirmed if all(rival.day == d.day and not rival.clock for rival in rivals[d.subject])
        ]
        self._in_doubt = [*self.unconfirmed, *(deadline for deadline in confirmed if deadline not in self.standing)]

    def listing(self, period: Period) -> str | None:
        if not any(self.verdicts.values()):
            return None
        now = self._context.now()
        listed, doubtful = (
            [
                d
                for d in deadlines
                if period.first <= d.day <= period.last and (d.ends(self._context.zone) > now or not period.most)
            ]
            for deadlines in (self.standing, self._in_doubt)
        )
        lines = [f"• {deadline}" for deadline in listed[: period.most or _LISTED]]
        lines += [f"And {len(listed) - _LISTED} more."] * (len(listed) > _LISTED and not period.most)
        head = (
            f"Due {period}, in {self._context.zone} time:" if listed else f"I know of no confirmed deadline {period}."
        )
        caution = "Staff have yet to confirm some dates, so check the course documents too."
        return "\n".join([head, *lines, *[caution] * bool(doubtful or self.problems)])


def review(context: Context, words: str) -> str:
    """Numbers refer to the list that this person saw last, so nobody confirms a date that they have not seen."""
    calendar, (verb, _, rest) = Calendar(context), words.lower().partition(" ")
    asker, seen = context.asker.id if context.asker else "", context.storage.get("seen", {})
    lines = []
    if verb in ("confirm", "reject"):
        keys = seen.get("keys", []) if seen.get("by") == _mark(asker) else []
        chosen = keys if rest == "all" else [keys[number - 1] for number in _numbers(rest, len(keys))]
        if not chosen:
            raise DeskmateError(f"List them first with: deadlines. Then write: deadlines {verb} all, or {verb} 1 3-5")
        context.storage["verdicts"] = calendar.verdicts | dict.fromkeys(chosen, verb == "confirm")
        calendar = Calendar(context)
        lines.append(f"{verb.capitalize()}ed: {len(chosen)}.")
    elif verb not in ("", "all"):
        raise DeskmateError("Write deadlines, deadlines all [PAGE], deadlines confirm all, or deadlines reject 2 5-7.")
    pending = (
        calendar.all[(int(rest or 1) - 1) * _LISTED :]
        if verb == "all" and re.fullmatch("([1-9][0-9]?)?", rest)
        else calendar.unconfirmed
    )
    shown = pending[:_LISTED]
    context.storage["seen"] = {"by": _mark(asker), "keys": [deadline.key for deadline in shown]}
    marks = {True: " [confirmed]", False: " [rejected]", None: ""}
    lines += [f"{number}. {d}{marks[calendar.verdicts.get(d.key)]}" for number, d in enumerate(shown, 1)]
    lines += [f"And {len(pending) - _LISTED} more after these."] * (len(pending) > _LISTED)
    lines += [f"Times are in {context.zone}. Write deadlines confirm all, or confirm or reject by number."] * bool(
        shown
    )
    lines += [] if shown else [f"Nothing waits for your word. Deadlines that stand: {len(calendar.standing)}."]
    return "\n".join([*lines, *(["Not read:", *calendar.problems[:5]] if calendar.problems else [])])


def _mark(person: str) -> int:
    """Enough to tell two of the staff apart, and too little to name one."""
    return sum(place * ord(letter) for place, letter in enumerate(person, 1)) % 997


def _numbers(text: str, count: int) -> list[int]:
    spans = [(int(low), int(high or low)) for low, high in re.findall(r"([0-9]{1,4})(?: ?- ?([0-9]{1,4}))?", text)]
    is_sound = not re.search(r"[^\d\s,-]", text) and all(1 <= low <= high <= count for low, high in spans)
    return [number for low, high in spans for number in range(low, high + 1)] if is_sound else []
