"""What lies on a PDF's page besides plain text. The files of saved_files/ were made by the programs named here."""

import io
from functools import cache
from pathlib import Path

import pytest
from PIL import Image

from deskmate.documents.sandbox import ReaderProcess
from samples import read, withheld
from test_pdf import POLICY, Sheet

FOLDER = Path(__file__).parent / "saved_files"


@cache
def blocks(name):
    return read(".pdf", (FOLDER / name).read_bytes())


def shown(name):
    return "\n".join(block.text for block in blocks(name) if not block.staff_only)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        # ReportLab, and then pypdf.
        ("corrected.pdf", "The midterm exam is on March 16 in room 4."),  # It is typed above a struck date.
        ("corrected.pdf", "The essay is due on April 9 at noon."),  # Its white box covers the old date.
        ("corrected.pdf", "The quiz is on May 7 in class."),  # The old date is crossed out by hand.
        ("corrected.pdf", "The trip is on June 8 by bus."),  # The page itself paints out the old day.
        ("corrected.pdf", "Final exam date: May 12\nRoom: South Hall\n☐ Calculators\n☒ Notes"),  # These are fields.
        ("corrected.pdf", "☐ Phones\n☒ Rulers\nAdd 50 µL of dye.\n✔ Pencils\n✘ Laptops"),
        # pdfTeX.
        ("latex.pdf", "La interrogación tiene múltiples partes y será el miércoles. Él está aquí, señor Müller;"),
        ("latex.pdf", "ÁLGEBRA, façade, être à Dvořák."),
        ("latex.pdf", "The energy is E = 1/2 mv² for a body, and each quiz counts for 3/20 of the grade"),
        ("latex.pdf", "x = (−b ± √(b² − 4ac))/(2a)"),
        ("latex.pdf", "G = (points earned)/(points possible) × 100 + (a/b)/(c + 1)"),
        ("latex.pdf", "Use 50 µL of dye and then wait"),
        ("latex.pdf", "Week: 5 | Topic: Rivers and their many deltas | Reading: Chapter 13"),
        ("latex-bitmap-fonts.pdf", "The ﬁnal is diﬃcult."),
        ("latex-bitmap-fonts.pdf", "Week: 6 | Topic: Ice | Reading: Chapter 14"),
        ("latex-bitmap-fonts.pdf", "être à Dvořák."),
        ("latex-bitmap-ot1.pdf", "The ﬁnal is diﬃcult, and the “ﬁrst” oﬃce hours are 3–5 pm—come early. Dvořák, Gauß"),
        ("latex-bitmap-ot1.pdf", "Use 50 µL at 20°C for €5."),
        ("latex-bitmap-ot1.pdf", "The quiz counts 0.5 points"),
        # Chromium.
        ("browser.pdf", "☐ Calculators\n☒ One sheet of notes"),
        ("browser.pdf", "The density is ρ = m/(V + 1) for a solid."),
        ("browser.pdf", "Week: 3 | Topic: Ice | Reading: Chapter 11"),
    ],
)
def test_a_page_reads_as_it_looks(name, text):
    assert text in shown(name)


def test_a_formula_in_bitmap_fonts_is_reported():
    unread = [(block.location, block.left_out) for block in blocks("latex-bitmap-ot1.pdf") if block.left_out]
    assert unread == [("page 2", "some symbols")]


def test_a_reviewers_comments_are_for_staff():
    comments = ["Too easy?", "The answer is 42.", "Check with the dean"]
    assert withheld(".pdf", (FOLDER / "corrected.pdf").read_bytes()) == {"comments": comments}
    assert not any(comment in shown("corrected.pdf") for comment in comments)


async def test_the_picture_of_a_page_has_its_corrections_but_no_remarks():
    async def picture(mark):
        sheet = Sheet()
        sheet.put(72, 200, "The essay is due on May 1.")
        mark(sheet)
        return await reader.picture(bytes(sheet.output()), 1)

    reader = ReaderProcess()
    plain = await picture(lambda sheet: None)
    assert await picture(lambda sheet: sheet.text_annotation(300, 200, "Too soon?")) == plain
    assert await picture(lambda sheet: sheet.ink_annotation([(300, 200), (320, 260), (340, 200)])) == plain
    quad = [170, 602, 200, 602, 170, 589, 200, 589]
    assert await picture(lambda sheet: sheet.add_text_markup_annotation("StrikeOut", "", quad)) != plain
    reader.close()


def test_handwriting_and_pictures_are_reported_but_a_logo_is_not():
    assert [(block.location, block.left_out) for block in blocks("corrected.pdf") if block.left_out] == [
        ("page 1", "a note beside the text"),
        ("page 2", "handwriting or a drawing"),
    ]
    sheet, logo = Sheet(), Image.effect_noise((20, 20), 50)
    for page in (1, 2, 3):
        sheet.prose(200, POLICY)
        sheet.image(logo, 400, 100, 90, 90)
        if page == 2:
            Image.effect_noise((60, 20), 50).save(pasted := io.BytesIO(), "PNG")
            sheet.image(pasted, 72, 300, 300, 100)
        if page == 3:
            sheet.ink_annotation([(300, 200), (320, 260), (340, 200)])
        sheet.add_page()
    reports = [(block.location, block.left_out) for block in sheet.blocks() if block.left_out]
    assert reports == [("page 2", "a picture"), ("page 3", "handwriting")]


def test_a_table_goes_on_past_a_footnote_and_without_its_empty_column():
    sheet = Sheet()
    sheet.prose(100, POLICY)
    sheet.aligned(500, [["Date", "Topic", "Due"], ["May 1", "Acids", "HW1"], ["May 8", "Bases", "HW2"]])
    sheet.put(72, 640, "* These dates may change.", size=8)
    sheet.add_page()
    sheet.aligned(120, [["May 15", "Salts"], ["May 22", "Gases"]])
    assert sheet.texts()[-1] == "Date: May 22 | Topic: Gases"
