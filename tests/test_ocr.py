import io
import itertools

import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont

from deskmate.documents.readers import images
from deskmate.documents.readers.images import read_image
from deskmate.documents.readers.ocr import reader as ocr
from deskmate.documents.readers.ocr import words as ocr_words
from deskmate.documents.readers.pdf.page import Page
from deskmate.documents.readers.pdf.reader import read_pdf
from deskmate.documents.split import split
from deskmate.errors import DeskmateError
from test_pdf import Sheet

pytestmark = pytest.mark.slow
NOTICE = "The exam is on October 11, 2027 at 9:30."
SIZE = 300, 320


@pytest.fixture(autouse=True)
def small_pictures(monkeypatch):
    """The pages here are small, and would only be slower to read if enlarged."""
    monkeypatch.setattr(ocr, "PIXELS", 400_000)


def notice(text=NOTICE, mode="RGB", paper="white", ink="black"):
    image = Image.new(mode, (720, 120), paper)
    ImageDraw.Draw(image).text((20, 40), text, fill=ink, font=ImageFont.load_default(30))
    return image


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def photo(sheet):
    return pypdfium2.PdfDocument(bytes(sheet.output()))[0].render(2.5).to_pil()


def read(blocks):
    return [(block.location, block.text) for block in blocks]


def scanned(*pictures):
    sheet = Sheet(SIZE)
    for place, picture in enumerate(pictures):
        if place:
            sheet.add_page()
        sheet.image(picture, 0, 30, 300, 150, keep_aspect_ratio=False)
    return sheet


def page_of(*lines, font="Helvetica"):
    sheet = Sheet((300, 150))
    for place, line in enumerate(lines):
        sheet.put(20, 60 + 16 * place, line, font=font, size=12)
    return photo(sheet)


def greek():
    return page_of("H exetash einai thn Paraskeuh", "sto megalo amfiqeatro", font="Symbol")


def test_an_image_is_read_with_its_spaces_and_digits_and_nothing_is_logged(capfd):
    [passage] = split(read_image(saved(notice())))
    assert (passage.location, passage.text) == ("image", NOTICE)
    assert capfd.readouterr() == ("", "")


def test_a_photo_is_turned_as_its_camera_says():
    exif = Image.Exif()
    exif[0x0112] = 2  # Mirrored, which only this tag can undo.
    data = saved(notice().transpose(Image.Transpose.FLIP_LEFT_RIGHT), "JPEG", exif=exif)
    assert read(read_image(data)) == [("image", NOTICE)]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_scan_is_turned_upright(degrees):
    assert read(read_image(saved(notice().rotate(degrees, expand=True)))) == [("image", NOTICE)]


@pytest.mark.parametrize("ink", ["black", "white"])
def test_writing_on_a_transparent_ground_is_read(ink):
    assert read(read_image(saved(notice(mode="RGBA", paper=(0, 0, 0, 0), ink=ink)))) == [("image", NOTICE)]


def test_sixteen_bits_of_grey_are_not_clipped():
    deep = notice(mode="L", paper=250, ink=40).convert("I").point(lambda shade: shade * 256).convert("I;16")
    assert read(read_image(saved(deep))) == [("image", NOTICE)]


def test_a_tiff_is_read_page_by_page():
    data = saved(notice(), "TIFF", save_all=True, append_images=[notice(""), notice("Bring a pencil.")])
    assert read(read_image(data)) == [("page 1", NOTICE), ("page 2", ""), ("page 3", "Bring a pencil.")]


@pytest.mark.parametrize("draw", [Sheet.ruled, Sheet.aligned])
def test_a_crooked_scan_of_a_schedule_keeps_each_date_in_its_row(draw):
    rows = [["Date", "Topic", "Due"], ["10/11", "Acids (part 1)", "Quiz 1"], ["10/18", "Bases", "Essay"]]
    draw(sheet := Sheet((420, 170)), 40, rows, (20, 110, 300, 400))
    crooked = photo(sheet).rotate(2, Image.Resampling.BICUBIC, fillcolor="white")
    assert [block.text for block in read_image(saved(crooked))] == [
        "Date: 10/11 | Topic: Acids (part 1) | Due: Quiz 1",
        "Date: 10/18 | Topic: Bases | Due: Essay",
    ]


def test_a_struck_out_date_in_a_scan_is_dropped():
    sheet = Sheet((300, 100))
    start = sheet.put(20, 50, "The essay is due on ")
    end = sheet.put(start, 50, "April 28")
    sheet.put(end, 50, " May 3.")
    sheet.line(start, 46.7, end, 46.7)
    assert read(read_image(saved(photo(sheet)))) == [("image", "The essay is due on May 3.")]


