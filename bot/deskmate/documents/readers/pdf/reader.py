"""PDF: each page's words come from its text layer or from OCR, and are then laid out as blocks."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import pypdfium2
import pypdfium2.raw as pdfium

from deskmate.documents.readers.ocr.reader import UNREAD_SCAN, read_scans
from deskmate.documents.readers.pdf.headings import is_slide
from deskmate.documents.readers.pdf.layout import blocks_of
from deskmate.documents.readers.pdf.page import Page
from deskmate.documents.readers.pdf.scans import inner_words, is_garbled, needs_ocr, picture_of, unread_parts
from deskmate.documents.readers.pdf.text import read_text_layer
from deskmate.plugin import Block, DeskmateError

MAX_PAGES = 3000


def read_pdf(data: bytes) -> Iterator[Block]:
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            document.init_forms()
            pages = _pages(document)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise DeskmateError("it is protected by a password; save a copy without one") from error
        raise DeskmateError("it is damaged or not a PDF; export it again") from error
    return blocks_of(pages, [f"page {page.number}" for page in pages])


def _pages(document: pypdfium2.PdfDocument) -> list[Page]:
    """In order. A page that OCR read is there twice: with its typed words, if any, and with the others."""
    if len(document) > MAX_PAGES:
        raise DeskmateError(f"it has more than {MAX_PAGES:,} pages; split it")
    started = time.monotonic()
    pages, scanned, drawn, typed_pages = [], [], [], 0
    for number, source in enumerate(document, 1):
        with closing(source):
            page, drawing = read_text_layer(source)
        page.number = number
        if garbled := is_garbled(page):
            page.words = []
        if is_scan := garbled or needs_ocr(page, drawing):
            scanned.append(page)
        else:
            drawn.append((page, drawing))
        typed_pages += bool(page.words) and (not is_scan or is_slide(page))
        pages.append(page)
    printings = Counter(stored for _, drawing in drawn for stored in set(drawing.picture_bytes))
    for page, drawing in drawn:
        page.left_out += unread_parts(page, drawing, printings)
    scans = [partial(picture_of, document, page) for page in scanned]
    for page, scan in zip(scanned, read_scans(scans, typed_pages=typed_pages, started=started), strict=True):
        if scan and scan.words:
            pages.append(replace(scan, number=page.number))
        else:
            page.left_out += [UNREAD_SCAN] if scan is None else scan.left_out
            if scan is None and not inner_words(page) and not is_slide(page):
                page.words = [word for word in page.words if word.is_added]  # A header alone is not worth keeping.
    return sorted(pages, key=lambda page: page.number)
