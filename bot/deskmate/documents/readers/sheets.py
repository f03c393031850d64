"""Finds the titles, heads and tables in a sheet of a workbook or in a CSV file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from deskmate.plugin import Block, table_rows
from deskmate.plugin.table_heads import Cells, are_heads, has_value, head_lines, names_columns
from deskmate.plugin.table_marks import UNPUBLISHED_ROWS, is_mark, is_staff_title

_TITLE_ROWS = 20
_TITLE_CHARACTERS = 100


@dataclass(frozen=True)
class Sheet:
    rows: Mapping[int, Cells]
    """By the number that a spreadsheet shows, in order."""
    place: str = ""
    """What a location starts with: "sheet Labs, "."""
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: Mapping[int, str] = field(default_factory=dict)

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
        blocks += _blocks(sheet, [numbers[start + index] for index in kept], [rows[index] for index in kept], lines)
        what = UNPUBLISHED_ROWS if any(is_staff_title(title.text) for title in titles) else ""
        yield from (replace(block, staff_only=block.staff_only or what) for block in blocks)


def _blocks(sheet: Sheet, numbers: list[int], rows: list[Cells], lines: int) -> list[Block]:
    blocks = table_rows(
        rows,
        has_heads=lines,
        locations=[sheet.location(number) for number in numbers],
        staff_rows={index: "hidden rows" for index, number in enumerate(numbers) if number in sheet.hidden_rows},
        staff_columns=sheet.hidden_columns,
    )
    return [block for block in blocks if block.text]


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
