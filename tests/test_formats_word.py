"""Word processors' files. LibreOffice saved those in word_processor_files/ from one handbook and one worksheet."""

import io
import shutil
from pathlib import Path

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches
from PIL import Image, ImageDraw, ImageFont

from conftest import add
from deskmate.documents.holding.holds import Hold
from deskmate.errors import DeskmateError
from deskmate.plugin import run_pandoc
from samples import read, shown, word

FOLDER = Path(__file__).parent / "word_processor_files"
needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".docx", ".odt", ".rtf", pytest.param(".doc", marks=needs_libreoffice)])
def test_a_handbook_reads_as_it_prints(suffix):
    """Its first sentence also has a reviewer's comment and struck-out, deleted and hidden words."""
    blocks = read(suffix, (FOLDER / f"handbook{suffix}").read_bytes())
    assert [block.text.replace(" + ", "+") for block in blocks if block.text.strip() and not block.staff_only] == [
        "Chemistry handbook",
        "The report is due on October 7 (Evening students have until October 14.) at the café.",
        "Use a 10 kΩ resistor.",
        "☐ Phones",
        *("Week 3: Acids", "Week 4: Bases", "Tasks follow.", "1. Weigh it", "2. Heat it", "a) Gently", "b) Fully"),
        "The density is (m+1)/(r^3) here.",
        "Part: a | Points: 5",
        *("Lab practical: October 21", "Poster day: November 18"),
        *("Page header and footer", "Lab manager: vesk@example.edu"),
    ]
    assert not any(block.left_out for block in blocks)


def test_odt_numbers_its_headings_and_reports_a_linked_picture():
    """The labels are those that LibreOffice prints for this file."""
    blocks = read(".odt", (FOLDER / "outline.odt").read_bytes())
    assert [block.text or block.left_out for block in blocks] == [
        *("Week 3: Acids", "3.a Reading", "Lab I. Titrate", "3.b Quiz", "See the map.", "a picture"),
        *("Break", "Week 4: Bases", "4.a Reading", "Lab II. Dilute"),
    ]


def test_rtf_in_the_notation_of_word_keeps_its_equations_and_reports_a_metafile():
    text = r"""{\rtf1\ansi Use {\mmath{\*\moMath{\rtlch\i {\mrad{\mradPr{\mdegHide on}{\mctrlPr\f34 }}{\mdeg}
{\me{\i {\mr\mscr0\msty2 2\u960\'3f}}}}}}{\mmathPict{\pict\wmetafile8 0100}}} here.\par
See {\pict\picw9\wmetafile8 0100}\par}"""
    blocks = [block.text or block.left_out for block in read(".rtf", text)]
    assert blocks == ["Use √(2π) here.", "See […]", "an equation or object"]


async def test_coloured_answers_are_held_in_every_format(app):
    for suffix in (".odt", ".rtf", ".epub", *[".doc"] * bool(shutil.which("soffice"))):
        added = await add(app, suffix[1:], f"sheet{suffix}", (FOLDER / f"sheet{suffix}").read_bytes())
        assert (suffix, added.hold) == (suffix, Hold.COLOURED_ANSWERS)


def test_without_libreoffice_a_doc_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(DeskmateError, match=r"needs LibreOffice; install that, or save the file as \.docx"):
        read(".doc", (FOLDER / "handbook.doc").read_bytes())


@pytest.mark.parametrize("suffix", [".odt", ".rtf", ".doc", ".epub"])
def test_a_damaged_file_is_refused(suffix):
    with pytest.raises(DeskmateError, match="damaged"):
        read(suffix, b"Not what its name says")


def test_rtf_in_the_notation_of_word_keeps_its_symbols_and_hides_its_comments():
    text = r"""{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f3\fbidi \froman\fcharset2{\*\panose 0505}Symbol;}}
Add 50 {\f3 m}L, then 20 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f3}}L.{\v Hidden}
{\*\atnid X}{\*\annotation Too much?}\par}"""
    assert shown(".rtf", text) == shown(".doc", text) == ["Add 50 μL, then 20 μL."]


@pytest.mark.parametrize("suffix", [".docx", ".odt", ".epub"])
def test_lists_and_equations_that_pandoc_wrote_are_read(suffix):
    text = b"# Tasks\n\n7. Solve $x=\\frac{-b}{2a}$ now\n8. Rest\n\nThen\n\n1. Go\n\n$$\\sqrt{y}$$\n"
    lines = shown(suffix, run_pandoc(text, "markdown", suffix[1:], "--math-method=mathml").stdout)
    assert [line.replace(" ", "") for line in lines[-5:]] == ["7.Solvex=(-b)/(2a)now", "8.Rest", "Then", "1.Go", "√(y)"]


def test_word_shows_only_the_headers_that_print_and_the_state_of_a_form():
    def write(document):
        for state, label in (("<w:checked/>", "Notes"), ("", "Phones")):
            box = f"<w:ffData><w:checkBox><w:default w:val='0'/>{state}</w:checkBox></w:ffData>"
            paragraph = document.add_paragraph()
            paragraph._p.append(
                parse_xml(f"<w:r {nsdecls('w')}><w:fldChar w:fldCharType='begin'>{box}</w:fldChar></w:r>")
            )
            document.add_comment(paragraph.add_run(f" {label}"), "Should we allow these?")
        document.sections[0].header.paragraphs[0].text = "Spring term"
        document.sections[0].first_page_header.paragraphs[0].text = "Last autumn"

    assert shown(".docx", word(write)) == ["☒ Notes", "☐ Phones", "Page header and footer", "Spring term"]


@pytest.mark.slow
def test_what_was_cropped_from_a_picture_is_not_read_and_a_photo_is_reported():
    def write(document):
        for words in ("The quiz is on May 5\n\n\nThe answer is 42", ""):
            ImageDraw.Draw(image := Image.new("RGB", (600, 200), "white")).text(
                (20, 20), words, "black", ImageFont.load_default(36)
            )
            image.save(file := io.BytesIO(), "PNG")
            picture = next(document.add_picture(file, Inches(5))._inline.iter("{*}blip"))
            picture.addnext(parse_xml(f"<a:srcRect {nsdecls('a')} b='50000'/>"))

    blocks = [block.text or block.left_out for block in read(".docx", word(write))]
    assert list(filter(None, blocks)) == ["The quiz is on May 5", "a picture"]


def test_a_transcript_that_was_pasted_into_word_or_markdown_is_joined():
    lines = ["0:00", "the quiz is on Monday", "0:04", "sorry I mean", "0:07", "on Tuesday next week as planned"]
    pasted = word(lambda document: [document.add_paragraph(line) for line in lines])
    assert shown(".docx", pasted) == shown(".md", "\n\n".join(lines)) == [" ".join(lines[1::2])]
