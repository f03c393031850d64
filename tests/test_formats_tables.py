"""Tables, CSV files and workbooks."""

import csv
import io
import random
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from deskmate.documents.readers.colours import coloured_lines
from deskmate.errors import DeskmateError
from deskmate.plugin import table_rows
from samples import cited, read, shown, withheld, workbook

SAVED = Path(__file__).parent / "saved_files"


def parted(*rows, has_heads=True):
    blocks = table_rows([row.split(",") for row in rows], has_heads=has_heads)
    return [b.text for b in blocks if not b.staff_only], [b.text for b in blocks if b.staff_only]


@pytest.mark.parametrize(
    ("head", "open_value", "closed_value"),
    [
        ("Publish", "x", ""),
        ("PUBLISHED?", "TRUE", "FALSE"),
        ("is_published", "1", "0"),
        ("Visible to students", "Yes", "later"),
        ("publish", "", "no"),
        ("Private", "", "X"),
        ("Hidden", "false", "true"),
        ("Draft", "no", "yes"),
        ("Staff-only", "0", "1"),
        ("Unpublished", "", "✓"),
        ("Status", "Final", "DRAFT"),
        ("Audience", "students", "Staff"),
        ("Notes", "Bring a pen", "Do not publish"),
        ("Notes", "", "private"),
        ("Room", "B12", "B14 (staff only)"),
    ],
)
@pytest.mark.parametrize("has_heads", [True, False, None])
def test_a_marked_row_is_for_staff(head, open_value, closed_value, has_heads):
    rows = (f"Week,Topic,{head}", f"1,Acids,{open_value}", f"2,Bases,{closed_value}")
    visible, hidden = parted(*rows, has_heads=has_heads)
    assert "Acids" in visible[-1]
    assert "Bases" not in str(visible)
    assert "Bases" in str(hidden)


@pytest.mark.parametrize(
    "head",
    ["Eric's Notes", "INSTRUCTOR NOTES", "TA comments", "Notes (private)", "private", "Solution", "Answer key"],
)
def test_a_marked_column_is_for_staff(head):
    assert parted(f"Week,Topic,{head}", "1,Acids,secret") == (
        ["Week: 1 | Topic: Acids"],
        [f"Week: 1 | Topic: Acids | {head}: secret"],
    )


@pytest.mark.parametrize(
    "rows",
    [
        ("Week,Topic", "1,Private key cryptography", "2,Hidden Markov models", "3,Essay (draft)", "4,Draft"),
        ("Essay,Draft due,Private key", "1,Oct 3,yes"),
        ("Essay,Draft,Final", "1,Oct 3,Oct 9", "2,,Nov 9"),
        ("Book,Published", "Emma,1815", "Beowulf,"),
        ("Question,Answer", "Is there a final?,Yes", "Where is the lab?,In B12"),
        ("Solution,pH", "Vinegar,3"),
        ("Visibility,Meaning", "public,all", "protected,heirs", "private,the class"),
        ("Week,Lecture notes,Student's notes,Today's notes", "1,a,b,c"),
    ],
)
def test_ordinary_topics_and_columns_stay_visible(rows):
    visible, hidden = parted(*rows)
    assert (len(visible), hidden) == (len(rows) - 1, [])


def test_a_quiz_keeps_its_answers_back():
    assert parted("Question,Answer", "2 + 2?,4", "Which?,B")[0] == ["Question: 2 + 2?", "Question: Which?"]


def test_a_marked_title_speaks_for_the_rows_below_it():
    assert shown(".csv", "Week,Topic\n1,Acids\nDo not publish below,\n2,Bases\n") == ["Week: 1 | Topic: Acids"]
    assert shown(".csv", "Quiz 1 answer key\nItem,Value\nMass,12 g\n") == []


