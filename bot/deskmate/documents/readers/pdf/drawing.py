"""Everything on a PDF page but its text: rules, pictures, links and annotations."""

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
_MAX_LINK_BYTES = 160


@dataclass
class Drawing:
    horizontals: list[Rule] = field(default_factory=list)
    verticals: list[Rule] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    struck: list[Box] = field(default_factory=list)
    redacted: list[Box] = field(default_factory=list)
    links: list[tuple[Box, str]] = field(default_factory=list)
    has_paint: bool = False
    """Whether anything could lie behind the text or over it."""
    curves: int = 0
    """Shapes with curved outlines. Many of them can be letters that were saved as drawings."""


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
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        if annotation := pdfium.FPDFPage_GetAnnot(page, index):
            _add_annotation(drawing, page, annotation, matrix)
            pdfium.FPDFPage_CloseAnnot(annotation)
    drawing.horizontals, drawing.verticals = joined_rules(drawing.horizontals), joined_rules(drawing.verticals)
    return drawing


def _add_shapes(drawing: Drawing, shapes: Iterator[Any], outer: pypdfium2.PdfMatrix, depth: int) -> None:
    for shape in shapes:
        kind = pdfium.FPDFPageObj_GetType(shape)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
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
        drawing.curves += is_curved
        if is_curved:
            drawing.has_paint |= bool(filled.value)
            continue
        if filled.value:
            xs, ys = zip(*points, strict=True)
            _add_bar(drawing, Box(min(xs), min(ys), max(xs), max(ys)))
        if stroked.value:
            for (x0, y0), (x1, y1) in pairwise(points):
                if min(abs(x1 - x0), abs(y1 - y0)) < 1.5:
                    _add_bar(drawing, Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))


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


def _add_annotation(drawing: Drawing, page: pypdfium2.PdfPage, annotation: Any, matrix: pypdfium2.PdfMatrix) -> None:
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    boxes = _marked(annotation, matrix)
    if kind == pdfium.FPDF_ANNOT_STRIKEOUT:
        drawing.struck += boxes
    elif kind == pdfium.FPDF_ANNOT_REDACT:
        drawing.redacted += boxes
    elif kind == pdfium.FPDF_ANNOT_LINK:
        address = ctypes.create_string_buffer(_MAX_LINK_BYTES)  # It stays empty if the address is longer.
        if action := pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation)):
            pdfium.FPDFAction_GetURIPath(page.pdf, action, address, len(address))
        if address.value.startswith((b"http://", b"https://")):
            drawing.links += [(box, address.value.decode(errors="replace")) for box in boxes]
    elif kind == pdfium.FPDF_ANNOT_LINE:
        start, end = pdfium.FS_POINTF(), pdfium.FS_POINTF()
        if pdfium.FPDFAnnot_GetLine(annotation, start, end):
            _add_bar(drawing, placed(matrix, start.x, start.y, end.x, end.y))
    else:
        drawing.has_paint = True


def _marked(annotation: Any, matrix: pypdfium2.PdfMatrix) -> list[Box]:
    boxes, quad, rect = [], pdfium.FS_QUADPOINTSF(), pdfium.FS_RECTF()
    for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        if pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad):
            xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
            boxes.append(placed(matrix, min(xs), min(ys), max(xs), max(ys)))
    pdfium.FPDFAnnot_GetRect(annotation, rect)
    return boxes or [placed(matrix, rect.left, rect.bottom, rect.right, rect.top)]
