import io
import textwrap

import pypdfium2
import pytest
from fpdf import FPDF
from PIL import Image

from deskmate.documents.readers.pdf import reader
from deskmate.documents.split import split
from deskmate.errors import DeskmateError
from samples import pdf

POLICY = (
    "Work that is handed in after the deadline loses ten percent of its points for each day, and work that is more "
    "than three days late is not marked unless the dean has written to us about it beforehand."
)
LABS = (
    "Goggles must be worn in the laboratory at all times, and anyone who comes without them is sent home to fetch a "
    "pair before the experiment can start, however far away that home may happen to be."
)


class Sheet(FPDF):
    def __init__(self, size=(612, 792)):
        super().__init__(unit="pt", format=size)
        self.set_auto_page_break(False)
        self.add_page()
        self.set_font("Helvetica", size=11)

    def put(self, x, y, text, style="", size=11, font="Helvetica"):
        """Returns where the text ends."""
        self.set_font(font, style, size)
        self.text(x, y, text)
        return x + self.get_string_width(text)

    def prose(self, y, text, x=72, width=90):
        for place, line in enumerate(textwrap.wrap(text, width)):
            self.put(x, y + 14 * place, line)

    def aligned(self, y, rows, xs=(72, 200, 400), step=14):
        for place, row in enumerate(rows):
            for x, text in zip(xs, row, strict=False):
                self.put(x, y + step * place, text)

    def ruled(self, y, rows, xs=(72, 160, 360, 540), height=34):
        """None merges a cell with the one above."""
        for place, row in enumerate(rows):
            for column, text in enumerate(row):
                if text is not None:
                    below = [other[column] for other in rows[place + 1 :]] + [""]
                    tall = height * (1 + next(i for i, cell in enumerate(below) if cell is not None))
                    self.rect(xs[column], y + height * place, xs[column + 1] - xs[column], tall)
                    for number, line in enumerate(text.split("\n")):
                        self.put(xs[column] + 4, y + height * place + tall / 2 - 3 + 13 * number, line)

    def blocks(self):
        return list(reader.read_pdf(bytes(self.output())))

    def texts(self):
        return [block.text for block in self.blocks()]

    def headings(self):
        """The heading path above each block of text, by its first word."""
        blocks = self.blocks()
        found = {}
        for place, block in enumerate(blocks):
            if not block.heading_level:
                found[block.text.split()[0]] = split([*(b for b in blocks[:place] if b.heading_level), block])[
                    -1
                ].heading
        return found


def test_a_ruled_schedule_keeps_wrapped_cells_and_repeats_merged_ones():
    sheet = Sheet()
    sheet.ruled(
        100,
        [
            ["Week", "Topic", "Due"],
            ["1", "Acids, bases and\nthe pH scale", "Quiz"],
            [None, "Salts", ""],
            ["2", "", "Lab"],
        ],
    )
    assert [(block.kind, block.location, block.text) for block in sheet.blocks()] == [
        ("row", "page 1", "Week: 1 | Topic: Acids, bases and the pH scale | Due: Quiz"),
        ("row", "page 1", "Week: 1 | Topic: Salts"),
        ("row", "page 1", "Week: 2 | Due: Lab"),
    ]


@pytest.mark.parametrize("repeated", [[], [["Date", "Topic", "Due"]]])
def test_heads_carry_on_to_the_next_page_but_not_past_other_text(repeated):
    sheet = Sheet()
    sheet.ruled(640, [["Date", "Topic", "Due"], ["May 1", "Acids", "HW1"]])
    sheet.add_page()
    sheet.ruled(72, [*repeated, ["May 8", "Bases", "HW2"]])
    sheet.put(72, 300, "These are the rooms.")
    sheet.ruled(320, [["Lab 1", "North 12", "Ann"], ["Lab 2", "South 3", "Bo"]])
    assert sheet.texts()[1:4] == [
        "Date: May 8 | Topic: Bases | Due: HW2",
        "These are the rooms.",
        "Lab 1 | North 12 | Ann",
    ]


