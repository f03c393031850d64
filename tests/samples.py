"""Makes small documents, and reads them without a database."""

import io

import docx
import openpyxl
import pptx
from fpdf import FPDF

from deskmate.documents.formats import readers_by_suffix
from deskmate.documents.split import split


def pdf(*pages, password=None):
    """Each page is a list of paragraphs. One that starts with "# " is a bold heading."""
    document = FPDF()
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    for paragraphs in pages:
        document.add_page()
        document.set_y(40)
        for text in paragraphs:
            document.set_font("Helvetica", "B" if text.startswith("# ") else "", 11)
            document.multi_cell(0, 6, text.removeprefix("# "), new_x="LMARGIN", align="L")
    return bytes(document.output())


def word(write):
    document = docx.Document()
    write(document)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def add_table(document, rows):
    table = document.add_table(len(rows), len(rows[0]))
    for row, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    return table


def deck(write):
    presentation = pptx.Presentation()
    write(presentation)
    presentation.save(saved := io.BytesIO())
    return saved.getvalue()


def workbook(rows, write=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if write:
        write(book.active)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def read(suffix, content):
    return list(readers_by_suffix()[suffix].read(content.encode() if isinstance(content, str) else content))


def cited(suffix, content):
    """Each line that students can be shown, after its location."""
    return [(location, line) for what, location, line in _lines(suffix, content) if not what]


def shown(suffix, content):
    return [line for _, line in cited(suffix, content)]


def withheld(suffix, content):
    """The lines for staff, by what they are."""
    lines = {}
    for what, _, line in _lines(suffix, content):
        if what:
            lines.setdefault(what, []).append(line)
    return lines


def _lines(suffix, content):
    return {
        number: (passage.staff_only, passage.location, line)
        for passage in split(read(suffix, content))
        for number, line in enumerate(passage.text.split("\n"), passage.first_line)
    }.values()
