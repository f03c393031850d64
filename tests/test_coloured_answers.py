"""A sheet whose answers are marked only by colour is held, in every format that has colour."""

import json

from docx.enum.text import WD_COLOR_INDEX
from docx.shared import RGBColor
from fpdf import FPDF
from openpyxl.styles import Font
from pptx.dml.color import RGBColor as SlideColour

from conftest import add
from deskmate.documents.holding.holds import Hold
from samples import deck, word, workbook

LINES = ["Worksheet 3", "1. Which mineral fizzes in acid?", "Calcite", "2. Which mineral is the hardest?", "Diamond"]


def sheets(marked):
    """The sheet in each format and way of marking, with the `marked` lines in colour."""

    def joined(plain, coloured):
        return "".join((coloured if line in marked else plain).replace("@", line) for line in LINES)

    def in_word(mark):
        def write(document):
            for line in LINES:
                font = document.add_paragraph().add_run(line).font
                if line in marked:
                    mark(font)

        return word(write)

    def on_slide(presentation):
        frame = presentation.slides.add_slide(presentation.slide_layouts[1]).placeholders[1].text_frame
        for line in LINES:
            (run := frame.add_paragraph().add_run()).text = line
            run.font.color.rgb = SlideColour(200 * (line in marked), 0, 0)

    def in_cells(sheet):
        for [cell] in sheet.rows:
            cell.font = Font(color="FF0000" if cell.value in marked else "000000")

    def in_pdf(is_shaded):
        (document := FPDF()).add_page()
        document.set_font("Helvetica", size=11)
        document.set_fill_color(255, 255, 0)
        for line in LINES:
            document.set_text_color(220 * (line in marked and not is_shaded), 0, 0)
            document.cell(0, 8, line, fill=is_shaded and line in marked, new_x="LMARGIN", new_y="NEXT")
        return bytes(document.output())

    def typed_on():
        (document := FPDF()).add_page()
        document.set_font("Helvetica", size=11)
        for number, line in enumerate(LINES):
            if line in marked and line in LINES[2::2]:
                document.free_text_annotation(line, 40, 46 + 10 * number, 60, 5)
            else:
                document.text(40, 50 + 10 * number, line)
        return bytes(document.output())

    markdown = joined("@\n\n", '<span style="color: red">@</span>\n\n')
    cell = {"cell_type": "markdown", "metadata": {}, "source": markdown}
    return {
        "red.docx": in_word(lambda font: setattr(font.color, "rgb", RGBColor(255, 0, 0))),
        "yellow.docx": in_word(lambda font: setattr(font, "highlight_color", WD_COLOR_INDEX.YELLOW)),
        "red.pptx": deck(on_slide),
        "red.xlsx": workbook([[line] for line in LINES], in_cells),
        "red.pdf": in_pdf(is_shaded=False),
        "yellow.pdf": in_pdf(is_shaded=True),
        "typed-on.pdf": typed_on(),
        "ticked.txt": "\n\n".join(f"{'☐☒'[line in marked]} {line}" if line in LINES[2::2] else line for line in LINES),
        "blue.html": "<style>.c3{color:#00f}</style>" + joined("<p>@</p>", '<p><span class="c3">@</span></p>'),
        "red.md": markdown,
        "red.qmd": joined("@\n\n", '[@]{style="color: red"}\n\n'),
        "red.ipynb": json.dumps({"nbformat": 4, "metadata": {}, "cells": [cell]}),
        "red.tex": "\\begin{document}\n" + joined("@\n\n", "\\textcolor{red}{@}\n\n") + "\\end{document}",
    }


async def test_coloured_answers_are_held_and_a_coloured_title_or_question_is_not(app):
    for marked, hold in ((LINES[2::2], Hold.COLOURED_ANSWERS), ([LINES[0], *LINES[1::2]], None)):
        holds = {name: (await add(app, str(hold), name, data)).hold for name, data in sheets(marked).items()}
        assert holds == dict.fromkeys(holds, hold)
