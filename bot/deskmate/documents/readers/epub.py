"""E-books. Their chapters go to the HTML reader, because pandoc drops the styles that hide text or mark a solution."""

import posixpath
import re
import zipfile
from urllib.parse import unquote

from lxml import etree

from deskmate.documents.readers.html import html_blocks
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.plugin import Block, DeskmateError, decode, office_file
from deskmate.text import printable


def read_epub(data: bytes) -> list[Block]:
    return hide_solutions(block for chapter in chapters(data) for block in html_blocks(chapter))


def chapters(data: bytes) -> list[str]:
    """The HTML of each chapter, in reading order, with the book's style sheets."""
    parser = etree.XMLParser(resolve_entities=False)
    with office_file(data, ".epub") as file, zipfile.ZipFile(file) as book:
        if "META-INF/rights.xml" in book.namelist():
            raise DeskmateError("it is locked by its publisher (DRM); add a copy without the lock")
        package = etree.fromstring(book.read("META-INF/container.xml"), parser).find(".//{*}rootfile").get("full-path")
        listing = etree.fromstring(book.read(package), parser)
        paths = {
            item.get("id"): posixpath.normpath(posixpath.join(posixpath.dirname(package), unquote(item.get("href"))))
            for item in listing.iter("{*}item")
        }
        style = "".join(decode(book.read(name)) for name in book.namelist() if name.endswith(".css"))
        pages = [decode(book.read(paths[entry.get("idref")])) for entry in listing.iter("{*}itemref")]
    # An HTML parser takes XHTML's empty <title/> or <script/> to be open, and would hide the rest of the page in it.
    pages = [re.sub(r"<\?xml[^<>]*>|<(?:title|script|style)\b[^<>]*/>", "", page) for page in pages]
    return [printable(f"<style>{style}</style>{page}") for page in pages]
