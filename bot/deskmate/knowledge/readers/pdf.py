"""PDF: printed lines are joined into paragraphs, and headings are told by their type."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import pypdfium2
import pypdfium2.raw as pdfium

from deskmate.plugin import Block, DeskmateError

MAX_PAGES = 3000
_HEADING_CHARACTERS = 70
_MARGIN = 0.09  # Of the page's height.
_PAGE_NUMBER = re.compile(r"(?i)(page\s*)?-?\s*\d{1,4}\s*-?(\s*of\s*\d+)?")
_LIST_ITEM = re.compile(r"[•●○◦▪■□➢►✓*\ue000-\uf8ff]|[-–o§ü]\s|\(?(\d{1,2}|[a-zA-Z])[.)]\s|\d{1,2}\.[A-Z]")
_LABEL = re.compile(r"[A-Z][\w #/&'’()-]{1,30}:(\s|$)")


@dataclass(frozen=True)
class _Line:
    text: str
    left: float
    right: float
    bottom: float
    size: float
    bold: bool


def read_pdf(data: bytes) -> Iterator[Block]:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise DeskmateError("it is protected by a password; save a copy without one") from error
        raise DeskmateError("it is damaged or not a PDF; export it again") from error
    if len(document) > MAX_PAGES:
        raise DeskmateError(f"it has more than {MAX_PAGES:,} pages; split it")
    seen_in_margins: set[str] = set()
    pages = [list(_without_furniture(page, seen_in_margins)) for page in document]
    sizes: Counter[int] = Counter()
    for line in (line for lines in pages for line in lines):
        sizes[round(line.size)] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    for number, lines in enumerate(pages, 1):
        yield from _paragraphs(lines, body_size, f"page {number}") if lines else [Block("", f"page {number}")]


def _without_furniture(page: pypdfium2.PdfPage, seen: set[str]) -> Iterator[_Line]:
    """Leaves out page numbers, and running headers after their first page."""
    height = page.get_height()
    lines = list(_lines(page.get_textpage()))
    page.close()
    for line in lines:
        if not _MARGIN * height < line.bottom < (1 - _MARGIN / 1.5) * height:
            if line.text in seen or _PAGE_NUMBER.fullmatch(line.text):
                continue
            seen.add(line.text)
        yield line


def _lines(page: pypdfium2.PdfTextPage) -> Iterator[_Line]:
    # Character by character, so that an index into this text is an index into the page.
    codes = (pdfium.FPDFText_GetUnicode(page, index) for index in range(page.count_chars()))
    text = "".join(chr(code) if 0 < code < 0x110000 else " " for code in codes)
    for match in re.finditer(r"\S(?:[^\r\n]*\S)?", text):
        first, last = match.start(), match.end() - 1
        left, _, _, _ = page.get_charbox(first, loose=True)
        _, bottom, right, _ = page.get_charbox(last, loose=True)
        # PDFium joins a word that was broken at a line's end, and leaves \x02 for the hyphen.
        words = re.sub(r"(?<=[a-z])\x02(?=[a-z])", "", match[0]).replace("\x02", "-").split()
        joined = " ".join(words).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        yield _Line(joined, left, right, bottom, _size(page, last), _is_bold(page, first) and _is_bold(page, last))


def _size(page: pypdfium2.PdfTextPage, index: int) -> float:
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(page, index, matrix)
    return float(pdfium.FPDFText_GetFontSize(page, index) * abs(complex(matrix.c, matrix.d)))


def _is_bold(page: pypdfium2.PdfTextPage, index: int) -> bool:
    name = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetFontInfo(page, index, name, len(name), None)
    return bool(re.search(rb"(?i)bold|black|heavy|cmbx", name.value))


def _paragraphs(lines: list[_Line], body_size: int, location: str) -> Iterator[Block]:
    edge = sorted(line.right for line in lines)[int(len(lines) * 0.9)]
    paragraphs = [lines[0]]
    for above, line in pairwise(lines):
        if _continues(above, line, edge):
            joined = paragraphs[-1]
            paragraphs[-1] = replace(joined, text=f"{joined.text} {line.text}", bold=joined.bold and line.bold)
        else:
            paragraphs.append(line)
    for paragraph in paragraphs:
        yield Block(paragraph.text, location, heading_level=int(_is_heading(paragraph, body_size)))


def _continues(above: _Line, line: _Line, edge: float) -> bool:
    if _LIST_ITEM.match(line.text) or not 0 < above.bottom - line.bottom < 2.2 * line.size:
        return False
    if line.text[:1].islower():
        return True
    next_word = (len(line.text.partition(" ")[0]) + 2) * line.size * 0.55
    is_prose = len(above.text) > 50 and above.right - above.left < len(above.text) * above.size * 0.62
    return is_prose and above.right + next_word > edge and not _LABEL.match(line.text)


def _is_heading(line: _Line, body_size: int) -> bool:
    stands_out = line.bold or line.size > body_size + 1 or (line.text.isupper() and not re.search(r"\d", line.text))
    is_phrase = len(line.text) <= _HEADING_CHARACTERS and re.search(r"[^\W\d]{4}", line.text)
    return bool(stands_out and is_phrase and not line.text.endswith("."))