@pytest.mark.parametrize("draw", [Sheet.ruled, Sheet.aligned])
@pytest.mark.parametrize(
    "rows",
    [
        [["Homework", "40%"], ["Exams", "60%"]],
        [["Instructor:", "Ann Lee"], ["Room:", "12"]],
        [["Instructor", "Ann Lee"], ["Office", "204"], ["Phone", "555 0100"]],
    ],
)
def test_a_first_row_of_data_is_not_taken_for_heads(draw, rows):
    draw(sheet := Sheet(), 200, rows)
    assert sheet.texts() == [" | ".join(row) for row in rows]


def test_an_unruled_schedule_keeps_wrapped_cells_with_their_date():
    sheet = Sheet()
    rows = [["Date", "Topic", "Due"], ["May 1", "Acids, bases and", "HW1"], ["", "the pH scale"], ["May 8", "Salts"]]
    sheet.aligned(200, rows)
    assert sheet.texts() == [
        "Date: May 1 | Topic: Acids, bases and the pH scale | Due: HW1",
        "Date: May 8 | Topic: Salts",
    ]


def test_dates_that_may_be_centred_beside_their_rows_are_left_as_printed():
    sheet = Sheet()
    sheet.aligned(200, [["May 1", "Acids"], ["", "Quiz"], ["May 8", "Bases"], ["", "Essay"], ["May 15", "Salts"]])
    assert sheet.texts() == ["May 1 Acids", "Quiz", "May 8 Bases", "Essay", "May 15 Salts"]


def test_a_schedule_stored_column_by_column_is_still_read_by_rows():
    sheet = Sheet()
    sheet.aligned(200, [["May 1"], ["May 8"], ["May 15"]])
    sheet.aligned(200, [["", "Acids"], ["", "Bases"], ["", "Salts"]])
    assert sheet.texts() == ["May 1 | Acids", "May 8 | Bases", "May 15 | Salts"]


def test_a_table_with_only_its_columns_ruled_is_read_by_lines():
    sheet = Sheet()
    rows = [[f"May {day}", f"Topic {day}"] for day in (1, 8, 15, 22)]
    sheet.rect(66, 186, 120, 64)
    sheet.rect(186, 186, 200, 64)
    sheet.aligned(200, rows)
    assert sheet.texts() == [" | ".join(row) for row in rows]


def test_heads_with_no_rules_between_them_are_still_heads():
    sheet = Sheet()
    sheet.rect(72, 180, 468, 20)
    sheet.aligned(194, [["Date", "Topic", "Due"]], xs=(76, 164, 364))
    sheet.ruled(200, [["May 1", "Acids", "HW1"]])
    assert sheet.texts() == ["Date: May 1 | Topic: Acids | Due: HW1"]


def test_a_wordy_table_is_not_taken_for_two_columns():
    sheet = Sheet()
    for week in range(3):
        sheet.aligned(
            200 + 28 * week,
            [
                [f"May {week + 1} is the first day on which we", f"Essay {week + 1} must be handed in at the"],
                ["meet in the large lecture hall.", "start of class, on paper."],
            ],
            xs=(72, 320),
        )
    assert [(text[:5], text.split(" | ")[1][:7]) for text in sheet.texts()] == [
        (f"May {week}", f"Essay {week}") for week in (1, 2, 3)
    ]


def test_a_table_whose_heads_are_its_first_column_is_turned():
    sheet = Sheet()
    sheet.aligned(200, [["Score", "90", "80", "70"], ["Grade", "A", "B", "C"]], xs=(72, 150, 200, 250))
    assert sheet.texts() == ["Score: 90 | Grade: A", "Score: 80 | Grade: B", "Score: 70 | Grade: C"]


def test_prose_in_boxes_stays_prose():
    sheet = Sheet()
    for x, text in ((72, POLICY), (306, LABS)):
        sheet.rect(x - 6, 180, 234, 120)
        sheet.prose(200, text, x, 42)
    sheet.rect(66, 380, 480, 70)
    sheet.prose(400, POLICY)
    assert [(block.kind, block.text) for block in sheet.blocks()] == [
        ("text", POLICY),
        ("text", LABS),
        ("text", POLICY),
    ]


