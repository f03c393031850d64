"""Checks for misleading sentences that use a passage's own words, and that the entailment model accepts."""

import re

from deskmate.text import keywords, words
from deskmate.text.dates import MONTH_START
from deskmate.text.facts import figures, with_dates_in_words
from deskmate.text.numbers import ORDINAL_SUFFIX

_DATE = rf"{MONTH_START}[a-z]*\.? (\d\d?){ORDINAL_SUFFIX}?(?![\d:])"
_RANGE = re.compile(
    rf"(?i)(?<!from )\b{_DATE}(?: ?\([^()]*\))? ?(?:[-–—]|to|through|until) ?(?:[a-z]{{3,9}}\.? )?(\d{{1,2}})(?![\d:])"
)
_ONE_END = re.compile(r"(?i)\b(start|begin|open|end|close|due|deadline|until|by|between|from|last day|first day)")
_BULLET = re.compile(r"[•●○◦▪*-] |o [A-Z]")
_LABELLED = re.compile(r"(?m)^([^:\n|]{3,30}):\s+([^:\n]{1,60})$")


def distorts(statement: str, cited: str, around: str) -> bool:
    """`cited` holds the lines that the statement rests on, and `around` all that the model read."""
    tests = _breaks_a_range, _mixes_items, _is_garbled
    return any(test(statement, cited) for test in tests) or _takes_another_label(statement, around)


def _breaks_a_range(statement: str, text: str) -> bool:
    """An exam that is open from the 12th to the 14th is not "on the 14th", nor "on the 12th and 14th"."""
    said, written = with_dates_in_words(statement), with_dates_in_words(text)
    days, kept = set(re.findall(rf"(?i){_DATE}", said)), set(_RANGE.findall(re.sub(r"(?i)\bfrom ", "", said)))
    ranges = set(_RANGE.findall(written))
    alone = set(re.findall(rf"(?i){_DATE}", _RANGE.sub("", written)))
    touched = [ends for ends in ranges if (days - alone) & {*ends}]
    return bool(touched) and kept.isdisjoint(touched) and bool(kept or not _ONE_END.search(said))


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


def _mixes_items(statement: str, text: str) -> bool:
    """The sentence is about one thing but takes words from two items of a list, so it mixes them up."""
    own = [keywords(line) & keywords(statement) for line in text.split("\n") if _BULLET.match(line)]
    return len(own) > 1 and max(map(len, own)) < len(set().union(*own)) and not re.search(r",| and | or ", statement)


def _is_garbled(statement: str, text: str) -> bool:
    """The sentence repeats itself, or was cut off at the first number of a list."""
    found = words(statement)
    runs = [tuple(found[start : start + 8]) for start in range(len(found) - 7)]
    return len(set(runs)) < len(runs) or (statement.endswith(" 1.") and "\n1. " in f"\n{text}")
