"""Reads the pictures in a Word document by OCR, and names the drawings that it cannot read."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskmate.plugin import Block, DeskmateError, read_as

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
            found = read_as(".png", _cropped(picture, part)) if may_read and width >= _READ_FROM_POINTS else []
        found = [replace(b, location="", heading_level=0) for b in found if b.text.strip() or b.left_out]
        has_writing = any(re.search(r"\w+\W+\w+\W+\w\w|\w\w\W+\d", b.text) for b in found)  # Photos give stray letters.
        blocks += found if has_writing else [Block("", left_out="a picture")]
    return blocks


def _width(drawing: Any) -> float:
    if (extent := drawing.find(".//{*}extent")) is not None:
        return int(extent.get("cx")) / _EMU_PER_POINT
    styled = re.search(r"width:([\d.]+)pt", " ".join(drawing.xpath(".//@style")))
    return float(styled[1]) if styled else _READ_FROM_POINTS


def _cropped(picture: Any, part: Any) -> bytes:
    """The file keeps what its author cropped away, which students must not be told."""
    from PIL import Image

    if any(name.startswith("crop") for name in picture.attrib):
        raise ValueError("A crop in the older notation is not followed.")
    name = picture.get(f"{RELATIONSHIPS}embed") or picture.get(f"{RELATIONSHIPS}id")
    image = Image.open(io.BytesIO(part.related_parts[name].blob), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF"))
    crop: Any = next(picture.itersiblings("{*}srcRect"), {})
    left, top, right, bottom = (max(int(crop.get(side, 0)), 0) / 100_000 for side in "ltrb")
    width, height = image.size
    image.crop((width * left, height * top, width * (1 - right), height * (1 - bottom))).save(
        saved := io.BytesIO(), "TIFF"
    )
    return saved.getvalue()