def test_two_columns_stored_line_by_line_are_read_one_after_the_other():
    sheet = Sheet()
    sheet.put(180, 150, "Rules of the chemistry course", size=18)
    sheet.aligned(200, zip(textwrap.wrap(POLICY, 44), textwrap.wrap(LABS, 44), strict=True), xs=(72, 320))
    assert sheet.texts() == ["Rules of the chemistry course", POLICY, LABS]


@pytest.mark.parametrize("mark", ["line", "annotation", "black box", "white box", "black annotation"])
def test_text_that_is_struck_out_or_covered_is_dropped(mark):
    sheet = Sheet()
    start = sheet.put(72, 200, "The essay is due on ")
    end = sheet.put(start, 200, "May 1")
    sheet.put(end, 200, " May 3.")
    if mark == "line":
        sheet.line(start, 196.5, end, 196.5)
    elif mark.endswith("annotation"):
        quad = [start, 602, end, 602, start, 589, end, 589]
        kind = "StrikeOut" if mark == "annotation" else "Highlight"
        sheet.add_text_markup_annotation(kind, "", quad, color=(0, 0, 0))
    else:
        sheet.set_fill_color(0 if mark == "black box" else 255)
        sheet.rect(start, 190, end - start, 13, "F")
    assert sheet.texts() == ["The essay is due on May 3."]


def test_underlines_highlights_and_white_on_black_are_kept():
    sheet = Sheet()
    sheet.set_fill_color(255, 255, 0)
    sheet.rect(70, 188, 200, 16, "F")
    sheet.put(sheet.put(72, 200, "It is due on "), 200, "May 11.", "U")
    sheet.put(72, 250, "Bring a pen.")
    sheet.line(40, 247, 570, 247)
    sheet.set_fill_color(0)
    sheet.rect(70, 288, 200, 16, "F")
    sheet.set_text_color(255)
    sheet.put(72, 300, "I will fill it in.")
    assert sheet.texts() == ["It is due on May 11.", "Bring a pen.", "I will fill it in."]


def test_text_that_cannot_be_seen_is_dropped():
    sheet = Sheet()
    sheet.put(72, 200, "Find the mass.")
    sheet.put(700, 220, "Beside the page")
    sheet.put(72, 900, "Below the page")
    with sheet.rect_clip(0, 0, 10, 10):
        sheet.put(72, 240, "Cropped away")
    with sheet.local_context(text_mode="INVISIBLE"):
        sheet.put(72, 260, "Never drawn")
    sheet.set_text_color(255)
    sheet.put(72, 280, "The answer is 42.")
    assert sheet.texts() == ["Find the mass."]


def test_the_invisible_text_layer_over_a_scan_is_kept():
    sheet = Sheet()
    sheet.image(Image.new("L", (60, 80), 235), 0, 0, 612, 792)
    sheet.text_mode = "INVISIBLE"
    sheet.set_xy(72, 300)
    sheet.cell(text="The exam is on May 3.")
    assert sheet.texts()[0] == "The exam is on May 3."


def test_headings_are_ranked_and_a_run_in_heading_ends_the_section_before():
    sheet = Sheet()
    sheet.put(72, 120, "Policies", "B", 16)
    sheet.put(72, 150, "Safety", "B")
    sheet.prose(166, LABS)
    sheet.put(
        sheet.put(72, 230, "Late work: ", "B"), 230, "Essays lose a tenth of their points for each day they are late."
    )
    sheet.put(72, 280, "Resources", "B", 16)
    sheet.put(sheet.put(72, 310, "Tutoring:", "U"), 310, " Tutors are in the library on most days of the week.")
    assert sheet.headings() == {
        "Goggles": "Policies › Safety",
        "Late": "Policies › Late work",
        "Tutoring:": "Resources › Tutoring",
    }


def test_emphasis_and_short_facts_are_no_headings():
    sheet = Sheet()
    sheet.prose(120, POLICY)
    sheet.put(72, 200, "Do not bring food into the laboratory.", "B")
    sheet.put(72, 230, "Essay due May 3", "B")
    sheet.put(sheet.put(72, 260, "Office: ", "B"), 260, "Room 12")
    assert [block.text for block in sheet.blocks() if not block.heading_level][1:] == [
        "Do not bring food into the laboratory.",
        "Essay due May 3",
        "Office: Room 12",
    ]


