"""Tells a table's header rows ("heads") from its data, where the file format does not mark them."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from deskmate.plugin.table_marks import is_mark
from deskmate.text.dates import MONTH_START, WEEKDAY

Cells = Sequence[str | None]
"""A row. A cell is None where the cell to its left spans it."""

_HEAD_CHARACTERS = 60
_VALUE = re.compile(rf"(?i)^[\W_]{{0,3}}\d|\b{MONTH_START}[a-z]{{0,6}}\.? \d|\d[/:]\d|\w@\w|://|^tb[ad]$")
_USUAL_HEAD = re.compile(
    r"(?i)(?:weeks?|dates?|days?|topics?|due(?: dates?)?|deadlines?|weights?|points|percent(?:age)?|readings?|notes"
    r"|questions?|answers?|solutions?|terms?|definitions?|descriptions?|category|component|items?|status|title|name)"
)


def has_value(row: Cells) -> bool:
    """Whether a row holds a number, date or address, which a header row seldom does."""
    return any(_VALUE.search(cell) for cell in row if cell)


def are_heads(rows: Sequence[Cells]) -> bool:
    """Whether the first row names the columns. As heads, "Homework | 40%" would mislabel every other row."""
    heads = [cell.strip() for cell in rows[0] if cell] if len(rows) > 1 else []
    usual = sum(bool(_USUAL_HEAD.fullmatch(head)) for head in heads)
    if len(heads) < 2:
        return any(map(is_mark, heads))
    if all(re.fullmatch(WEEKDAY, head, re.IGNORECASE) for head in heads):
        return True
    if usual > 1 or any(map(is_mark, heads[1:])) or (len(heads) > 2 and (is_mark(heads[0]) or usual == 1)):
        return usual > 1 or any(map(is_mark, heads)) or bool(_USUAL_HEAD.fullmatch(heads[0])) or not has_value(heads)
    if has_value(heads) or any(len(head) > _HEAD_CHARACTERS for head in heads):
        return False
    if len(heads) > 2:
        # "Week 1" above "Week 2" is the first of a series.
        first, second = (re.sub(r"\d+", "0", row[0] or "") if row else "" for row in rows[:2])
        return not ("0" in first and first == second)
    # A table of two columns is often pairs of label and value, such as "Instructor | Dr Lee".
    below = rows[1:20]
    is_typed = any(all(has_value(row[column : column + 1]) for row in below) for column in range(len(rows[0])))
    return not heads[0].endswith(":") and (is_typed or bool(_USUAL_HEAD.fullmatch(heads[1])))


def head_lines(rows: Sequence[Cells]) -> int:
    """How many rows the heads take, given that the first is one: "Due" may stand above "Draft" and "Final"."""
    if len(rows) < 3 or has_value(rows[1]) or not any(rows[1]):
        return 1
    pairs = list(zip_longest(rows[0], rows[1], fillvalue=""))
    if any(len(lower or "") > _HEAD_CHARACTERS for _, lower in pairs):
        return 1
    divides = any(upper is None and lower for upper, lower in pairs)
    fills_gap = any(not upper and lower for upper, lower in pairs[1:])
    continues = bool(pairs[0][0]) and pairs[0][1] in ("", pairs[0][0])
    above_values = any(
        lower and lower != upper and all(has_value(row[column : column + 1]) for row in rows[2:5])
        for column, (upper, lower) in enumerate(pairs)
    )
    return 2 if (divides and continues) or ((divides or fills_gap or continues) and above_values) else 1


def names_columns(row: Cells) -> bool:
    """Whether a row is surely a header row, wherever in the table it is."""
    cells = [cell for cell in row if cell]
    usual = sum(bool(_USUAL_HEAD.fullmatch(cell)) for cell in cells)
    return len(cells) > 1 and not has_value(cells) and usual > 0 and 4 * usual >= len(cells)
