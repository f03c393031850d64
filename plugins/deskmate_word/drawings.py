"""Reads the pictures in a Word document by OCR, and names the drawings that it cannot read."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskmate.plugin import Block, DeskmateError, read_as, shown_picture

RELATIONSHIPS = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_UNREAD = {"chart": "a chart", "relIds": "a diagram", "OLEObject": "an embedded equation or object"}
_ICON_POINTS = 40
_READ_FROM_POINTS = 180  # A narrower picture is mostly a logo or a portrait, and OCR takes seconds for each.
_EMU_PER_POINT = 12_700


def drawing_blocks(drawing: Any, part: Any, *, may_read: bool) -> list[Block]:
    for tag, what in _UNREAD.items():
        if drawing.find(f".//{{*}}{tag}") is not None:
            return [Block("", left_out=what)]
    blocks = []
    for picture in drawing.iter("{*}blip", "{*}imagedata") if (width := _width(drawing)) > _ICON_POINTS else ():
        found = []
        # The picture may be a link, damaged, or in a format such as EMF.
        with suppress(DeskmateError, KeyError, OSError, ValueError):
            found = read_as(".png", shown_picture(picture, part)) if may_read and width >= _READ_FROM_POINTS else []
        found = [replace(b, location="", heading_level=0) for b in found if b.text.strip() or b.left_out]
        has_writing = any(re.search(r"\w+\W+\w+\W+\w\w|\w\w\W+\d", b.text) for b in found)  # Photos give stray letters.
        blocks += found if has_writing else [Block("", left_out="a picture")]
    return blocks


def _width(drawing: Any) -> float:
    if (extent := drawing.find(".//{*}extent")) is not None:
        return int(extent.get("cx")) / _EMU_PER_POINT
    styled = re.search(r"width:([\d.]+)pt", " ".join(drawing.xpath(".//@style")))
    return float(styled[1]) if styled else _READ_FROM_POINTS