def test_a_cell_across_columns_carries_their_heads():
    rows = [["Labs", None, None], ["Lab", "Monday", "Friday"], ["1", "Oct 3", None], ["Break", None, None]]
    assert [b.text for b in table_rows(rows, has_heads=True)] == ["Labs", "Lab: 1 | Monday / Friday: Oct 3", "Break"]


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_csv_rows_keep_their_heads_and_numbers(separator):
    text = 'Chem 101, fall\n\nWeek§Topic§Due\n1§"Acids, bases;\nsalts"§03/04/2026\n§§\nWeek§Topic§Due\n2§Gases§\n'
    assert cited(".csv", text.replace("§", separator))[1:] == [
        ("row 4", "Week: 1 | Topic: Acids, bases; salts | Due: 03/04/2026"),
        ("row 7", "Week: 2 | Topic: Gases"),
    ]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Homework,40%\nExams,60%", ["Homework | 40%", "Exams | 60%"]),
        ("Instructor,Dr Lee\nOffice,Hall B", ["Instructor | Dr Lee", "Office | Hall B"]),
        ("sep=;\nPart;Weight\nLab;1,5", ["Part: Lab | Weight: 1,5"]),
        ("Essay,Due,\n,Outline,Final\nOne,Oct 3,Oct 9", ["Essay: One | Due Outline: Oct 3 | Due Final: Oct 9"]),
        ("Week,Topic\n1,Acids\n\nExam,Date\nFinal,Dec 9", ["Week: 1 | Topic: Acids", "Exam: Final | Date: Dec 9"]),
        (
            "Week,Topic\n1,Acids\n\nBreak,No class\n2,Gases",
            ["Week: 1 | Topic: Acids", "Week: Break | Topic: No class", "Week: 2 | Topic: Gases"],
        ),
        ("Course,Chem 101\nWeek,Topic,Due\n1,Acids,", ["Course | Chem 101", "Week: 1 | Topic: Acids"]),
    ],
)
def test_heads_are_told_from_data(text, lines):
    assert shown(".csv", text) == lines


def test_an_unclosed_quotation_mark_is_refused():
    with pytest.raises(DeskmateError, match="line 2 has a quotation mark"):
        read(".csv", 'Lab,Due\n"One,Oct 3\nTwo,Oct 9\n')


