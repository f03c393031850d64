"""Reads a file's scanned pages by OCR, within limits on pixels and time."""

import math
from collections.abc import Callable, Sequence
from time import monotonic

from PIL import Image

from deskmate.documents.readers.pdf.page import Page
from deskmate.plugin import DeskmateError

MAX_SCANNED_PAGES = 50
MAX_SECONDS = 220  # A file's reader is stopped after 300.
PIXELS = 3_700_000  # A sheet of paper at 200 dpi.
UNREAD_SCAN = "handwriting or a picture"
_LONGEST_SIDE = 16_000
_PAGES_TO_JUDGE = 3
_BLANK_CONTRAST = 24  # Of 255.


def fitting_scale(width: float, height: float) -> float:
    """What a picture of this size is scaled by to be read."""
    return min(math.sqrt(PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))


def read_scans(scans: Sequence[Callable[[], Image.Image]], *, typed_pages: int, started: float) -> list[Page | None]:
    """A page for each scan, or None where its writing was not read.

    A file that is mostly scans is refused if they cannot be read. One that has `typed_pages` enough is worth keeping
    without them. `started` is when reading the file began, by the monotonic clock.
    """
    are_needed = len(scans) > typed_pages
    if are_needed and len(scans) > MAX_SCANNED_PAGES:
        raise _too_long(len(scans), MAX_SCANNED_PAGES)
    pages: list[Page | None] = []
    first_began = monotonic()
    for scan in scans[:MAX_SCANNED_PAGES]:
        pace = (monotonic() - first_began) / max(len(pages), 1)
        in_time = int((started + MAX_SECONDS - first_began) / max(pace, 0.001))
        if are_needed and in_time < len(scans) and (len(pages) >= _PAGES_TO_JUDGE or in_time <= len(pages)):
            raise _too_long(len(scans), max(int(0.8 * in_time), 1))
        if in_time <= len(pages):
            break
        pages.append(_read_scan(scan()))
        if are_needed and pages.count(None) > (len(scans) + typed_pages) / 2:
            break
    unread = pages.count(None)
    if unread > typed_pages + sum(bool(page and page.words) for page in pages):
        raise DeskmateError(
            "it is handwritten, or a scan in a script that OCR cannot read (such as Cyrillic, Greek or Arabic), "
            "or is too unclear; add the original file, or a copy with a text layer"
        )
    return pages + [None] * (len(scans) - len(pages))


def _too_long(count: int, most: int) -> DeskmateError:
    return DeskmateError(
        f"its {count:,} scanned pages are more than OCR can read in time; "
        f"split it into files of at most {most} pages, or add a copy with a text layer"
    )


def _read_scan(image: Image.Image) -> Page | None:
    # Averaging takes away the grain of the paper, and leaves even faint type.
    shades = [shade for shade, count in enumerate(image.convert("L").reduce(3).histogram()) if count]
    if shades[-1] - shades[0] < _BLANK_CONTRAST or min(image.size) < 8:
        return Page(image.width, image.height, [])
    # Imported only now, because most files have no scans and these libraries are slow to load.
    from deskmate.documents.readers.ocr.words import read_words

    return read_words(image)