def test_list_items_are_marked_and_keep_their_wrapped_lines():
    sheet = Sheet()
    sheet.aligned(200, [["1.", "Read the chapter and"], ["", "take notes."], ["2.", "Do the quiz."]], xs=(72, 95))
    assert [(block.kind, block.text) for block in sheet.blocks()] == [
        ("item", "1. Read the chapter and take notes."),
        ("item", "2. Do the quiz."),
    ]


def test_a_slide_has_its_title_for_a_heading_and_its_code_indented():
    sheet = Sheet((960, 540))
    for place, line in enumerate(["def greet(name):", "    if name:", "        print(name)"]):
        sheet.put(500 + 12 * (len(line) - len(line.lstrip())), 200 + 24 * place, line.strip(), size=20, font="Courier")
    sheet.put(60, 200, "A function is named once", size=24)
    sheet.put(60, 228, "and called often.", size=24)
    sheet.put(300, 80, "Functions", size=40)
    assert [(block.heading_level, block.kind, block.text) for block in sheet.blocks()] == [
        (1, "text", "Functions"),
        (0, "text", "A function is named once and called often."),
        (0, "code", "def greet(name):\n    if name:\n        print(name)"),
    ]


def test_running_lines_appear_once_and_repeated_content_every_time():
    sheet = Sheet()
    for page in (1, 2, 3):
        sheet.put(72, 36, f"Chemistry 101, page {page} of 3", size=9)
        sheet.put(72, 80, f"Week {page}", "B")
        sheet.put(72, 110, "Bring your goggles.")
        sheet.put(300, 760, str(page + 10))
        if page < 3:
            sheet.add_page()
    weeks = [text for page in (1, 2, 3) for text in (f"Week {page}", "Bring your goggles.")]
    assert sheet.texts() == ["Chemistry 101, page 1 of 3", *weeks]


def test_broken_words_are_mended_and_compounds_keep_their_hyphen():
    sheet = Sheet()
    sheet.aligned(200, [["There is no make-up quiz. A missed assign-"], ["ment gets no make-"], ["up either."]])
    assert sheet.texts() == ["There is no make-up quiz. A missed assignment gets no make-up either."]


def test_a_footnote_mark_does_not_change_a_date():
    sheet = Sheet()
    sheet.put(sheet.put(72, 200, "It is due on May 3"), 196, "1", size=7)
    assert sheet.texts() == ["It is due on May 3¹"]


def test_a_link_shows_its_address_once():
    sheet = Sheet()
    for y, text, path in ((200, "See the guide.", "guide"), (240, "See example.org/faq.", "faq")):
        sheet.link(72, y - 10, sheet.put(72, y, text) - 72, 13, f"https://example.org/{path}")
    assert sheet.texts() == ["See the guide (https://example.org/guide).", "See example.org/faq."]


@pytest.mark.parametrize("drawn", [0, 90, 180, 270])
@pytest.mark.parametrize("shown", [0, 90])
def test_a_turned_page_reads_the_same(drawn, shown):
    sheet = Sheet((700, 700))
    with sheet.rotation(drawn, 350, 350):
        sheet.ruled(200, [["Date", "Topic"], ["May 1", "Acids"]])
    document = pypdfium2.PdfDocument(bytes(sheet.output()))
    document[0].set_rotation(shown)
    document.save(saved := io.BytesIO())
    assert [block.text for block in reader.read_pdf(saved.getvalue())] == ["Date: May 1 | Topic: Acids"]


def test_a_watermark_does_not_break_into_a_sentence():
    sheet = Sheet()
    sheet.prose(380, POLICY)
    sheet.set_text_color(220)
    with sheet.rotation(45, 300, 400):
        sheet.put(200, 400, "DRAFT", size=60)
    assert sheet.texts() == [POLICY, "DRAFT"]


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (pdf(["Secret."], password="x"), "password"),
        (b"%PDF-1.7 broken", "damaged"),
        (pdf([], [], []), "more than 2 pages"),
    ],
    ids=["locked", "corrupt", "long"],
)
def test_a_bad_pdf_is_refused_with_its_cause(data, says, monkeypatch):
    monkeypatch.setattr(reader, "MAX_PAGES", 2)
    with pytest.raises(DeskmateError, match=says):
        reader.read_pdf(data)
