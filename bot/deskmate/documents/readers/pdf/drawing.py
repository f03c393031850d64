"""Everything on a PDF page but its text: rules, pictures, check boxes and what covers text."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from deskmate.documents.readers.pdf.page import Box, Rule, joined_rules

_THICKEST_RULE = 3.2
_MAX_SEGMENTS = 5000  # A longer path is an illustration.
_MAX_NESTING = 15
_CHECK_BOX_SIDES = 5, 17
_BENDS = 12  # A circle or a rounded box has no more.


@dataclass
class Drawing:
    horizontals: list[Rule] = field(default_factory=list)
    verticals: list[Rule] = field(default_factory=list)
    bars: list[Rule] = field(default_factory=list)
    """The horizontal rules again, but those of two fractions side by side are not joined."""
    pictures: list[Box] = field(default_factory=list)
    picture_bytes: list[int] = field(default_factory=list)
    """The stored size of each picture, by which a logo is known again on the next page."""
    squares: list[Box] = field(default_factory=list)
    covers: list[Box] = field(default_factory=list)
    """The opaque rectangles, in the order in which they are painted."""
    covers_before: dict[int, int] = field(default_factory=dict)
    """How many covers were painted before each piece of text, by its address."""
    has_paint: bool = False
    """Whether anything could lie behind the text or over it."""
    curves: int = 0
    """Shapes with curved outlines. Many of them can be letters that were saved as drawings."""
    scribbles: int = 0
    """Lines that bend many times, as the strokes of a pen do."""


def upright(page: pypdfium2.PdfPage) -> pypdfium2.PdfMatrix:
    """From the file's coordinates to those of the page as it is shown."""
    left, bottom, right, top = page.get_bbox()
    return pypdfium2.PdfMatrix(
        *{
            0: (1, 0, 0, -1, -left, top),
            90: (0, 1, 1, 0, -bottom, -left),
            180: (-1, 0, 0, 1, right, -bottom),
            270: (0, -1, -1, 0, top, right),
        }[page.get_rotation()]
    )


def placed(matrix: pypdfium2.PdfMatrix, left: float, bottom: float, right: float, top: float) -> Box:
    return Box(*matrix.on_rect(left, bottom, right, top))


def read_drawing(page: pypdfium2.PdfPage) -> Drawing:
    drawing, matrix = Drawing(), upright(page)
    shapes = (pdfium.FPDFPage_GetObject(page, index) for index in range(pdfium.FPDFPage_CountObjects(page)))
    _add_shapes(drawing, shapes, matrix, 0)
    drawing.bars = joined_rules(drawing.horizontals, gap=0.8)
    drawing.horizontals, drawing.verticals = joined_rules(drawing.horizontals), joined_rules(drawing.verticals)
    return drawing


def _add_shapes(drawing: Drawing, shapes: Iterator[Any], outer: pypdfium2.PdfMatrix, depth: int) -> None:
    for shape in shapes:
        kind = pdfium.FPDFPageObj_GetType(shape)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            drawing.covers_before[ctypes.addressof(shape.contents)] = len(drawing.covers)
            continue
        own = pdfium.FS_MATRIX()
        pdfium.FPDFPageObj_GetMatrix(shape, own)
        matrix = pypdfium2.PdfMatrix.from_raw(own).multiply(outer)
        if kind == pdfium.FPDF_PAGEOBJ_PATH:
            _add_path(drawing, shape, matrix)
        elif kind == pdfium.FPDF_PAGEOBJ_FORM and depth < _MAX_NESTING:
            count = pdfium.FPDFFormObj_CountObjects(shape)
            _add_shapes(drawing, (pdfium.FPDFFormObj_GetObject(shape, i) for i in range(count)), matrix, depth + 1)
        elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            if not _add_bar(drawing, box := placed(matrix, 0, 0, 1, 1)):
                drawing.pictures.append(box)
                drawing.picture_bytes.append(pdfium.FPDFImageObj_GetImageDataRaw(shape, None, 0))
        else:
            drawing.has_paint = True


def _add_path(drawing: Drawing, path: Any, matrix: pypdfium2.PdfMatrix) -> None:
    filled, stroked, width = ctypes.c_int(), ctypes.c_int(), ctypes.c_float()
    pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
    pdfium.FPDFPageObj_GetStrokeWidth(path, width)
    if stroked.value and width.value * abs(complex(matrix.a, matrix.b)) > _THICKEST_RULE:
        drawing.has_paint = True  # A marker pen.
    if pdfium.FPDFPath_CountSegments(path) > _MAX_SEGMENTS:
        drawing.has_paint = True
        return
    for points, is_curved in _outlines(path, matrix):
        box = Box.around(points)
        drawing.curves += is_curved
        if _is_square(box, points):
            drawing.squares.append(box)
        elif len(points) > _BENDS:
            drawing.scribbles += sum(abs(a[0] - b[0]) > 0.05 < abs(a[1] - b[1]) for a, b in pairwise(points)) > _BENDS
        if is_curved:
            drawing.has_paint |= bool(filled.value)
            continue
        if filled.value and not _add_bar(drawing, box) and len(points) <= 5 and is_cover(path):
            drawing.covers.append(box)
        if stroked.value:
            for (x0, y0), (x1, y1) in pairwise(points):
                if min(abs(x1 - x0), abs(y1 - y0)) < 1.5:
                    _add_bar(drawing, Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))


def is_cover(shape: Any) -> bool:
    """Whether the shape is filled, and hides what lies under it."""
    is_path = pdfium.FPDFPath_GetDrawMode(shape, filled := ctypes.c_int(), ctypes.c_int())
    return bool(is_path and filled.value and not pdfium.FPDFPageObj_HasTransparency(shape))


def _is_square(box: Box, points: list[tuple[float, float]]) -> bool:
    """Whether an outline could be a check box. Its corners may be rounded, but it has four straight sides."""
    side = box.right - box.left
    if not _CHECK_BOX_SIDES[0] < side < _CHECK_BOX_SIDES[1] or abs(box.bottom - box.top - side) > 0.15 * side:
        return False
    steps = (sorted((abs(a[0] - b[0]), abs(a[1] - b[1]))) for a, b in pairwise([*points, points[0]]))
    return sum(short < 0.1 and long > side / 2 for short, long in steps) == 4


def _outlines(path: Any, matrix: pypdfium2.PdfMatrix) -> Iterator[tuple[list[tuple[float, float]], bool]]:
    x, y = ctypes.c_float(), ctypes.c_float()
    points: list[tuple[float, float]] = []
    is_curved = False
    for index in range(pdfium.FPDFPath_CountSegments(path)):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        kind = pdfium.FPDFPathSegment_GetType(segment)
        if kind == pdfium.FPDF_SEGMENT_MOVETO and points:
            yield points, is_curved
            points, is_curved = [], False
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        points.append(matrix.on_point(x.value, y.value))
        is_curved |= kind == pdfium.FPDF_SEGMENT_BEZIERTO
    if points:
        yield points, is_curved


def _add_bar(drawing: Drawing, box: Box) -> bool:
    """Word processors draw rules as thin rectangles. Returns whether this is one."""
    width, height = box.right - box.left, box.bottom - box.top
    if min(width, height) > _THICKEST_RULE:
        drawing.has_paint = True
        return False
    if width >= height:
        drawing.horizontals.append(Rule((box.top + box.bottom) / 2, box.left, box.right))
    else:
        drawing.verticals.append(Rule((box.left + box.right) / 2, box.top, box.bottom))
    return True
