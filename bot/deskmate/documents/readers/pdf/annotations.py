"""Reads what was added to a finished PDF page: typed text, filled fields, strokes, links and comments."""

import ctypes
import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from deskmate.documents.readers.pdf.drawing import is_cover, placed, upright
from deskmate.documents.readers.pdf.page import Box, Rule

_MAX_LINK_BYTES = 160
_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_MARGIN = 0.14  # Of the page's width.
_TALLEST_STROKE = 9  # A line that is drawn through a word by hand is not quite level.
_TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_WRITTEN = (pdfium.FPDF_FORMFIELD_TEXTFIELD, pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_UNREAD = {pdfium.FPDF_ANNOT_INK: "handwriting", pdfium.FPDF_ANNOT_STAMP: "a stamp"}


@dataclass(frozen=True)
class TypedText:
    text: str
    box: Box
    may_replace: bool = True
    """Whether it may be a correction of struck or covered words near it, which a field's value is not."""


@dataclass
class Annotations:
    typed: list[TypedText] = field(default_factory=list)
    removed: list[Box] = field(default_factory=list)
    """Where the page's own text is struck out, redacted or covered."""
    strokes: list[Rule] = field(default_factory=list)
    links: list[tuple[Box, str]] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read_annotations(page: pypdfium2.PdfPage) -> Annotations:
    """Also hides the comments and the typed text, so that a rendering shows the page's own text and what covers it."""
    found, matrix = Annotations(), upright(page)
    for annotation in _annotations(page):
        kind, boxes = pdfium.FPDFAnnot_GetSubtype(annotation), _marked(annotation, matrix)
        contents = _entry(annotation, b"Contents")
        if kind == pdfium.FPDF_ANNOT_LINK:
            found.links += [(box, address) for address in _address(page, annotation) for box in boxes]
        elif kind == pdfium.FPDF_ANNOT_WIDGET or _is_typed_on(page, annotation):
            is_field = kind == pdfium.FPDF_ANNOT_WIDGET
            if text := _field_value(page, annotation) if is_field else contents or _rich_text(annotation):
                found.typed.append(TypedText(text, boxes[0], may_replace=not is_field))
            if is_opaque := _is_opaque(annotation, boxes[0]):
                found.removed += boxes
            if text and not is_opaque:
                _hide(annotation)
        elif kind != pdfium.FPDF_ANNOT_POPUP:  # A pop-up repeats its comment.
            found.comments += filter(None, [contents or _rich_text(annotation)])
            if kind == pdfium.FPDF_ANNOT_FREETEXT:
                # It could as well be a correction, so staff and students must learn that it was not used.
                found.left_out.append("a note beside the text")
                found.removed += boxes if _is_opaque(annotation, boxes[0]) else []
                _hide(annotation)
            elif kind in (pdfium.FPDF_ANNOT_STRIKEOUT, pdfium.FPDF_ANNOT_REDACT):
                found.removed += boxes
            elif strokes := _level_strokes(annotation, matrix):
                found.strokes += strokes
            elif kind in _UNREAD:
                found.left_out.append(_UNREAD[kind])
    return found


def hide_remarks(page: pypdfium2.PdfPage) -> None:
    """Prepares a page to be shown to students, with its corrections but without anything that a reviewer wrote."""
    shown = (pdfium.FPDF_ANNOT_WIDGET, pdfium.FPDF_ANNOT_STRIKEOUT, pdfium.FPDF_ANNOT_SQUARE)
    for annotation in _annotations(page):
        is_correction = pdfium.FPDFAnnot_GetSubtype(annotation) in shown or _is_typed_on(page, annotation)
        if not (is_correction or _level_strokes(annotation, upright(page))):
            _hide(annotation)


def _annotations(page: pypdfium2.PdfPage) -> Iterator[Any]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        if annotation := pdfium.FPDFPage_GetAnnot(page, index):
            if not pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                yield annotation
            pdfium.FPDFPage_CloseAnnot(annotation)


def _hide(annotation: Any) -> None:
    pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)


