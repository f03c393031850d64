"""The characters of a PDF page's text layer, with their places and their type."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from deskmate.documents.readers.pdf.drawing import placed, upright
from deskmate.documents.readers.pdf.page import Style
from deskmate.documents.readers.symbols import ORNAMENT_FONT, in_unicode

_BOLD = re.compile(r"(?i)bold|black|heavy|demi|cmbx|cmb\d|sfbx|-medi\b|-mediital")
_ITALIC = re.compile(r"(?i)ital|obli|cmti|cmsl|sfti|-it\b")
_MONOSPACE = re.compile(r"(?i)mono(?!type)|courier|consol|menlo|monaco|typewriter|cmtt|sftt|code|nimbusmon|cousine")
_FORCED_BOLD = (pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE, pdfium.FPDF_TEXTRENDERMODE_FILL_STROKE_CLIP)
_LINE_END_HYPHENS = (0x2, 0xFFFE)  # PDFium's stand-ins.
_SAMPLED_GLYPHS = 60


@dataclass(frozen=True, slots=True)
class Pen:
    """How a piece of text is drawn."""

    style: Style
    colour: tuple[int, int, int] = 0, 0, 0
    is_invisible: bool = False
    is_embedded: bool = False
    font: str = ""
    is_ornament: bool = False
    angle: float = 0
    address: int = 0
    is_added: bool = False


@dataclass(slots=True)
class Glyph:
    text: str
    left: float
    right: float
    baseline: float
    pen: Pen
    after_space: bool
    underlined: bool = False
    dropped: bool = False
    link: str = ""
    bitmap_font: int = 0
    """If this is not 0, it identifies a font that does not say what it draws, and `text` is only a code in it."""

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


def turn_upright(page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage) -> bool:
    """Turns the page so that most of its text runs from left to right. Returns whether it had to."""
    count = text.count_chars()
    quarters: Counter[int] = Counter()
    matrix = pdfium.FS_MATRIX()
    for index in range(0, count, count // _SAMPLED_GLYPHS + 1):
        if not pdfium.FPDFText_IsGenerated(text, index) and pdfium.FPDFText_GetMatrix(text, index, matrix):
            quarters[round(math.degrees(math.atan2(matrix.b, matrix.a)) / 90) % 4] += 1
    if not quarters or (rotation := 90 * quarters.most_common(1)[0][0]) == page.get_rotation():
        return False
    page.set_rotation(rotation)
    return True


def read_glyphs(page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage) -> Iterator[Glyph]:
    matrix, raw = upright(page), text.raw
    a, b, c, d, e, f = matrix.get()
    rect, x, y = pdfium.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    pens: dict[int, Pen] = {}
    after_space = True
    for index in range(text.count_chars()):
        code = pdfium.FPDFText_GetUnicode(raw, index)
        character = "-" if code in _LINE_END_HYPHENS else chr(code) if 0 < code < 0x110000 else "\ufffd"
        if character.isspace() and (code == 0x20 or not pdfium.FPDFText_HasUnicodeMapError(raw, index)):
            # PDFium also breaks the line at each superscript, so the places decide where lines end.
            after_space |= character not in "\r\n" or not pdfium.FPDFText_IsGenerated(raw, index)
            continue
        if not (shape := pdfium.FPDFText_GetTextObject(raw, index)):
            continue
        if not (pen := pens.get(address := ctypes.addressof(shape.contents))):
            pen = pens[address] = _pen(raw, index, shape, page.get_rotation())
        pdfium.FPDFText_GetLooseCharBox(raw, index, rect)
        if pen.angle:
            box = placed(matrix, rect.left, rect.bottom, rect.right, rect.top)
            left = right = (box.left + box.right) / 2
            baseline = (box.top + box.bottom) / 2
        else:
            pdfium.FPDFText_GetCharOrigin(raw, index, x, y)
            left = a * x.value + c * y.value + e
            right = max(a * rect.left + c * rect.top, a * rect.right + c * rect.bottom) + e
            baseline = b * x.value + d * y.value + f
        if pen.is_ornament or code > 0xF000:  # PDFium has translated the other characters of the Symbol font.
            character = in_unicode(character, pen.font)
        is_code = not pen.font and pdfium.FPDFText_HasUnicodeMapError(raw, index)
        font = ctypes.addressof(pdfium.FPDFTextObj_GetFont(shape).contents) if is_code else 0
        if character.isspace() and not is_code:
            after_space = True
            continue
        yield Glyph(character, left, right, baseline, pen, after_space, bitmap_font=font)
        after_space = False


def _pen(text: Any, index: int, shape: Any, rotation: int) -> Pen:
    matrix, name = pdfium.FS_MATRIX(), ctypes.create_string_buffer(128)
    red, green, blue, alpha = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(255)
    pdfium.FPDFText_GetMatrix(text, index, matrix)
    pdfium.FPDFText_GetFontInfo(text, index, name, len(name), None)
    mode = pdfium.FPDFTextObj_GetTextRenderMode(shape)
    get_colour = (
        pdfium.FPDFText_GetStrokeColor if mode == pdfium.FPDF_TEXTRENDERMODE_STROKE else pdfium.FPDFText_GetFillColor
    )
    get_colour(text, index, red, green, blue, alpha)
    colour = red.value, green.value, blue.value
    font, is_bold, is_italic, is_monospace, is_ornament = _typeface(name.value)
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    size = abs(pdfium.FPDFText_GetFontSize(text, index)) * scale
    if not font and size < 2:  # A bitmap font states no size.
        rect = pdfium.FS_RECTF()
        pdfium.FPDFText_GetLooseCharBox(text, index, rect)
        size = max(size, 10.0 if rect.top - rect.bottom > 1 else 0)
    is_invisible = mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE or alpha.value == 0
    style = Style(
        max(round(size * 2) / 2, 0.5),
        bold=is_bold or mode in _FORCED_BOLD,
        italic=is_italic,
        monospace=is_monospace and not is_invisible,
        coloured=max(colour) - min(colour) > 50,
    )
    angle = (math.degrees(math.atan2(matrix.b, matrix.a)) - rotation + 180) % 360 - 180
    is_embedded = pdfium.FPDFFont_GetIsEmbedded(pdfium.FPDFTextObj_GetFont(shape)) == 1
    address = ctypes.addressof(shape.contents)
    return Pen(style, colour, is_invisible, is_embedded, font, is_ornament, angle if abs(angle) > 8 else 0, address)


@lru_cache(maxsize=256)
def _typeface(name: bytes) -> tuple[str, bool, bool, bool, bool]:
    """A font's name, and whether that says that it is bold, italic, monospace or made of ornaments."""
    font = name.rpartition(b"+")[2].decode(errors="replace")
    is_monospace = bool(_MONOSPACE.search(font)) and "unicode" not in font.lower()
    return font, bool(_BOLD.search(font)), bool(_ITALIC.search(font)), is_monospace, bool(ORNAMENT_FONT.search(font))
