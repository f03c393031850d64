"""HTML, as a browser shows its content: without scripts, navigation, or hidden and struck-out text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lxml import etree

from deskmate.documents.readers.html_marks import Visibility, staff_mark
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.plugin import Block, DeskmateError, decode, table_rows
from deskmate.plugin.equations import readable_equations
from deskmate.plugin.table_heads import has_value, head_lines
from deskmate.plugin.tables import check_size
from deskmate.text import printable
from deskmate.text.maths import readable_formula, with_readable_maths
from deskmate.text.numbers import counter

MAX_NESTING = 200
LEFT_OUT_ATTRIBUTE = "data-left-out"
_ICON_PIXELS = 64
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCK_TAGS = """
    address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure footer
    form header hr legend li main ol p pre section summary table tbody td tfoot th thead tr ul
"""
_BLOCKS = frozenset((*_BLOCK_TAGS.split(), *_HEADINGS))


def read_html(data: bytes) -> list[Block]:
    return hide_solutions(html_blocks(printable(decode(data))))


def html_blocks(markup: str, *, has_maths: bool = True) -> list[Block]:
    # A browser goes on reading after these tags, and libxml2 does not.
    markup = re.sub(r"(?i)</(?:body|html)\s{0,9}>|<\?xml[^<>]{0,200}>", "", markup)
    root = etree.fromstring(markup.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True))
    if root is None:
        return []
    depth = 0
    for event, _ in etree.iterwalk(root, events=("start", "end")):
        depth += 1 if event == "start" else -1
        if depth > MAX_NESTING:
            raise DeskmateError(f"its elements nest more than {MAX_NESTING} deep; close its tags, or save it as PDF")
    if has_maths:
        _write_maths(root)
    return _Flow(Visibility(root)).read(root)


def _write_maths(root: Any) -> None:
    """Replaces formulas, in TeX or MathML, by plain text. Dollar signs in code are left alone."""
    for text in root.xpath(r"//text()[contains(., '$') or contains(., '\')][not(ancestor::pre or ancestor::code)]"):
        setattr(text.getparent(), "text" if text.is_text else "tail", printable(with_readable_maths(text)))
    sources = {math: math.get("alttext") or math.findtext(".//annotation") for math in root.iter("math")}
    bare = [math for math, source in sources.items() if not source]
    texts = dict(zip(bare, readable_equations(bare), strict=True))
    for math, source in sources.items():
        math[:], math.text = [], readable_formula(source) if source else texts[math]


class _Flow:
    """Gathers inline text into blocks, as a browser lays it out."""

    def __init__(self, visibility: Visibility) -> None:
        self._visibility = visibility
        self._blocks: list[Block] = []
        self._pieces: list[str] = []
        self._style = Block("")
        self._number = ""

    def read(self, element: Any) -> list[Block]:
        self._element(element)
        self._flush()
        return self._blocks

    def _flush(self) -> None:
        text, self._pieces = "".join(self._pieces), []
        if self._style.kind == "code":
            text = text.strip("\n").rstrip()
        else:
            text = "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())
        if text.strip():
            self._blocks.append(replace(self._style, text=self._number + text))
            self._number = ""

    def _write(self, text: str | None) -> None:
        if text:
            self._pieces.append(text if self._style.kind == "code" else text.replace("\n", " "))

    def _children(self, element: Any) -> None:
        self._write(element.text)
        number = _integer(element.get("start"), 1)
        for child in element:
            if isinstance(child.tag, str) and self._visibility.shows(child):
                if element.tag == "ol" and child.tag == "li":
                    self._flush()
                    number = _integer(child.get("value"), number)
                    self._number = f"{counter(number, element.get('type'))}. "
                    number += 1
                if what := staff_mark(child):
                    if child.tag in _BLOCKS:
                        self._flush()
                    self._blocks += _withheld(_Flow(self._visibility).read(child), what)
                else:
                    self._element(child)
                self._number = "" if child.tag in ("li", "dd") else self._number
            self._write(child.tail)

    def _element(self, element: Any) -> None:
        tag = element.tag
        if tag == "br":
            self._pieces.append("\n")
        elif tag == "img":
            description = re.sub(r"(?i)^\S+\.(?:png|jpe?g|gif|svg)$", "", element.get("alt", ""))
            self._write(f" {description} ")
            if not description and _integer(element.get("width"), _ICON_PIXELS) >= _ICON_PIXELS:
                self._blocks.append(Block("", left_out="a picture"))
        elif what := element.get(LEFT_OUT_ATTRIBUTE):
            self._blocks.append(Block("", left_out=what))
        elif tag not in _BLOCKS:
            self._inline(element)
        elif self._style.kind == "code":  # Highlighters wrap each line in an element.
            self._children(element)
            self._pieces += [] if self._pieces and self._pieces[-1].endswith("\n") else ["\n"]
        else:
            self._flush()
            if tag == "table" and not _is_layout(element):
                self._blocks += self._table(element)
                return
            outer = self._style
            if tag in _HEADINGS:
                self._style = Block("", heading_level=int(tag[1]))
            elif tag in ("li", "pre"):
                self._style = Block("", kind="item" if tag == "li" else "code")
            self._children(element)
            if tag == "dt" and getattr(element.getnext(), "tag", "") == "dd":  # A term is quoted with its definition.
                self._number, self._pieces = " ".join("".join(self._pieces).split()).rstrip(":") + ": ", []
            self._flush()
            self._style = outer

    def _inline(self, element: Any) -> None:
        pieces, start = self._pieces, len(self._pieces)
        self._children(element)
        if element.tag not in ("a", "sup") or self._style.kind == "code":
            return
        text = "".join(pieces[start:]).strip()
        if element.tag == "sup":
            # Run together, 10² would read as 102, and a date with a footnote as another date.
            if text and pieces is self._pieces and not re.fullmatch("st|nd|rd|th|[®™]", text):
                pieces.insert(start, "^")
            return
        address = element.get("href", "").strip().removeprefix("mailto:")
        if address and address != text and not re.match("(?i)#|javascript:|data:", address):
            is_struck = not text and "".join(element.itertext()).strip() and pieces is self._pieces
            self._write("" if is_struck else f" ({address})" if text else f" {address} ")

    def _table(self, table: Any) -> list[Block]:
        shows = self._visibility.shows
        parts = sorted(filter(shows, table), key=lambda part: {"thead": 0, "tfoot": 2}.get(part.tag, 1))
        rows = [row for part in parts for row in _rows(part) if shows(row)]
        # A browser moves what stands outside the cells to above the table.
        outside = (part for part in parts if part.tag == "caption" or not (_rows(part) or part.tag == "colgroup"))
        above = [block for part in outside for block in _withheld(self._within(part), staff_mark(part))]
        grid: list[list[str | None]] = []
        reaching: dict[int, tuple[int, str | None]] = {}  # By column: the last row of a cell from above, and its text.
        withheld: list[Block] = []
        staff_columns, size = {}, 0
        for index, row in enumerate(rows):
            texts = {column: text for column, (last, text) in reaching.items() if last >= index}
            column = 0
            for cell in filter(self._visibility.takes_room, row.iterchildren("td", "th")):
                while column in texts:
                    column += 1
                blocks = self._within(cell) if shows(cell) else []
                if (what := staff_mark(cell)) and cell.tag == "th" and not index:
                    staff_columns[column] = what
                else:
                    blocks = _withheld(blocks, what)
                withheld += [block for block in blocks if block.staff_only or block.left_out]
                text = "; ".join(b.text.replace("\n", "; ") for b in blocks if b.text and not b.staff_only)
                last = index + (_integer(cell.get("rowspan"), 1) or len(rows)) - 1
                for offset in range(min(_integer(cell.get("colspan"), 1), 1000) or 1):  # HTML's own limit.
                    texts[column + offset] = None if offset else text
                    reaching[column + offset] = (last, texts[column + offset])
                check_size(size + len(texts))
            grid.append([texts.get(column, "") for column in range(max(texts, default=-1) + 1)])
            size += len(reaching)
            check_size(size)
        marks = {index: staff_mark(row) or staff_mark(row.getparent()) for index, row in enumerate(rows)}
        blocks = table_rows(
            grid,
            has_heads=_head_rows(rows, grid),
            staff_rows={index: what for index, what in marks.items() if what},
            staff_columns=staff_columns,
        )
        return [block for block in above + blocks + withheld if block.text or block.left_out]

    def _within(self, element: Any) -> list[Block]:
        return _Flow(self._visibility).read(element)


def _withheld(blocks: list[Block], what: str) -> list[Block]:
    return [replace(block, staff_only=block.staff_only or what) for block in blocks]


def _rows(part: Any) -> list[Any]:
    """The rows in a part of a table, without those of the tables in its cells."""
    rows = part.iter("tr") if isinstance(part.tag, str) else []
    return [row for row in rows if next(row.iterancestors("tr"), None) is next(part.iterancestors("tr"), None)]


def _head_rows(rows: list[Any], grid: list[list[str | None]]) -> int | None:
    marked = 0
    for row, cells in zip(rows[:3], grid, strict=False):
        is_th = row.find("th") is not None and not any("".join(cell.itertext()).strip() for cell in row.findall("td"))
        if row.getparent().tag != "thead" and not (is_th and not (marked and has_value(cells))):
            break
        marked += 1
    if marked == 1 and None in grid[0]:
        return head_lines(grid)
    return marked or None


def _is_layout(table: Any) -> bool:
    """Older pages are set in one big table."""
    if table.get("role") == "presentation" or table.find(".//table") is not None:
        return table.find("./*/tr/th") is None and table.find("./tr/th") is None
    cells = list(_cell_counts(table))
    return max(cells, default=0) < 2 or (len(cells) < 3 and next(table.iter(*_HEADINGS), None) is not None)


def _cell_counts(table: Any) -> Iterator[int]:
    return (len(list(row.iterchildren("td", "th"))) for row in table.iter("tr"))


def _integer(text: str | None, default: int) -> int:
    digits = re.match(r"\s*([0-9]{1,9})", text or "")
    return int(digits[1]) if digits else default