def _is_typed_on(page: pypdfium2.PdfPage, annotation: Any) -> bool:
    """Whether this is text for everyone to read. A reply, a callout or a box in the margin is a reviewer's."""
    if pdfium.FPDFAnnot_GetSubtype(annotation) != pdfium.FPDF_ANNOT_FREETEXT:
        return False
    box, width = _marked(annotation, upright(page))[0], page.get_width()
    is_in_margin = box.right < _MARGIN * width or box.left > (1 - _MARGIN) * width
    is_callout = _entry(annotation, b"IT") == "FreeTextCallout"
    return not (is_in_margin or is_callout or pdfium.FPDFAnnot_HasKey(annotation, b"IRT"))


def _string(get: Callable[..., int], *arguments: Any) -> str:
    buffer = ctypes.create_string_buffer(get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, pdfium.FPDF_WIDESTRING), len(buffer))
    return buffer.raw[:-2].decode("utf-16-le", "replace").strip()


def _entry(annotation: Any, key: bytes) -> str:
    return _string(pdfium.FPDFAnnot_GetStringValue, annotation, key)


def _rich_text(annotation: Any) -> str:
    markup = _entry(annotation, b"RC")
    return html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"</p>|<br\b[^<>]*>", "\n", markup))).strip()


def _field_value(page: pypdfium2.PdfPage, annotation: Any) -> str:
    if not (form := page.formenv):
        return _entry(annotation, b"V")
    if (kind := pdfium.FPDFAnnot_GetFormFieldType(form, annotation)) in _TICKED:
        return "☒" if pdfium.FPDFAnnot_IsChecked(form, annotation) else "☐"
    is_password = pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind not in _WRITTEN or is_password:
        return ""
    # The value of a list is a code, and its label is what the page shows.
    options = range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
    chosen = [index for index in options if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, index)]
    labels = ", ".join(_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, index) for index in chosen)
    return labels or _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _is_opaque(annotation: Any, box: Box) -> bool:
    """Whether a box of text has a background of its own. Its border and a callout's arrow may be filled shapes too."""
    if not pdfium.FPDFAnnot_HasKey(annotation, b"AP"):
        return bool(pdfium.FPDFAnnot_HasKey(annotation, b"C")) and not _entry(annotation, b"IT")
    for index in range(pdfium.FPDFAnnot_GetObjectCount(annotation)):
        shape, edges = pdfium.FPDFAnnot_GetObject(annotation, index), [ctypes.c_float() for _ in range(4)]
        pdfium.FPDFPageObj_GetBounds(shape, *edges)
        fills_box = Box(*(edge.value for edge in edges)).area > 0.8 * box.area
        if fills_box and is_cover(shape) and pdfium.FPDFPath_CountSegments(shape) <= 5:
            return True
    return False


def _level_strokes(annotation: Any, matrix: pypdfium2.PdfMatrix) -> list[Rule]:
    """The annotation's lines if all of them are about level, as those are that strike out or underline words."""
    paths: list[Any] = [ends] if pdfium.FPDFAnnot_GetLine(annotation, *(ends := (pdfium.FS_POINTF * 2)())) else []
    for index in range(pdfium.FPDFAnnot_GetInkListCount(annotation)):
        paths.append((pdfium.FS_POINTF * pdfium.FPDFAnnot_GetInkListPath(annotation, index, None, 0))())
        pdfium.FPDFAnnot_GetInkListPath(annotation, index, paths[-1], len(paths[-1]))
    boxes = [Box.around(matrix.on_point(point.x, point.y) for point in path) for path in paths if len(path)]
    if any(box.bottom - box.top > min(_TALLEST_STROKE, (box.right - box.left) / 3) for box in boxes):
        return []
    return [Rule((box.top + box.bottom) / 2, box.left, box.right) for box in boxes]


def _address(page: pypdfium2.PdfPage, link: Any) -> list[str]:
    address = ctypes.create_string_buffer(_MAX_LINK_BYTES)  # It stays empty if the address is longer.
    if action := pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(link)):
        pdfium.FPDFAction_GetURIPath(page.pdf, action, address, len(address))
    return [address.value.decode(errors="replace")] if address.value.startswith((b"http://", b"https://")) else []


def _marked(annotation: Any, matrix: pypdfium2.PdfMatrix) -> list[Box]:
    boxes, quad, rect = [], pdfium.FS_QUADPOINTSF(), pdfium.FS_RECTF()
    for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        if pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad):
            xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
            boxes.append(Box.around(map(matrix.on_point, xs, ys)))
    pdfium.FPDFAnnot_GetRect(annotation, rect)
    return boxes or [placed(matrix, rect.left, rect.bottom, rect.right, rect.top)]
