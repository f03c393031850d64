"""Finds the tables whose cells are drawn."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Generic, TypeVar

from deskmate.documents.readers.pdf.page import (
    Box,
    Cell,
    Page,
    PdfLine,
    Rule,
    Table,
    Word,
    is_bold,
    lines_of,
    phrases_of,
)
from deskmate.documents.readers.pdf.wrapping import WordJoiner

_TOUCH = 3.0
_MAX_RULES = 600  # In each direction. More make a chart or a map.
_MAX_GRIDS = 40
_MAX_CELLS = 10_000
_Member = TypeVar("_Member", bound=Hashable)


@dataclass
class Grid:
    box: Box
    content: Table | list[list[Word]]
    """A table, or the words of each cell if the grid only lays out prose."""


@dataclass(eq=False)
class _Area:
    left: float
    right: float
    words: list[Word] = field(default_factory=list)
    lines: list[PdfLine] = field(default_factory=list)

    @property
    def length(self) -> int:
        return sum(len(line.text) for line in self.lines)


class _Groups(Generic[_Member]):
    def __init__(self) -> None:
        self._parents: dict[_Member, _Member] = {}

    def find(self, member: _Member) -> _Member:
        while (parent := self._parents.get(member, member)) != member:
            self._parents[member] = self._parents.get(parent, parent)
            member = parent
        return member

    def join(self, one: _Member, other: _Member) -> None:
        self._parents[self.find(other)] = self.find(one)


def find_grids(page: Page, speller: WordJoiner) -> tuple[list[Grid], list[Word]]:
    """The grids, and the words outside them."""
    grids, words = [], page.words
    for box, horizontals, verticals in sorted(_frames(page), key=lambda frame: -len(frame[1]))[:_MAX_GRIDS]:
        inside = [word for word in words if box.holds(*_centre(word))]
        if inside and (content := _content(_bands(box, horizontals, verticals, inside), speller)):
            grids.append(Grid(box, content))
            words = [word for word in words if not box.holds(*_centre(word))]
    return grids, words


def _centre(word: Word) -> tuple[float, float]:
    return (word.left + word.right) / 2, word.baseline - 0.3 * word.style.size


def _frames(page: Page) -> Iterator[tuple[Box, list[Rule], list[Rule]]]:
    """Each set of rules that touch one another."""
    if max(len(page.horizontals), len(page.verticals)) > _MAX_RULES:
        return
    groups: _Groups[tuple[bool, Rule]] = _Groups()
    heights = [rule.at for rule in page.horizontals]
    for upright in page.verticals:
        first, last = bisect_left(heights, upright.start - _TOUCH), bisect_right(heights, upright.end + _TOUCH)
        for level in page.horizontals[first:last]:
            if level.start - _TOUCH <= upright.at <= level.end + _TOUCH:
                groups.join((True, upright), (False, level))
    frames: defaultdict[tuple[bool, Rule], tuple[list[Rule], list[Rule]]] = defaultdict(lambda: ([], []))
    for is_vertical, rules in ((False, page.horizontals), (True, page.verticals)):
        for rule in rules:
            frames[groups.find((is_vertical, rule))][is_vertical].append(rule)
    for horizontals, verticals in frames.values():
        if horizontals and verticals:
            xs = [x for rule in horizontals for x in rule[1:]]
            ys = [y for rule in verticals for y in rule[1:]]
            yield Box(min(xs), min(ys), max(xs), max(ys)), horizontals, verticals


def _edges(rules: list[Rule], low: float, high: float) -> tuple[list[float], list[list[Rule]]]:
    """Where cells end in one direction, and the rules that lie on each of these edges."""
    places: list[float] = []
    drawn: list[list[Rule]] = []
    for rule in sorted([Rule(low, 0, 0), *rules, Rule(high, 0, 0)]):
        if not places or rule.at - places[-1] > 1.5 * _TOUCH:
            places.append(rule.at)
            drawn.append([])
        drawn[-1].append(rule)
    return places, drawn


def _is_drawn(rules: list[Rule], start: float, end: float) -> bool:
    return sum(max(min(rule.end, end) - max(rule.start, start), 0) for rule in rules) > 0.75 * (end - start)


def _bands(box: Box, horizontals: list[Rule], verticals: list[Rule], words: list[Word]) -> list[list[_Area]]:
    """The cells from left to right between each two horizontal edges. A cell merged over rows is in each."""
    xs, sides = _edges(verticals, box.left, box.right)
    ys, floors = _edges(horizontals, box.top, box.bottom)
    if len(xs) < 3 or len(ys) < 2 or len(xs) * len(ys) > _MAX_CELLS:
        return []
    groups: _Groups[tuple[int, int]] = _Groups()
    # A row that is open at the side is still parted from the next, so cells merge down only if they are as wide.
    above: dict[tuple[int, int], tuple[int, int]] = {}
    for row, (top, bottom) in enumerate(pairwise(ys)):
        cuts = [0, *(i for i in range(1, len(xs) - 1) if _is_drawn(sides[i], top, bottom)), len(xs) - 1]
        for first, last in pairwise(cuts):
            for column in range(first + 1, last):
                groups.join((row, first), (row, column))
            if (first, last) in above and not _is_drawn(floors[row], xs[first], xs[last]):
                groups.join(above[first, last], (row, first))
        above = {(first, last): (row, first) for first, last in pairwise(cuts)}
    areas: dict[tuple[int, int], _Area] = {}
    squares = []
    for row in range(len(ys) - 1):
        squares.append(
            [areas.setdefault(groups.find((row, i)), _Area(xs[i], xs[i + 1])) for i in range(len(xs) - 1)],
        )
        for area, right in zip(squares[-1], xs[1:], strict=True):
            area.right = max(area.right, right)
    for word in words:
        x, y = _centre(word)
        squares[bisect_left(ys, y, 1, len(ys) - 1) - 1][bisect_left(xs, x, 1, len(xs) - 1) - 1].words.append(word)
    for area in areas.values():
        area.lines = lines_of(phrases_of(area.words))
    bands = [list(dict.fromkeys(band)) for band in squares]
    if len(bands) > 1 and len(bands[0]) == 1 and bands[0][0] not in bands[1]:
        bands[0] = _unmerged(bands[0][0], bands[1])
    return bands


def _unmerged(area: _Area, columns: list[_Area]) -> list[_Area]:
    """A row of heads often has no rules between its cells, though each head stands over its own column."""
    heads = [_Area(column.left, column.right) for column in columns]
    for phrase in phrases_of(area.words):
        head = heads[max(bisect_right(heads, phrase.left + _TOUCH, key=lambda head: head.left) - 1, 0)]
        if phrase.right > head.right + _TOUCH:
            return [area]
        head.words += phrase.words
    for head in heads:
        head.lines = lines_of(phrases_of(head.words))
    return heads if sum(bool(head.words) for head in heads) > 1 else [area]


def _content(bands: list[list[_Area]], speller: WordJoiner) -> Table | list[list[Word]] | None:
    rows, seen = [], set[_Area]()
    for band in bands:
        if any(area.words and area not in seen for area in band):
            rows.append(band)
            seen.update(band)
    full = [[area for area in row if area.words] for row in rows]
    # A lone cell can be the end of a row from the page before.
    if not any(len(row) > 1 for row in full) and not (len(rows) == 1 and len(rows[0]) > 2):
        return None
    if _is_layout(full):
        return [area.words for area in dict.fromkeys(area for row in full for area in row)]
    if len(rows) <= 3 and any(_has_undrawn_rows(row) for row in full):
        return None
    return Table([cells for row in rows for cells in _cells(row, speller)])


def _is_dated(area: _Area) -> bool:
    return sum(bool(re.search(r"\d", line.text)) and len(line.text) < 25 for line in area.lines) > len(area.lines) / 2


def _is_layout(rows: list[list[_Area]]) -> bool:
    if any(len(row) > 1 and _is_dated(row[0]) for row in rows):
        return False
    longest = [max(area.length for area in row) for row in rows]
    if len(rows) == 1:
        return longest[0] > 150 and len(rows[0]) <= 3
    return max(map(len, rows)) <= 3 and sum(length for length in longest if length > 450) > 0.6 * sum(longest)


def _has_undrawn_rows(row: list[_Area]) -> bool:
    return len(row) > 1 and len(row[0].lines) >= 4 and _is_dated(row[0]) and len(row[1].lines) >= 4


def _cells(row: list[_Area], speller: WordJoiner) -> Iterator[list[Cell]]:
    """One row, or several if its cells hold lists that pair off line by line."""
    filled = [area for area in row if area.words]
    pairs_off = (
        len(filled) > 1
        and len(filled[0].lines) > 2
        and len({tuple(round(line.baseline / 2) for line in area.lines) for area in filled}) == 1
        and not any(line.text[0].islower() for area in filled for line in area.lines)
        and any(_is_series(area) for area in filled)
    )
    for part in [slice(i, i + 1) for i in range(len(filled[0].lines))] if pairs_off else [slice(None)]:
        yield [
            Cell(speller.cell(area.lines[part], area.right - area.left), area.left, area.right, is_bold(area.words))
            for area in row
        ]


def _is_series(area: _Area) -> bool:
    shapes = {re.sub(r"[^\W\d]+", "a", re.sub(r"[\d.]+", "0", line.text)) for line in area.lines}
    return len(shapes) == 1 and _is_dated(area)
