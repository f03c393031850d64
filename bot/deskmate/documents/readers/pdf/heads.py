"""Gives each row of a table its column heads, on later pages too."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from deskmate.documents.readers.pdf.page import Cell, PdfLine, Table, is_marker
from deskmate.plugin import Block, table_rows
from deskmate.plugin.wall_calendar import dated_rows

_HEAD_WORD = re.compile(
    r"(?i)\b(week|wk|date|day|time|topic|reading|assignment|due|deadline|grade|letter|percent(age)?|point|weight|item"
    r"|component|category|categories|activity|activities|assessment|description|chapter|lecture|session|unit|module"
    r"|note|range|score|name|room|location|task|type|value|criteria|section|part|title|subject|class)s?\b|^[%#]"
)
_FIGURE = re.compile(r"\d|@|://")
_MAX_HEAD_CHARACTERS = 60


class Heads:
    """Remembers the last table, because the next page may carry it on."""

    def __init__(self) -> None:
        self._heads: list[Cell] = []
        self._body: list[list[Cell]] = []

    def forget(self) -> None:
        self._heads, self._body = [], []

    def last_row(self, line: PdfLine) -> Table | None:
        """The line as a row of the last table, if it keeps to its columns. One line alone looks like no table."""
        row = [Cell(phrase.text, phrase.left, phrase.right) for phrase in line.phrases]
        return Table([row]) if self._body and _same_columns(_fullest(self._body), row) else None

    def rows(self, table: Table, location: str, title: str, *, opens_page: bool) -> Iterator[Block]:
        """`title` is the line above the table, which names the month if it is a calendar."""
        rows = table.rows
        if _lies_on_its_side(rows) and not (opens_page and self._body):
            self.forget()
            grid = [[upper.text, lower.text] for upper, lower in zip(*rows, strict=True)]
            yield from (replace(block, location=location) for block in table_rows(grid, has_heads=True))
            return
        carries_on = opens_page and bool(self._body) and _same_columns(_fullest(self._body), _fullest(rows))
        first = _after_caption(rows)
        if events := _calendar(rows, first, title):
            self.forget()
            yield from (replace(block, location=location) for block in events)
            return
        if carries_on and self._heads and _texts(rows[first]) != _texts(self._heads):
            has_heads = _is_heads(rows[first], rows[first + 1 :]) and _named_share(rows[first]) > 0.6
        else:
            has_heads = (carries_on and bool(self._heads)) or _is_heads(rows[first], rows[first + 1 :])
        if has_heads:
            yield from (replace(_block([], row), location=location, kind="text") for row in rows[:first])
            if len(rows) == first + 1:
                yield replace(_block([], rows[first]), location=location)
            self._heads, rows = rows[first], rows[first + 1 :]
        elif not carries_on:
            self._heads = []
        if carries_on and rows:
            rows = [self._resumed(rows[0]), *rows[1:]]
        for row in rows:
            if _texts(row) != _texts(self._heads):
                yield replace(_block(self._heads, row), location=location)
        self._body = rows or [self._heads]

    def _resumed(self, row: list[Cell]) -> list[Cell]:
        """A row that the page break cut gets its first cell again, if no whole row leaves that cell empty."""
        last = self._body[-1]
        if row[0].text or len(row) != len(last) or len(self._body) < 2 or not all(row[0].text for row in self._body):
            return row
        return [replace(row[0], text=last[0].text), *row[1:]]


def _calendar(rows: list[list[Cell]], first: int, title: str) -> list[Block]:
    """The events of a wall calendar whose weekdays are in the row `first`, or none if it is another table."""
    grid = []
    for row in rows:
        under = [next((cell for cell in row if _overlap(head, cell) > 0.5), None) for head in rows[first]]
        grid.append(
            ["" if not cell else None if cell is left else cell.text for left, cell in pairwise([None, *under])]
        )
    title = " ".join([*(cell.text for row in rows[:first] for cell in row), title])
    is_calendar = dated_rows(_texts(rows[first]), grid[first + 1 :], title)
    return (
        [_block([], row) for row in rows[:first]] + table_rows(grid[first:], has_heads=True, title=title)
        if is_calendar
        else []
    )


def _lies_on_its_side(rows: list[list[Cell]]) -> bool:
    """Two long rows whose heads are their first cells, like cut-offs above letter grades."""
    return (
        len(rows) == 2
        and len(rows[0]) == len(rows[1]) >= 4
        and all(cell.text and len(cell.text) < 30 for row in rows for cell in row)
        and all(len(row[0].text) > 3 and not _FIGURE.search(row[0].text) for row in rows)
        and all(_FIGURE.search(cell.text) for cell in rows[0][1:])
        and not any(re.search(r"\d[/:]\d\d", cell.text) for cell in rows[1])
    )


def _after_caption(rows: list[list[Cell]]) -> int:
    """A caption or a legend can be drawn as the first row."""
    first = next((place for place, row in enumerate(rows[:3]) if _filled(row) > 1), 0)
    is_legend = _named_share(rows[first]) == 0 and not _FIGURE.search("".join(_texts(rows[first])))
    return first + (is_legend and len(rows) > first + 3 and _named_share(rows[first + 1]) >= 0.8)


def _texts(row: list[Cell]) -> list[str]:
    return [cell.text for cell in row]


def _filled(row: list[Cell]) -> int:
    return sum(bool(cell.text) for cell in row)


def _fullest(rows: list[list[Cell]]) -> list[Cell]:
    return max(rows, key=len)


def _overlap(one: Cell, other: Cell) -> float:
    """As a share of the narrower cell."""
    narrower = min(one.right - one.left, other.right - other.left)
    return (min(one.right, other.right) - max(one.left, other.left)) / max(narrower, 1)


def _same_columns(one: list[Cell], other: list[Cell]) -> bool:
    """A table without rules shows no column that is empty on its page, so either row may have fewer cells."""
    fewer, more = sorted((one, other), key=len)
    if len(fewer) == len(more):
        return all(_overlap(a, b) > 0.85 for a, b in zip(one, other, strict=True))
    overlaps = [[_overlap(cell, column) for column in more if _overlap(cell, column) > 0.05] for cell in fewer]
    return len(fewer) > max(1, len(more) / 2) and all(len(shares) == 1 and shares[0] > 0.85 for shares in overlaps)


def _named_share(row: list[Cell]) -> float:
    named = [cell for cell in row if _HEAD_WORD.search(cell.text) and not _FIGURE.search(cell.text)]
    return len(named) / max(_filled(row), 1)


def _is_heads(row: list[Cell], body: list[list[Cell]]) -> bool:
    cells = [cell for cell in row if cell.text]
    if len(cells) < 2 or any(len(cell.text) > _MAX_HEAD_CHARACTERS for cell in cells):
        return False
    if all(cell.text.endswith(":") for cell in cells[:-1:2]) and not cells[-1].text.endswith(":"):
        return False
    below = next((other for other in body if _filled(other) > 1), [])
    stands_out = all(cell.bold for cell in cells) and not all(cell.bold for cell in below if cell.text)
    if any(_FIGURE.search(cell.text) for cell in cells):
        is_data = any(_FIGURE.search(cell.text) and not re.search(r"[^\W\d]{4}", cell.text) for cell in cells)
        return not is_data and stands_out and _named_share(row) >= 0.5 and not _FIGURE.search(cells[0].text)
    if _named_share(row) > 0.5 or (stands_out and bool(body)):
        return True
    alike = [other for other in body if len(other) == len(row)]
    over_figures = [
        cell
        for place, cell in enumerate(row)
        if cell.text and alike and sum(bool(re.search(r"\d", other[place].text)) for other in alike) >= 0.8 * len(alike)
    ]
    is_brief = all(len(cell.text.split()) <= 3 for cell in cells)
    return bool(over_figures) and (_named_share(over_figures) > 0 or (is_brief and len(over_figures) > 2))


def _block(heads: list[Cell], row: list[Cell]) -> Block:
    if not heads and len(row) == 2 and is_marker(row[0].text):
        return Block(" ".join(_texts(row)), kind="item")
    own = []
    for cell in row:
        # A cell merged across several columns belongs under none of their heads.
        over = [head.text for head in heads if _overlap(head, cell) > 0.5]
        own.append(over[0].replace("; ", " ") if len(over) == 1 else "")
    return table_rows([own, _texts(row)], has_heads=True)[0]
