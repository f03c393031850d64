"""Ways in which a sentence can have a passage's words and figures, pass for entailed, and still mislead."""

import re
from collections.abc import Sequence

from deskmate.conversation.facts import figures, with_dates_in_words
from deskmate.knowledge.items import KIND, items
from deskmate.knowledge.wholes import room_for_list
from deskmate.text import keywords, words

_DATE = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? (\d{1,2})(?:st|nd|rd|th)?(?![\d:])"
_RANGE = re.compile(
    rf"(?i)(?<!from )\b{_DATE}(?: ?\([^()]*\))? ?(?:[-–—]|to|through|until) ?(?:[a-z]{{3,9}}\.? )?(\d{{1,2}})(?![\d:])"
)
_ONE_END = re.compile(r"(?i)\b(start|begin|open|end|close|due|deadline|until|by|between|from|last day|first day)")
_BULLET = re.compile(r"[•●○◦▪*-] |o [A-Z]")
_LABELLED = re.compile(r"(?m)^([^:\n|]{3,30}):\s+([^:\n]{1,60})$")
_ASKS_OF_SEVERAL = re.compile(rf"(?i)^\W*(when|where|what (days?|dates?))\b.*\b({KIND})s\b")


def distorts(statement: str, text: str) -> bool:
    return any(test(statement, text) for test in (_breaks_a_range, _takes_the_writers_place, _takes_another_label))


def _breaks_a_range(statement: str, text: str) -> bool:
    """An exam that is open from the 12th to the 14th is not "on the 14th", nor "on the 12th and 14th"."""
    said, written = with_dates_in_words(statement), with_dates_in_words(text)
    days, kept = set(re.findall(rf"(?i){_DATE}", said)), set(_RANGE.findall(re.sub(r"(?i)\bfrom ", "", said)))
    ranges = set(_RANGE.findall(written))
    alone = set(re.findall(rf"(?i){_DATE}", _RANGE.sub("", written)))
    touched = [ends for ends in ranges if (days - alone) & {*ends}]
    return bool(touched) and kept.isdisjoint(touched) and bool(kept or not _ONE_END.search(said))


def _takes_the_writers_place(statement: str, text: str) -> bool:
    """The instructor's "I am vaccinated" becomes "You are vaccinated"."""
    topic = keywords(statement)
    closest = max(text.split("\n"), key=lambda line: len(topic & keywords(line)))
    is_of_the_writer = re.match(r"\W*I\b", closest) and not re.search(r"(?i)\b(your?|students?)\b", closest)
    return bool(is_of_the_writer and re.match(r"You (are|will(?! need))\b", statement))


def _takes_another_label(statement: str, text: str) -> bool:
    """What stands under "Corequisites:" is given as a prerequisite."""
    topic = keywords(statement)
    rows = [(keywords(label), value) for label, value in _LABELLED.findall(text)]
    named = [value for label, value in rows if label and label <= topic]
    stated = figures(statement) - figures(" ".join(named))
    return bool(named) and any(
        label and label.isdisjoint(topic) and figures(value) & stated and keywords(value) & keywords(" ".join(named))
        for label, value in rows
    )


def mixes_items(statement: str, lines: Sequence[str]) -> bool:
    """Whether these lines would lend one item of a list what is said of another."""
    bullets = [number for number, line in enumerate(lines) if _BULLET.match(line)]
    if not bullets or re.search(r",| and | or ", statement):
        return False
    return len(bullets) > 1 or any(
        line.endswith(".") or len(line) > 45 for line in lines[: bullets[0]] if line[-1] != ":"
    )


def is_garbled(statement: str) -> bool:
    """It goes round in a circle, or was cut off at a list's first number."""
    found = words(statement)
    runs = [tuple(found[start : start + 5]) for start in range(len(found) - 4)]
    return len(set(runs)) < len(runs) or bool(re.search(r"(\bare|\binclude|:) 1\.$", statement))


def gives_part_for_whole(statement: str, question: str, quote: str) -> bool:
    """One exam's date for "When are the exams?", or one weight for the breakdown."""
    if _ASKS_OF_SEVERAL.search(question) and not items(question) and len(items(statement)) == 1:
        return True
    listed, stated = ({f for f in figures(text) if f.kind in ("%", "date")} for text in (quote, statement))
    return bool(room_for_list(question) and stated) and len(stated) < 0.7 * len(listed)