@pytest.mark.parametrize("seed", range(25))
def test_any_csv_keeps_each_cell_with_its_head_and_row(seed):
    chance = random.Random(seed)
    heads = ["Week", "Topic", "Reading", "Due", "Room"][: chance.randint(2, 5)]
    cells = ["", "a, b", "x; y", 'the "end"', "1,5", "Café", "two\nlines", "a|b"]
    rows = [[str(n), *chance.choices(cells, k=len(heads) - 1)] if chance.random() < 0.8 else [] for n in range(20)]
    file = io.StringIO()
    csv.writer(file, delimiter=chance.choice(",;\t")).writerows([heads, *rows])
    assert [(b.location, b.text) for b in read(".csv", file.getvalue())] == [
        (f"row {n}", " | ".join(f"{h}: {' '.join(c.split())}" for h, c in zip(heads, row, strict=True) if c))
        for n, row in enumerate(rows, 2)
        if row
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (date(2026, 3, 4), "dd/mm/yyyy", "March 4, 2026"),
        (date(2026, 3, 4), "d-mmm", "March 4"),
        (date(2026, 3, 4), "ddd m/d", "Wednesday, March 4"),
        (datetime(2026, 3, 4, 23, 59), "m/d/yy h:mm AM/PM", "March 4, 2026 11:59 PM"),
        (time(9, 5), "h:mm", "09:05"),
        (timedelta(hours=30), "[h]:mm", "30:00"),
        (0.2, "0%", "20%"),
        (0.125, "0%", "13%"),
        (0.125, "0.0%", "12.5%"),
        (20, '0"%"', "20%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-3, '0 "pts"', "-3 pts"),
        (7, "000", "007"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
    ],
)
def test_a_cell_reads_as_it_is_displayed(value, number_format, text):
    def write(sheet):
        sheet["B2"].number_format = number_format

    assert shown(".xlsx", workbook([["Name", "Due"], ["Lab", value]], write)) == [f"Name: Lab | Due: {text}"]


def test_merged_cells_and_struck_out_dates():
    def write(sheet):
        for cells in ("A1:C1", "A2:A3", "B2:C2", "A4:A5"):
            sheet.merge_cells(cells)
        sheet["B4"].font = Font(strike=True)
        sheet["C5"] = CellRichText(TextBlock(InlineFont(strike=True), "Nov 8 "), "Nov 9")

    rows = [["Essays"], ["Unit", "Due"], [None, "Outline", "Final"], ["One", "Oct 3", "Oct 9"], [None, "Nov 1"]]
    assert cited(".xlsx", workbook(rows, write)) == [
        ("row 1", "Essays"),
        ("row 4", "Unit: One | Due Final: Oct 9"),
        ("row 5", "Unit: One | Due Outline: Nov 1 | Due Final: Nov 9"),
    ]


def test_what_a_workbook_hides_is_for_staff():
    def write(sheet):
        sheet.title = "Plan"
        sheet.row_dimensions[3].hidden = True
        sheet.column_dimensions.group("C", "D", hidden=True)
        sheet["A2"].comment = Comment("May slip", "Lee")
        hidden = sheet.parent.create_sheet("Old")
        hidden.append(["Last year"])
        hidden.sheet_state = "veryHidden"
        sheet.parent.create_sheet("Quiz 1 answers").append(["42"])

    data = workbook([["Week", "Topic", "Was", "Why"], [1, "Acids", "Gases", "Ill"], [2, "Bases"]], write)
    assert cited(".xlsx", data) == [("sheet Plan, row 2", "Plan"), ("sheet Plan, row 2", "Week: 1 | Topic: Acids")]
    assert withheld(".xlsx", data) == {
        "cell comments": ["May slip"],
        "hidden columns": ["Week: 1 | Topic: Acids | Was: Gases | Why: Ill"],
        "hidden rows": ["Week: 2 | Topic: Bases"],
        "hidden sheets": ["Old", "Last year"],
        "private sheets": ["Quiz 1 answers", "42"],
    }


def test_a_formula_gives_its_saved_value_or_is_reported():
    data = workbook([["Part", "Points"], ["Lab", "=2+3"], ["Exam", "=B2*2"]])
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(saved := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<f>2+3</f><v></v>", b"<f>2+3</f><v>5</v>"))
    lab, exam, report = read(".xlsx", saved.getvalue())
    assert (lab.text, exam.text, report.text) == ("Part: Lab | Points: 5", "Part: Exam", "")
    assert report.location.startswith("cell B3 (a formula has no saved value")


def test_a_sparse_sheet_costs_only_its_cells():
    def far(sheet):
        sheet["XFD1048576"] = "End"

    def merged(sheet):
        sheet.merged_cells.add("A3:XFD1048576")

    rows = [["Week", "Topic"], [1, "Acids"]]
    assert cited(".xlsx", workbook(rows, far)) == [("row 2", "Week: 1 | Topic: Acids"), ("row 1048576", "End")]
    with pytest.raises(DeskmateError, match="more than 1,000,000 cells"):
        read(".xlsx", workbook(rows, merged))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            "March 2027\nMon,Tue,Wed\n1,2,3\n,,2 pm review\n8,9,10\n,Exam,\n,Bring a pen,",
            ["Wed, March 3: 2 pm review", "Tue, March 9: Exam", "Tue, March 9: Bring a pen"],
        ),
        (
            "March\nMon,Wed,Fri\n22,24,26\n29,31,2\n,,Quiz\nApril,,\n5,7,9\nLab,,",
            ["Fri, April 2: Quiz", "Mon, April 5: Lab"],
        ),
        ("Plan\nMon,Wed,Fri\n22,24 10:00 Lab,26\n29,31,2 Quiz", ["Wed 24: 10:00 Lab", "Fri 2 of the next month: Quiz"]),
        ("Plan\nTue,Thu\n3/2,3/4\nAcids,\n3/9,3/11\n,Exam", ["Tue, 3/2: Acids", "Thu, 3/11: Exam"]),
        ("März\nMo,Di,Mi,Do,Fr\n1,2,3,4,5\n8,9,10,11,12\n,Klausur,,,", ["Di 9: Klausur"]),
        # These are no calendars.
        ("Hours\nMon,Tue,Wed,Thu\n9 am,10 am,11 am,1 pm", ["Mon: 9 am | Tue: 10 am | Wed: 11 am | Thu: 1 pm"]),
        (
            "Scale\nPoor,Weak,Fair,Good,Best\n1,2,3,4,5\nF,,,,A",
            ["Poor: 1 | Weak: 2 | Fair: 3 | Good: 4 | Best: 5", "Poor: F | Best: A"],
        ),
    ],
)
def test_an_event_in_a_wall_calendar_keeps_its_day(text, lines):
    assert shown(".csv", text)[1:] == lines


