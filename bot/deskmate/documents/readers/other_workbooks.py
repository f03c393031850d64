"""Turns .xls and .ods files into .xlsx, with all that they hide, so that one reader judges every workbook."""

import io
import struct
import zipfile
from collections.abc import Iterator
from datetime import datetime
from itertools import product
from typing import Any

import openpyxl
import xlrd
from lxml import etree
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH

from deskmate.documents.readers.odt import attributes
from deskmate.plugin import DeskmateError, office_file
from deskmate.plugin.tables import check_size

_LOCKED = "it is protected by a password; save a copy without one"
_DATE_FORMATS = {"year": "yyyy", "month": "m", "day": "d", "day-of-week": "ddd", "hours": "h", "am-pm": "AM/PM"}


def as_xlsx(data: bytes) -> bytes:
    """Goes by the content, since programs save any of the three formats under the name .xls."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    if not data.startswith(b"PK"):
        _copy_xls(data, book)
    else:
        with office_file(data, ".ods") as file, zipfile.ZipFile(file) as archive:
            if "content.xml" not in archive.namelist():
                return data
            if b"encryption-data" in archive.read("META-INF/manifest.xml"):
                raise DeskmateError(_LOCKED)
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
            _copy_ods([etree.fromstring(archive.read(name), parser) for name in _parts(archive)], book)
    book.create_sheet()  # A workbook must have a sheet that is not hidden.
    book.active = book.worksheets[-1]
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def _parts(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in ("styles.xml", "content.xml") if name in archive.namelist()]


def _put(sheet: Any, row: int, column: int, value: Any, is_struck: bool, ink: str | None, fill: str | None) -> Any:
    cell = sheet.cell(row, column)
    cell.value = ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value
    if cell.data_type == "f":
        cell.data_type = "s"  # This is text that starts with "=".
    if is_struck or ink or fill:
        cell.font, cell.fill = Font(strike=is_struck, color=ink), PatternFill("solid", fill) if fill else PatternFill()
    return cell


def _new_sheet(book: Any, name: str, *, is_hidden: bool) -> Any:
    sheet = book.create_sheet(name.translate(str.maketrans("\\*?:/[]", "     ()"))[:31])
    sheet.sheet_state = "hidden" if is_hidden else "visible"
    return sheet


def _copy_xls(data: bytes, book: Any) -> None:
    def colour(index: int) -> str | None:
        return bytes(channels).hex() if (channels := source.colour_map.get(index)) else None

    try:
        source = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, LookupError, AssertionError, TypeError) as error:
        is_locked = error.args == ("Workbook is encrypted",)
        raise DeskmateError(_LOCKED if is_locked else "it is damaged or not an .xls file; save it as .xlsx") from error
    book.epoch = MAC_EPOCH if source.datemode else book.epoch
    for old in source.sheets():
        check_size(sum(map(old.row_len, range(old.nrows))))
        sheet = _new_sheet(book, old.name, is_hidden=bool(old.visibility))
        for row, column in ((y, x) for y in range(old.nrows) for x in range(old.row_len(y))):
            given = old.cell(row, column)
            if given.value == "" or given.ctype == xlrd.XL_CELL_ERROR:
                continue
            style = source.xf_list[given.xf_index]
            font, value = source.font_list[style.font_index], given.value
            is_struck = bool(font.struck_out)
            if runs := old.rich_text_runlist_map.get((row, column)):
                fonts = {0: font} | {start: source.font_list[index] for start, index in runs}
                pieces = zip(fonts.items(), [*fonts, None][1:], strict=True)
                value, is_struck = (
                    "".join(value[start:end] for (start, own), end in pieces if not own.struck_out),
                    False,
                )
            value = bool(value) if given.ctype == xlrd.XL_CELL_BOOLEAN else value
            fill = colour(style.background.pattern_colour_index) if style.background.fill_pattern else None
            cell = _put(sheet, row + 1, column + 1, value, is_struck, colour(font.colour_index), fill)
            cell.number_format = source.format_map[style.format_key].format_str or "General"
            if given.ctype == xlrd.XL_CELL_DATE and not cell.is_date:
                cell.number_format = "d mmm yyyy"
            if link := old.hyperlink_map.get((row, column)):
                cell.hyperlink = link.url_or_path if link.type == "url" else None
        for (row, column), note in old.cell_note_map.items():
            sheet.cell(row + 1, column + 1).comment = Comment(ILLEGAL_CHARACTERS_RE.sub("", note.text), "")
        for top, bottom, left, right in old.merged_cells:
            sheet.merged_cells.add(f"{get_column_letter(left + 1)}{top + 1}:{get_column_letter(right)}{bottom}")
        for row, info in old.rowinfo_map.items():
            sheet.row_dimensions[row + 1].hidden = bool(info.hidden or not info.height)
        for column, info in old.colinfo_map.items():
            sheet.column_dimensions[get_column_letter(column + 1)].hidden = bool(info.hidden or not info.width)


def _numbered(elements: Iterator[Any], repeats: str) -> Iterator[tuple[range, Any, dict[str, str]]]:
    """OpenDocument writes equal rows, columns or cells once, with their number."""
    start = 1
    for element in elements:
        settings = attributes(element)
        yield range(start, start := start + int(settings.get(repeats, 1))), element, settings


def _is_hidden(element: Any) -> bool:
    is_folded = any(attributes(group).get("display") == "false" for group in element.iterancestors())
    return is_folded or attributes(element).get("visibility", "visible") != "visible"


def _copy_ods(parts: list[Any], book: Any) -> None:
    styles: dict[str | None, dict[str, str]] = {}
    for style in (style for part in parts for style in part.iter("{*}style", "{*}date-style")):
        own = {name: value for child in style.iter() for name, value in attributes(child).items()}
        own["format"] = " ".join(_DATE_FORMATS.get(etree.QName(child).localname, "") for child in style)
        styles[attributes(style).get("name")] = styles.get(own.get("parent-style-name", ""), {}) | own
    count = 0
    for table in parts[-1].iterfind("{*}body/*/{*}table"):
        settings = attributes(table)
        is_hidden = "false" in (settings.get("display"), styles.get(settings.get("style-name"), {}).get("display"))
        sheet = _new_sheet(book, settings.get("name", ""), is_hidden=is_hidden)
        defaults: dict[int, str | None] = {}
        for columns, element, settings in _numbered(table.iter("{*}table-column"), "number-columns-repeated"):
            defaults |= dict.fromkeys(columns[: 2**14], settings.get("default-cell-style-name"))
            for column in columns[: 2**14] if _is_hidden(element) else ():
                sheet.column_dimensions[get_column_letter(column)].hidden = True
        for rows, line, row_settings in _numbered(table.iter("{*}table-row"), "number-rows-repeated"):
            for columns, element, settings in _numbered(line.iterfind("*"), "number-columns-repeated"):
                if len(element) and not element.tag.endswith("covered-table-cell"):
                    check_size(count := count + len(rows) * len(columns))
                    for row, column in product(rows, columns):
                        default = row_settings.get("default-cell-style-name") or defaults.get(column)
                        style = styles.get(settings.get("style-name", default), {})
                        _copy_ods_cell(element, style, styles, sheet, row, column)
                        sheet.row_dimensions[row].hidden = _is_hidden(line)


def _copy_ods_cell(element: Any, style: dict[str, str], styles: Any, sheet: Any, row: int, column: int) -> None:
    def text(node: Any, is_struck: bool) -> str:
        own = attributes(node)
        through = styles.get(own.get("style-name"), {}).get("text-line-through-style")
        is_struck = through != "none" if through else is_struck
        pieces = [node.text or ("" if len(node) else " ")] * (not is_struck)
        for child in node:
            pieces += [text(child, is_struck), "" if is_struck else child.tail or ""]
        shown, address = "".join(pieces), own.get("href", "").removeprefix("mailto:")
        return shown if address.rstrip("/") in shown or is_struck else f"{shown} ({address})"

    settings, is_struck = attributes(element), style.get("text-line-through-style", "none") != "none"
    value: Any = " ".join(text(paragraph, is_struck) for paragraph in element.iterfind("{*}p"))
    if "date-value" in settings and value.strip():  # As it is displayed, 03/04/27 could be in March or April.
        value = datetime.fromisoformat(settings["date-value"]).replace(tzinfo=None)
    ink, fill = (style.get(name, "").partition("#")[2] or None for name in ("color", "background-color"))
    cell = _put(sheet, row, column, value, False, ink, fill)
    if isinstance(value, datetime):
        usual = "d m yyyy h" if value.hour or value.minute else "d m yyyy"
        cell.number_format = styles.get(style.get("data-style-name"), {}).get("format", "").strip() or usual
    if notes := [text(paragraph, False) for paragraph in element.iterfind("{*}annotation//{*}p")]:
        cell.comment = Comment("\n".join(notes), "")
    down, across = (int(settings.get(f"number-{side}-spanned", 1)) - 1 for side in ("rows", "columns"))
    if down or across:
        sheet.merged_cells.add(f"{cell.coordinate}:{get_column_letter(column + across)}{row + down}")