def test_a_scanned_page_under_a_typed_header_is_read():
    sheet = scanned(page_of("The essay must be handed in by", "noon on May 3."))
    sheet.put(20, 15, "Copied by the library.", size=8)
    [passage] = split(sheet.blocks())
    assert passage.location == "page 1"
    assert passage.text == "Copied by the library.\nThe essay must be handed in by noon on May 3."


def test_a_text_layer_of_nonsense_gives_way_to_ocr():
    sheet = scanned(page_of(NOTICE))
    sheet.text_mode = "INVISIBLE"
    sheet.set_xy(10, 60)
    sheet.multi_cell(280, text="Ýêçàìåí ñîñòîèòñÿ îäèííàäöàòîãî îêòÿáðÿ " * 3)
    assert read(sheet.blocks()) == [("page 1", NOTICE)]


def test_blank_pages_are_reported_without_running_ocr(monkeypatch):
    monkeypatch.delattr(ocr_words, "read_words")
    sheet = scanned(Image.new("L", (300, 150), 240))
    sheet.add_page()
    assert read(sheet.blocks()) == [("page 1", ""), ("page 2", "")]


def test_a_scan_in_a_script_that_ocr_cannot_read_is_refused():
    with pytest.raises(DeskmateError, match="script that OCR cannot read"):
        read_image(saved(greek()))
    sheet = scanned(greek())
    sheet.put(20, 15, "Copied by the library.", size=8)
    with pytest.raises(DeskmateError, match="script that OCR cannot read"):
        sheet.blocks()


def test_such_a_page_among_typed_ones_is_reported_as_empty():
    sheet = scanned(greek())
    sheet.put(20, 15, "Copied by the library.", size=8)
    sheet.add_page()
    sheet.put(20, 100, NOTICE)
    assert read(blocks := sheet.blocks()) == [("page 1", ""), ("page 2", NOTICE)]
    assert blocks[0].left_out == "handwriting or a picture"


def test_writing_that_cannot_be_read_under_a_typed_title_is_reported():
    sheet = scanned(greek())
    sheet.put(20, 220, "Notes on lecture four")
    sheet.add_page()
    sheet.put(20, 100, NOTICE)
    assert [b.text or b.left_out for b in sheet.blocks()] == [
        "Notes on lecture four",
        "handwriting or a picture",
        NOTICE,
    ]


def test_a_scan_is_still_read_when_something_is_typed_on_it():
    sheet = scanned(page_of(NOTICE))
    sheet.free_text_annotation("It has moved to October 18.", 20, 140, 200, 14)
    assert sorted(sheet.texts()) == ["It has moved to October 18.", NOTICE]


def test_too_many_scanned_pages_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.delattr(ocr_words, "read_words")
    data = bytes(scanned(*[notice()] * (ocr.MAX_SCANNED_PAGES + 1)).output())
    with pytest.raises(DeskmateError, match=r"51 scanned pages .* at most 50 pages"):
        read_pdf(data)


@pytest.mark.parametrize("typed_pages", [0, 40])
def test_a_slow_machine_stops_before_the_deadline(typed_pages, monkeypatch):
    seconds, clock = [0], itertools.count(20, 20)

    def slowly(image):
        seconds[0] = next(clock)
        return Page(1, 1, [])

    monkeypatch.setattr(ocr_words, "read_words", slowly)
    monkeypatch.setattr(ocr, "monotonic", lambda: seconds[0])
    if typed_pages:
        pages = ocr.read_scans([notice] * 30, typed_pages=typed_pages, started=0)
        assert (pages.count(None), seconds[0]) == (19, ocr.MAX_SECONDS)
    else:
        with pytest.raises(DeskmateError, match="at most 8 pages"):
            ocr.read_scans([notice] * 30, typed_pages=0, started=0)
        assert seconds[0] == 60


def test_a_huge_page_is_drawn_small():
    sheet = Sheet((14_000, 7_000))
    sheet.image(page_of(NOTICE), 0, 0, 14_000, 7_000)
    assert read(sheet.blocks()) == [("page 1", NOTICE)]


@pytest.mark.parametrize("side", [9_000, 20_000])
def test_an_image_with_too_many_pixels_is_refused(side):
    with pytest.raises(DeskmateError, match=f"{images.MAX_PIXELS // 10**6} million pixels"):
        read_image(saved(Image.new("1", (side, side // 2 + 4_500))))


@pytest.mark.parametrize("data", [b"", b"no image", saved(notice())[:400]], ids=["empty", "text", "cut short"])
def test_a_damaged_image_is_refused(data):
    with pytest.raises(DeskmateError, match="damaged"):
        read_image(data)