def test_a_calendar_is_read_from_a_workbook_or_a_pdf():
    """XlsxWriter made the one, and ReportLab the other."""
    assert [block.text for block in read(".xlsx", (SAVED / "calendar.xlsx").read_bytes()) if block.kind == "row"] == [
        "Week: 10 | Tue, March 30: Quiz 1",
        "Week: 12 | Tue, April 13: 2 essays due",
        "Week: 14 | Sat, May 1: Final exam",
        "May 6: Lab",
        "May 10 to May 14: Break",
        "May 18: Exam",
        "Item: Essay | Deadline: February 3, 2027 23:59 | CRN: 46421",
    ]
    events = ["Tuesday, March 30: Quiz 1", "Tuesday, April 13: 2 essays due"]
    assert shown(".pdf", (SAVED / "calendar.pdf").read_bytes())[1:] == events


def test_a_calendar_keeps_back_its_marked_rows():
    text = "March\nMon,Tue,Wed\n1,2,3\nLab,,\nPop quiz (staff only),,\n8,9,10"
    assert withheld(".csv", text) == {"unpublished rows": ["Mon, March 1: Pop quiz (staff only)"]}


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Item,Due\nEssay,46421", "Item: Essay | Due: February 3, 2027"),
        ("Instructor,Dr Lee\nOffice,Hall B\nExam date,46421", "Exam date | February 3, 2027"),
        ("Item,Termin\nLab,Jan 27\nEssay,46421", "Item: Essay | Termin: February 3, 2027"),
        ("Item,Termin\nA,46407\nB,46414\nC,46421", "Item: C | Termin: February 3, 2027"),
        ("Section,CRN\nA,46419\nB,46420\nC,46421", "Section: C | CRN: 46421"),
        ("Item,Amount due\nTuition,46421", "Item: Tuition | Amount due: 46421"),
    ],
)
def test_a_date_serial_is_a_date(text, last):
    assert shown(".csv", text)[-1] == last


@pytest.mark.parametrize("suffix", [".xls", ".ods"])
def test_other_workbooks_are_read_and_keep_back_what_they_hide(suffix):
    """xlwt and odfpy made the files."""
    data = (SAVED / f"plan{suffix}").read_bytes()
    visible = "\n".join(shown(suffix, data))
    assert "Week: 1 | Topic: Acids | Due: March 4, 2027" in visible
    assert not any(word in visible for word in ("Bases", "Gases", "Last year", "May slip", "Metals", "May 1"))
    assert {"hidden rows", "hidden columns", "hidden sheets"} <= set(withheld(suffix, data))
    for damaged in (b"", b"no workbook", data[: len(data) // 3]):
        with pytest.raises(DeskmateError, match="damaged"):
            read(suffix, damaged)


def test_an_xls_file_keeps_its_colours_for_the_hold():
    assert coloured_lines(".xls", (SAVED / "plan.xls").read_bytes())[5].coloured.strip() == "Calcite"
