"""Photos, screenshots and scans, read by OCR."""

import io
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from PIL import Image, ImageOps

from deskmate.documents.readers.ocr.reader import UNREAD_SCAN, fitting_scale, read_scans
from deskmate.documents.readers.pdf.layout import blocks_of
from deskmate.documents.readers.pdf.page import Page
from deskmate.plugin import Block, DeskmateError

MAX_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")
_MOST_ENLARGEMENT = 2
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} million pixels; save it at a lower resolution"


def read_image(data: bytes) -> Iterator[Block]:
    started = time.monotonic()
    with _decoding():
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        # The further frames of other formats are an animation or a preview.
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    scans = read_scans([partial(_frame, image, index) for index in range(count)], typed_pages=0, started=started)
    pages = [
        replace(page or Page(1, 1, [], left_out=[UNREAD_SCAN]), number=number) for number, page in enumerate(scans, 1)
    ]
    return blocks_of(pages, [f"page {page.number}" if count > 1 else "image" for page in pages])


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        raise DeskmateError(_TOO_LARGE) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise DeskmateError("it is damaged or not an image; save it again as PNG or JPEG") from error


def _frame(image: Image.Image, index: int) -> Image.Image:
    with _decoding():
        image.seek(index)
        scale = fitting_scale(*image.size)
        image.draft(None, (int(image.width * scale) + 1, int(image.height * scale) + 1))  # A JPEG can be decoded small.
        if image.width * image.height > MAX_PIXELS:
            raise DeskmateError(_TOO_LARGE)
        frame = _opaque(ImageOps.exif_transpose(image))
    width, height = frame.size
    across, down = image.info.get("dpi", (1, 1))
    if image.format == "TIFF" and across and down and 1.5 < across / down < 2.5:
        height *= 2  # A fax has half as many rows as it should.
    scale = min(fitting_scale(width, height), _MOST_ENLARGEMENT)
    return frame.resize((max(round(width * scale), 1), max(round(height * scale), 1)), Image.Resampling.LANCZOS)


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Converting would clip 16 bits to white.
        deep = image.convert("F")
        factor = 255 / max(float(deep.getextrema()[1]), 1)  # type: ignore[arg-type]
        return deep.point(lambda shade: shade * factor).convert("RGB")
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    shades = layer.convert("L").histogram(mask=layer.getchannel("A"))
    # White writing on nothing was made for a dark page.
    paper = Image.new("RGB", image.size, "white" if any(shades[:200]) else "black")
    paper.paste(layer, mask=layer)
    return paper
