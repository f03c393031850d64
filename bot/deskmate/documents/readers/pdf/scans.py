"""Decides which pages of a PDF need OCR, and makes pictures of them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing

import pypdfium2
from PIL import Image, ImageDraw

from deskmate.documents.readers.ocr.reader import fitting_scale
from deskmate.documents.readers.pdf.drawing import Drawing
from deskmate.documents.readers.pdf.page import Page, Word
from deskmate.documents.readers.pdf.text import pictured_share

_UNMAPPED = re.compile(r"[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_LONGEST_STAMP = 300  # In characters.
_MARGIN = 0.12  # Of the page's height.
_OUTLINED_LETTERS = 30
_SMALLEST_PICTURE = 0.01  # Of the page's area.
_WORDS_ON_BACKGROUND = 20
_FEWEST_SCRIBBLES = 3


def is_garbled(page: Page) -> bool:
    """Whether the fonts do not say which letters they draw, so that the text layer is nonsense."""
    text = re.sub(r"[._…•-]", "", "".join(word.text for word in page.words if len(word.text) > 1))
    if len(_UNMAPPED.findall(text)) > 0.3 * len(text) > 3:
        return True
    if len(text) < 80 or any(word.style.monospace for word in page.words):
        return False
    latin = re.findall(r"[a-z]", text.lower())
    lacks_vowels = len(latin) > 150 and len(set(latin)) > 15 and sum(map("aeiouy".count, latin)) < 0.2 * len(latin)
    is_other_code_page = len(re.findall(r"[À-ÿ]", text)) > 0.6 * len(text)
    is_punctuation = len(re.findall(r"[!\"#$&'*;<>?@\\^`]", text)) > 0.25 * len(text)
    return lacks_vowels or is_other_code_page or is_punctuation


def needs_ocr(page: Page, drawing: Drawing) -> bool:
    share = pictured_share(drawing, page.width, page.height)
    if all(word.is_added for word in page.words):
        return share > 0.01 or drawing.curves > _OUTLINED_LETTERS
    if share < 0.3 or sum(len(word.text) for word in page.words) > _LONGEST_STAMP:
        return False
    # Text in the middle of a picture is its text layer, or has the picture for a background.
    return not any(box.holds(word.left, word.baseline) for word in inner_words(page) for box in drawing.pictures)


def inner_words(page: Page) -> list[Word]:
    """Those that are no header, footer or stamp."""
    printed = (word for word in page.words if not word.turned and not word.is_added)
    return [word for word in printed if _MARGIN < word.baseline / page.height < 1 - _MARGIN]


def unread_parts(page: Page, drawing: Drawing, printings: Counter[int]) -> Iterator[str]:
    """Names what a typed page shows besides its text. `printings` counts the pages that each picture is on."""
    area = 0.0
    for box, stored in zip(drawing.pictures, drawing.picture_bytes, strict=True):
        is_logo = printings[stored] > 2 or not _MARGIN < (box.top + box.bottom) / 2 / page.height < 1 - _MARGIN
        # Much text on a picture is its text layer, or has it for a background.
        if not is_logo and sum(box.holds(word.left, word.baseline) for word in page.words) < _WORDS_ON_BACKGROUND:
            area += box.area
    if area > _SMALLEST_PICTURE * page.width * page.height:
        yield "a picture"
    if drawing.scribbles >= _FEWEST_SCRIBBLES:
        yield "handwriting or a drawing"


def picture_of(document: pypdfium2.PdfDocument, typed: Page) -> Image.Image:
    """The page without the words that are known already."""
    with closing(document[typed.number - 1]) as page:
        scale = fitting_scale(*page.get_size())
        image: Image.Image = page.render(scale, may_draw_forms=False).to_pil().convert("RGB")
    pen = ImageDraw.Draw(image)
    for word in typed.words:
        size = word.style.size
        box = [scale * edge for edge in (word.left - 1, word.baseline - size, word.right + 1, word.baseline + size / 3)]
        corner = min(max(int(box[0]), 0), image.width - 1), min(max(int(box[1]), 0), image.height - 1)
        if not word.turned and not word.is_added and box[0] < box[2]:
            pen.rectangle(box, fill=image.getpixel(corner))
    return image
