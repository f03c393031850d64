"""Workbooks, a row at a time. What a spreadsheet hides, and comments on cells, are for staff."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import openpyxl
from lxml import etree
from openpyxl.utils import get_column_letter, range_boundaries

from deskmate.documents.readers.cell_values import displayed
from deskmate.documents.readers.sheets import Sheet, sheet_blocks
from deskmate.plugin import Block, office_file
from deskmate.plugin.table_marks import is_staff_title
from deskmate.plugin.tables import check_size


def read_workbook(data: bytes) -> Iterator[Block]:
    with office_file(data, ".xlsx") as file, warnings.catch_warnings(action="ignore"):
        has_formulas = _survey(file)
        workbook = openpyxl.load_workbook(file, data_only=True, rich_text=True, keep_links=False)
        formulas = openpyxl.load_workbook(file, keep_links=False) if has_formulas else None
    sheets = [sheet for sheet in workbook.worksheets if _cells(sheet) or sheet._images]
    for sheet in sheets:
        place = f"sheet {sheet.title}, " if len(sheets) > 1 else ""
        unsaved = _unsaved(sheet, formulas[sheet.title]) if formulas else []
        for cell in unsaved:
            cell.value = None
        blocks = list(sheet_blocks(_grid(sheet, place)))
        if place and blocks:
            blocks.insert(0, Block(sheet.title, blocks[0].location, heading_level=1))
        blocks += [
            Block(cell.comment.text, f"{place}row {cell.row}", staff_only="cell comments")
            for cell in _cells(sheet)
            if cell.comment
        ]
        if sheet.sheet_state != "visible" or is_staff_title(sheet.title):
            what = "private sheets" if sheet.sheet_state == "visible" else "hidden sheets"
            blocks = [replace(block, staff_only=what) for block in blocks]
        yield from (block for block in blocks if block.text.strip())
        yield from _reports(unsaved, place)
        if sheet._images and sheet.sheet_state == "visible":
            yield Block("", f"sheet {sheet.title}", left_out="a picture")


def _survey(file: io.BytesIO) -> bool:
    """Whether there are formulas. Counts cells first, since openpyxl makes an object of each one in a range."""
    cells, has_formulas = 0, False
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            if not re.search(r"(?i)worksheets/[^/]+\.xml$", name):
                continue
            with archive.open(name) as part:
                for _, element in etree.iterparse(part, resolve_entities=False):
                    tag = str(element.tag).rpartition("}")[2]
                    if tag in ("mergeCell", "hyperlink"):
                        left, top, right, bottom = range_boundaries(element.get("ref"))
                        cells += abs(((right or 2**14) - (left or 1) + 1) * ((bottom or 2**20) - (top or 1) + 1))
                    cells += tag == "c"
                    has_formulas = has_formulas or tag == "f"
                    check_size(cells)
                    element.clear()
    return has_formulas


def _cells(sheet: Any) -> list[Any]:
    # The public iterators would create every cell between A1 and the farthest one.
    return [cell for _, cell in sorted(sheet._cells.items())]


def _grid(sheet: Any, place: str) -> Sheet:
    texts: dict[tuple[int, int], str | None] = {
        (cell.row, cell.column): text for cell in _cells(sheet) if (text := displayed(cell))
    }
    numbers = sorted({row for row, _ in texts})
    columns = sorted({column for _, column in texts})
    check_size(len(numbers) * len(columns))
    for merged in sheet.merged_cells.ranges:
        if shared := texts.get((merged.min_row, merged.min_col)):
            texts |= {(row, column): shared if column == merged.min_col else None for row, column in merged.cells}
    hidden: set[int] = set()
    for group in sheet.column_dimensions.values():
        if group.hidden or group.width == 0:
            hidden.update(range(group.min, min(group.max, 2**14) + 1))
    return Sheet(
        {number: [texts.get((number, column), "") for column in columns] for number in numbers},
        place,
        frozenset(number for number, row in sheet.row_dimensions.items() if row.hidden or row.height == 0),
        {index: "hidden columns" for index, column in enumerate(columns) if column in hidden},
        sheet.title,
        sheet.parent.epoch,
    )


def _unsaved(sheet: Any, with_formulas: Any) -> list[Any]:
    """The formulas that no spreadsheet has calculated. Scripts save them without a value, or all with 0."""
    cells = [sheet.cell(cell.row, cell.column) for cell in _cells(with_formulas) if cell.data_type == "f"]
    if all(str(cell.value) in ("0", "00:00:00") for cell in cells):
        return cells
    return [cell for cell in cells if cell.data_type == "e" or (cell.value is None and cell.data_type == "n")]


def _reports(unsaved: list[Any], place: str) -> Iterator[Block]:
    """An empty block is reported to staff by its location."""
    rows: dict[str, list[int]] = {}
    for cell in unsaved:
        rows.setdefault(get_column_letter(cell.column), []).append(cell.row)
    for letter, (first, *others) in rows.items():
        cells = f"cells {letter}{first}–{letter}{others[-1]}" if others else f"cell {letter}{first}"
        yield Block("", f"{place}{cells} (a formula has no saved value; recalculate and save the workbook)")
