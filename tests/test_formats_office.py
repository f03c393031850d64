"""Slides and Word documents, and the refusals that they share with workbooks."""

import io
import random
import zipfile

import pytest
from pptx.util import Inches

from deskmate.errors import DeskmateError
from deskmate.plugin import office
from samples import add_table, cited, deck, read, shown, withheld, word, workbook


def add_slide(presentation, title, body=""):
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = title, body
    return slide


def add_box(shapes, text, left, top, font=None):
    box = shapes.add_textbox(Inches(left), Inches(top), Inches(3), Inches(1))
    box.text = text
    for paragraph in box.text_frame.paragraphs:
        for run in paragraph.runs:
            run.font.name = font
    return box


def test_a_slide_is_read_in_order_with_its_kinds():
    def write(presentation):
        slide = add_slide(presentation, "Loops", "They repeat\nThey end")
        table = slide.shapes.add_table(2, 2, Inches(1), Inches(6), Inches(4), Inches(1)).table
        for cell, text in zip(table.iter_cells(), ["Lab", "Due", "One", "Oct 3"], strict=True):
            cell.text = text
        group = slide.shapes.add_group_shape().shapes
        add_box(group, "Right", 5, 4.9)
        add_box(group, "Left", 1, 5)
        add_box(group, "Left", 1.02, 5.02)
        add_box(slide.shapes, "for x in y:\n    print(x)", 1, 3.5, "Courier New")

    assert [(b.location, b.heading_level, b.kind, b.text) for b in read(".pptx", deck(write))] == [
        ("slide 1", 1, "text", "Loops"),
        ("slide 1", 0, "item", "They repeat"),
        ("slide 1", 0, "item", "They end"),
        ("slide 1", 0, "code", "for x in y:\n    print(x)"),
        ("slide 1", 0, "text", "Left"),
        ("slide 1", 0, "text", "Right"),
        ("slide 1", 0, "row", "Lab: One | Due: Oct 3"),
    ]


def test_what_an_audience_does_not_see_is_left_out_or_for_staff():
    def write(presentation):
        add_slide(presentation, "Spare").element.set("show", "0")
        add_slide(presentation, "")
        slide = add_slide(presentation, "Essay", "Due ")
        paragraph = slide.placeholders[1].text_frame.paragraphs[0]
        old, new = paragraph.add_run(), paragraph.add_run()
        old.text, new.text = "May 1", "May 3"
        old.font._element.set("strike", "sngStrike")
        slide.notes_slide.notes_text_frame.text = "Be lenient"
        add_box(slide.shapes, "Parked", -5, 2)
        for furniture in list(slide.slide_layout.placeholders)[2:]:
            slide.shapes.clone_placeholder(furniture)
            slide.shapes[-1].text = "Chem 101"

    data = deck(write)
    assert cited(".pptx", data) == [("slide 3", "Essay"), ("slide 3", "Due May 3")]
    assert withheld(".pptx", data) == {
        "boxes beside slides": ["Parked"],
        "hidden slides": ["Spare"],
        "speaker notes": ["Be lenient"],
    }
    assert [block.location for block in read(".pptx", data) if not block.text] == ["slide 2"]


def test_a_solution_slide_is_for_staff():
    def write(presentation):
        for title, body in [("Exercise", "Add them"), ("Solution", "It is 4"), ("", "Or 2 + 2"), ("Summary", "Done")]:
            add_slide(presentation, title, body)

    assert shown(".pptx", deck(write)) == ["Exercise", "Add them", "Summary", "Done"]


def test_word_marks_lists_code_and_solutions():
    def write(document):
        document.add_heading("Problem 1")
        document.add_paragraph("Write a loop that prints each of the numbers.", style="List Bullet")
        document.add_paragraph().add_run("\tprint(x)").font.name = "Consolas"
        document.add_paragraph().add_run("Solution").bold = True
        document.add_paragraph().add_run("Step 1").bold = True
        document.add_paragraph("Use range.")
        document.add_heading("Problem 2")
        add_table(document, [["Part", "Points", "Solution"], ["a", "5", "x = 2"]])

    assert [(b.kind, b.text) for b in read(".docx", word(write)) if b.text and not b.staff_only] == [
        ("text", "Problem 1"),
        ("item", "Write a loop that prints each of the numbers."),
        ("code", "\tprint(x)"),
        ("text", "Problem 2"),
        ("row", "Part: a | Points: 5"),
    ]


def test_word_takes_a_bold_lead_in_for_a_heading_and_a_sentence_for_none():
    policy = "Work that is handed in after the deadline loses a tenth of its marks for each day."

    def write(document):
        for label, rest in (("Room:", " Hall 2"), ("Late work:", f" {policy}")):
            paragraph = document.add_paragraph()
            paragraph.add_run(label).bold = True
            paragraph.add_run(rest)
        document.add_heading("Five or more absences will result in a failing grade.", 1)

    assert [(b.text, bool(b.heading_level)) for b in read(".docx", word(write)) if b.text] == [
        ("Room: Hall 2", False),
        ("Late work:", True),
        (policy, False),
        ("Five or more absences will result in a failing grade.", False),
    ]


def test_a_power_does_not_run_into_its_base():
    def write(document):
        document.add_paragraph("Up to 10").add_run("2").font.superscript = True

    assert shown(".docx", word(write)) == ["Up to 10^2"]


def test_a_syllabus_in_courier_is_not_code():
    def write(document):
        document.add_paragraph().add_run("Late work loses points.").font.name = "Courier New"

    assert [block.kind for block in read(".docx", word(write)) if block.text] == ["text"]


FILES = {
    ".docx": lambda: word(lambda document: document.add_paragraph("Text")),
    ".pptx": lambda: deck(lambda presentation: add_slide(presentation, "Text")),
    ".xlsx": lambda: workbook([["Text"]]),
}


@pytest.mark.parametrize("suffix", FILES)
def test_an_office_file_is_refused_with_its_cause(suffix, monkeypatch):
    compound = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(500)
    good = FILES[suffix]()
    for data, cause in [
        (compound + "EncryptedPackage".encode("utf-16-le"), "password"),
        (compound, "Office 2003"),
        (good[: len(good) // 2], "damaged"),
        (FILES[".docx" if suffix != ".docx" else ".xlsx"](), f"not a {suffix} file"),
    ]:
        with pytest.raises(DeskmateError, match=cause):
            read(suffix, data)
    monkeypatch.setattr(office, "MAX_EXPANDED_BYTES", 1000)
    with pytest.raises(DeskmateError, match="expands"):
        read(suffix, good)


@pytest.mark.parametrize("suffix", FILES)
def test_a_file_with_a_broken_part_is_read_rightly_or_refused(suffix):
    chance = random.Random(suffix)
    source = zipfile.ZipFile(io.BytesIO(FILES[suffix]()))
    for broken in chance.sample(source.namelist(), 8):
        with zipfile.ZipFile(saved := io.BytesIO(), "w") as target:
            for name in source.namelist():
                target.writestr(name, source.read(name)[: 60 if name == broken else None])
        try:
            assert shown(suffix, saved.getvalue()) == ["Text"]
        except DeskmateError as error:
            assert "damaged" in str(error)
