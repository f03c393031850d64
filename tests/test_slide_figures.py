"""Equations, symbols, charts and pictures on slides. python-pptx made deck.pptx, and LibreOffice saved it as .odp."""

import io
import shutil
from pathlib import Path

import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from deskmate.errors import DeskmateError
from deskmate.plugin import run_libreoffice
from samples import deck, read
from test_ocr import notice

SAVED = Path(__file__).parent / "saved_files"


def slides(suffix):
    blocks = read(suffix, (SAVED / f"deck{suffix}").read_bytes())
    return [(block.staff_only, block.text or block.left_out) for block in blocks if not block.heading_level]


AFTER_THE_EQUATION = [
    ("", "Add 50 μL at 5 kΩ"),
    ("", "☐ Calculators"),
    ("", "☑ Notes"),
    ("", "Labs | Undergraduates: 40% | Graduates: 25%"),
    ("", "Exam | Undergraduates: 60% | Graduates: 75%"),
    ("", "The exam is on October 11."),  # An answer below it is cropped away.
    ("speaker notes", "Mention the pop quiz."),
    ("", "a picture"),
]


@pytest.mark.slow
def test_a_deck_reads_as_it_looks():
    assert slides(".pptx") == [("", "Kinetic energy is 1/2 mv^2 in joules."), *AFTER_THE_EQUATION]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_an_opendocument_deck_is_read_through_libreoffice():
    # This chart had its percentages only in its workbook, which LibreOffice does not keep.
    chart = [("", "Labs | Undergraduates: 0.4 | Graduates: 0.25"), ("", "Exam | Undergraduates: 0.6 | Graduates: 0.75")]
    doubt = ("", "whether a chart's numbers are percentages")
    assert slides(".odp")[1:] == [*AFTER_THE_EQUATION[:3], doubt, *chart, *AFTER_THE_EQUATION[5:]]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_chart_has_the_percentages_of_its_axis_or_labels():
    def write(presentation):
        for kind, weights in [("CLUSTERED", (0.125, 0.875)), ("STACKED_100", (3, 7)), ("STACKED", (0.4, 0.6))]:
            data = CategoryChartData()
            data.categories = ["Labs", "Exam"]
            data.add_series("Weight", weights)
            shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
            chart = shapes.add_chart(XL_CHART_TYPE[f"COLUMN_{kind}"], 0, 0, Inches(5), Inches(4), data).chart
            numbers = chart.value_axis.tick_labels
            if kind == "STACKED":
                chart.plots[0].has_data_labels = True
                numbers = chart.plots[0].data_labels
                numbers.show_value = True
            numbers.number_format, numbers.number_format_is_linked = "0%", False

    for suffix, data in [(".pptx", pptx := deck(write)), (".ppt", run_libreoffice(pptx, ".pptx", ".ppt"))]:
        values = [block.text.split()[-1] for block in read(suffix, data) if block.kind == "row"]
        assert values == ["12.5%", "87.5%", "3", "7", "40%", "60%"]


@pytest.mark.parametrize("suffix", [".odp", ".ppt"])
def test_without_libreoffice_the_error_names_the_fix(suffix, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(DeskmateError, match=r"needs LibreOffice; install that, or save the file as \.pptx"):
        read(suffix, b"any deck")


def test_a_picture_with_a_box_over_it_is_reported_and_not_read():
    def write(presentation):
        notice("The answer is 42.").save(picture := io.BytesIO(), "PNG")
        shapes = presentation.slides.add_slide(presentation.slide_layouts[6]).shapes
        shapes.add_picture(picture, Inches(1), Inches(2), Inches(8))
        shapes.add_shape(1, Inches(2), Inches(2), Inches(3), Inches(1))
        Image.new("L", (9, 9)).save(icon := io.BytesIO(), "PNG")
        shapes.add_picture(icon, 0, 0, Inches(0.5))

    assert [(block.text, block.left_out) for block in read(".pptx", deck(write))] == [("", "a picture")]
