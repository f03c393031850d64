"""Finds the titles, heads and tables in a sheet of a workbook or in a CSV file."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import pairwise, zip_longest

from deskmate.plugin import Block, table_rows
from deskmate.plugin.table_heads import Cells, are_heads, has_value, head_lines, names_columns
from deskmate.plugin.table_marks import UNPUBLISHED_ROWS, is_mark, is_staff_title
from deskmate.text.dates import dates_in

_TITLE_ROWS = 20
_TITLE_CHARACTERS = 100
_SERIAL = re.compile(r"(4\d|5[0-4])\d{3}([.,]\d+)?")  # These are the days from 2009 to 2050.
_DATE_LABEL = re.compile(
    r"(?i)(?!.*(amount|balance|fee|price|cost|total|[$€£]))"
    r".*(\b(dates?|due|deadlines?|when|starts?|ends?|opens|closes|week of|datum|fecha|дата)\b|(?<!per )day\b)"
)


@dataclass(frozen=True)
class Sheet:
    rows: Mapping[int, Cells]
    """By the number that a spreadsheet shows, in order."""
    place: str = ""
    """What a location starts with: "sheet Labs, "."""
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: Mapping[int, str] = field(default_factory=dict)
    name: str = ""
    day_zero: date = date(1899, 12, 30)
    """A spreadsheet stores a date as a serial number, which counts the days from this one."""

    def location(self, number: int) -> str:
        return f"{self.place}row {number}"


def sheet_blocks(sheet: Sheet) -> Iterator[Block]:
    for numbers in _tables(sheet.rows):
        start = _first_table_row([sheet.rows[number] for number in numbers])
        rows = [sheet.rows[number] for number in numbers[start:]]
        lines = head_lines(rows) if are_heads(rows[:20]) else 0
        if lines == 1 and start and numbers[start - 1] + 1 == numbers[start]:
            above = sheet.rows[numbers[start - 1]]
            if _groups_columns(above):
                start, lines, rows = start - 1, 2, [above, *rows]
        if lines == 2 and None not in rows[0]:
            rows[0] = _across_gaps(rows[0], rows[1])
        titles = [title for number in numbers[:start] for title in _blocks(sheet, [number], [sheet.rows[number]], 0)]
        blocks = [replace(title, kind="text") for title in titles]
        if blocks and len(blocks[0].text) <= _TITLE_CHARACTERS:
            blocks[0] = replace(blocks[0], heading_level=2)
        # Heads are repeated for each printed page.
        kept = [index for index, row in enumerate(rows) if index < lines or row not in rows[:lines]]
        table = [rows[index] for index in kept]
        title = " ".join([*(block.text for block in titles), sheet.name])
        blocks += _blocks(sheet, [numbers[start + index] for index in kept], table, lines, title)
        what = UNPUBLISHED_ROWS if any(is_staff_title(title.text) for title in titles) else ""
        yield from (replace(block, staff_only=block.staff_only or what) for block in blocks)


def _blocks(sheet: Sheet, numbers: list[int], rows: list[Cells], lines: int, title: str = "") -> list[Block]:
    blocks = table_rows(
        _with_dates(rows, lines, sheet.day_zero),
        title=title,
        has_heads=lines,
        locations=[sheet.location(number) for number in numbers],
        staff_rows={index: "hidden rows" for index, number in enumerate(numbers) if number in sheet.hidden_rows},
        staff_columns=sheet.hidden_columns,
    )
    return [block for block in blocks if block.text]


def _with_dates(rows: list[Cells], lines: int, day_zero: date) -> list[Cells]:
    """Spells out the dates that lost their format. A label or the rest of the column must show that they are dates."""
    spelt = [list(row) for row in rows]
    for column, cells in enumerate(zip_longest(*rows)):
        serials = {i: float(c.replace(",", ".")) for i, c in enumerate(cells) if c and _SERIAL.fullmatch(c)}
        if not serials:
            continue
        steps = [later - earlier for earlier, later in pairwise(serials.values())]
        is_weekly = len(steps) > 1 and all(step in (7, 14, 21) for step in steps)
        is_dated = lines and sum(bool(dates_in(cell)) for cell in cells[lines:] if cell) >= len(serials)
        head = " ".join(filter(None, cells[:lines])).replace("_", " ")
        for index, serial in serials.items():
            label = rows[index][column - 1] or "" if column and (not lines or len(rows[0]) == 2) else ""
            if is_weekly or is_dated or _DATE_LABEL.match(head) or _DATE_LABEL.match(label):
                days, minutes = divmod(round(serial * 24 * 60), 24 * 60)
                day, clock = day_zero + timedelta(days), f" {minutes // 60:02}:{minutes % 60:02}" if minutes else ""
                spelt[index][column] = f"{day:%B} {day.day}, {day.year}{clock}"
    return list(spelt)


def _tables(rows: Mapping[int, Cells]) -> Iterator[list[int]]:
    """The row numbers of each table. An empty row ends one only if new heads follow, perhaps below a title."""
    numbers = [number for number, row in rows.items() if any(row)]
    start, has_data = 0, False
    for index, number in enumerate(numbers):
        if has_data and number > numbers[index - 1] + 1:
            ahead = [rows[following] for following in numbers[index : index + 5]]
            if _starts_table(ahead[1:] if _filled(ahead[0]) == 1 else ahead):
                yield numbers[start:index]
                start, has_data = index, False
        has_data = has_data or (index > start and _filled(rows[number]) > 1 and has_value(rows[number]))
    if numbers:
        yield numbers[start:]


def _starts_table(rows: list[Cells]) -> bool:
    """Stricter than for the first table: a row such as "Spring break | No class" must not relabel those below."""
    if len(rows) < 2 or any(char.isdigit() for cell in rows[0] for char in cell or ""):
        return False
    return _filled(rows[0]) >= max(map(_filled, rows)) and has_value(rows[1]) and names_columns(rows[0])


def _first_table_row(rows: list[Cells]) -> int:
    """Titles and notes above a table fill few of its columns."""
    widest = max(map(_filled, rows))
    top = rows[:_TITLE_ROWS]
    first = next((index for index, row in enumerate(top) if _filled(row) > 1 and 2 * _filled(row) >= widest), 0)
    for index, row in enumerate(top):
        is_below_notes = all(_filled(above) < _filled(row) or has_value(above) for above in top[:index])
        if names_columns(row) and is_below_notes and 2 * _filled(row) >= widest:
            is_merged = not row[0] or row[0] == top[first][0]
            is_second_line = index == first + 1 and is_merged and head_lines(rows[first : first + 5]) == 2
            return first if is_second_line and not has_value(top[first]) else index
    return first


def _groups_columns(row: Cells) -> bool:
    """Whether the row above the heads is their first line rather than a title."""
    cells = [cell for cell in row if cell]
    if any(map(is_mark, cells)) and not row[0]:
        return True
    return not row[0] and not has_value(row) and (len(cells) > 1 or None in row)


def _across_gaps(upper: Cells, lower: Cells) -> Cells:
    """CSV has no merged cells: a head that was merged is followed by empty ones."""
    return [
        None if not cell and column and any(lower[column : column + 1]) else cell for column, cell in enumerate(upper)
    ]


def _filled(row: Cells) -> int:
    return sum(map(bool, row))
