"""Builds the files that `labelled/*.txt` describe.

Each starts with `=== secret NAME` or `=== harmless NAME`. In PDF and Office files "# " starts a heading, " | " parts
cells, and a line in {braces} is red.
"""

import re
from pathlib import Path

from docx.shared import RGBColor

from samples import deck, pdf, word, workbook


def labelled(part):
    """Each file's name, its bytes, and whether it is secret."""
    text = (Path(__file__).parent / "labelled" / f"{part}.txt").read_text("utf-8")
    found = re.findall(r"(?ms)^=== (secret|harmless) ([^\n]+)\n(.*?)(?=^=== |\Z)", text)
    return [(name, built(name, body), label == "secret") for label, name, body in found]


def built(name, text):
    lines = text.splitlines()
    match Path(name).suffix:
        case ".pdf":
            return pdf(lines)
        case ".docx":
            return word(lambda document: _write_paragraphs(document, lines))
        case ".pptx":
            return deck(lambda presentation: _write_slides(presentation, text))
        case ".xlsx":
            return workbook([[cell.strip() for cell in line.split(" |")] for line in lines])
    return text.encode()


def _write_paragraphs(document, lines):
    for line in lines:
        if line.startswith("# "):
            document.add_heading(line[2:])
        elif line.startswith("{"):
            document.add_paragraph().add_run(line.strip("{}")).font.color.rgb = RGBColor(255, 0, 0)
        else:
            document.add_paragraph(line)


def _write_slides(presentation, text):
    for part in re.split(r"(?m)^# ", text)[1:]:
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = part.strip().split("\n", 1)
