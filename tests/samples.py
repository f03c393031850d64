"""Makes small documents."""

import io

import docx
from fpdf import FPDF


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
