"""What is quoted: sentences, lists, two parts, changed deadlines, grading tables and code."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from conftest import SYLLABUS, add, enrol
from deskmate.answering import wording
from deskmate.answering.parts import parts_of
from deskmate.messages import Outcome


async def test_a_quote_is_the_lines_that_answer_and_not_their_whole_passage(student):
    answer = await student.quote("When is HW3 due?")
    assert (answer.outcome, answer.quote) == (Outcome.ANSWERED, "Homework 3 is due on October 29.")


async def test_research_credits_are_not_the_courses_credits(app):
    await add(app, "c", "rules.txt", "You can earn 4 research credits, which will increase your grade by 2 points.")
    answer = await (await enrol(app, "c")).quote("How many credits will I earn from this course?")
    assert answer.outcome is not Outcome.ANSWERED


async def test_an_exception_is_quoted_with_its_rule(app):
    rules = "Bring a pen. Late essays are not accepted. However, a doctor's note buys you a week. Sit anywhere."
    await add(app, "c", "rules.txt", rules)
    assert "doctor's note" in (await (await enrol(app, "c")).quote("Are late essays accepted?")).quote


async def test_a_long_list_is_given_whole_when_it_is_asked_for(student):
    gear = [
        "thermometer",
        "barometer",
        "hygrometer",
        "compass",
        "notebook",
        "raincoat",
        "torch",
        "whistle",
        "stopwatch",
        "ruler",
        "map",
        "kite",
    ]
    items = "".join(f"- A {thing}, which must be clean, in working order and marked with a name\n" for thing in gear)
    await add(student.app, "weather", "trip.md", f"# Field trip\n## Equipment\n{items}## Travel\nWe go by bus.")
    [quote] = (await student.quote("List all the equipment for the field trip")).quotes
    assert all(thing in quote.text for thing in gear)
    assert "bus" not in quote.text


async def test_a_question_in_two_parts_gets_both_or_is_told_which_is_missing(student):
    both = await student.ask("When is the final exam and where are office hours?", "both")
    assert "December 15" in both.quote
    assert "Science Hall 318" in both.quote
    assert not both.notes
    one = await student.quote("When is the final exam, and who is the teaching assistant?", "one")
    assert (one.outcome, "December 15" in one.quote) == (Outcome.ANSWERED, True)
    assert one.notes == (wording.PART_MISSING.format("Who is the teaching assistant?"),)


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        ("When is the exam and how long is it?", ["When is the exam?", "How long is the exam?"]),
        ("When and where is the lab?", ["When is the lab?", "Where is the lab?"]),
        ("When are HW3 and HW4 due?", ["When is HW3 due?", "When is HW4 due?"]),
        ("when is the quiz? can I bring notes?", ["when is the quiz?", "can I bring notes?"]),
        ("Are phones and notes allowed?", None),
        ("Where and how do I submit essays?", None),
        ("What is the difference between Exam 1 and Exam 2?", None),
        ("I was ill on Monday. What can I do and who do I tell?", None),
    ],
)
def test_which_questions_have_parts(question, parts):
    assert parts_of(question) == (parts or [question])


@pytest.mark.parametrize(
    ("announcement", "question", "new", "old"),
    [
        ("Good news! HW3 is extended to November 5.", "When is homework 3 due?", "November 5", "October 29"),
        ("Since office hours were cancelled, HW3 is extended to Friday.", "When is HW3 due?", "Friday", "October 29"),
        ("HW3 is extended by two days, with no late penalty.", "When is HW3 due?", "two days", "October 29"),
        ("Homework 3 is due on 11/14.", "Is HW3 due on October 29?", "11/14", "October 29"),
        ("We have moved Midterm 1. It is now on Oct 15.", "When is the first midterm?", "Oct 15", "October 8"),
        ("The final has been moved from December 15 to 17 December.", "When is the final exam?", "17 Dec", "9:00 am"),
        ("Calculators are not allowed in exams.", "Can I use a calculator in the exam?", "not allowed", "are allowed"),
        ("From now on, late homework loses 5% a day.", "What is the penalty for late homework?", "5%", "10%"),
        ("Office hours are now on Mondays at 1 pm.", "When are office hours?", "Mondays", "Wednesdays"),
    ],
)
async def test_the_newer_text_leads_and_both_are_shown(student, announcement, question, new, old):
    await add(student.app, "weather", "news.txt", announcement)
    # Neither a corrected typo nor another copy makes the syllabus's old lines new.
    await add(student.app, "weather", "syllabus.md", SYLLABUS.replace(b"by 11:59 pm", b"before 11:59 pm"))
    await add(student.app, "weather", "syllabus-v2.md", SYLLABUS)
    answer = await student.quote(question)
    first, second = answer.quotes
    assert (answer.outcome, answer.text) == (Outcome.ANSWERED, wording.CHANGED)
    assert (new in first.text, first.document, first.superseded) == (True, "news.txt", False)
    assert (old in second.text, second.superseded) == (True, True)


async def test_news_of_something_else_displaces_no_deadline(student):
    news = [
        "HW4 is extended to December 10.",
        "Solutions to Homework 3 are now due to be posted on November 5.",
        "The review session for the first midterm is moved to October 6.",
        "The second midterm is moved to November 19.",
    ]
    assert (await add(student.app, "weather", "news.txt", "\n\n".join(news))).audience == "students"
    for question, date in {
        "When is HW3 due?": "October 29",
        "When is the first midterm?": "October 8",
        "When is the final exam?": "December 15",
    }.items():
        answer = await student.quote(question, question)
        assert (date in answer.quotes[0].text, answer.text) == (True, "")


async def test_the_last_of_several_changes_leads_and_a_release_counts_as_its_date(student):
    now = datetime.now(UTC)
    await add(
        student.app,
        "weather",
        "a.txt",
        "HW3 is extended to November 9.",
        date=now - timedelta(9),
        release_at=now + timedelta(milliseconds=1),
    )
    await add(student.app, "weather", "b.txt", "HW3 is extended to November 5.", date=now)
    assert [quote.document for quote in (await student.quote("When is HW3 due?")).quotes] == [
        "a.txt",
        "b.txt",
        "syllabus.md",
    ]


async def test_two_deadlines_of_the_same_age_are_both_shown_and_neither_is_chosen(app):
    now = datetime.now(UTC)
    for name, day in (("a.txt", 3), ("b.txt", 10)):
        await add(app, "c", name, f"Homework 1 is due on March {day}.", date=now)
    answer = await (await enrol(app, "c")).ask("When is homework 1 due?")
    assert (answer.outcome, answer.text, len(answer.quotes)) == (Outcome.UNSURE, wording.UNSETTLED, 2)


async def test_a_newer_text_with_the_date_that_a_change_replaced_settles_nothing(app):
    await add(app, "c", "news.txt", "Homework 3 is moved from October 29 to November 5.")
    await add(app, "c", "syllabus.md", SYLLABUS)
    answer = await (await enrol(app, "c")).quote("When is HW3 due?")
    assert (answer.outcome, [quote.document for quote in answer.quotes]) == (
        Outcome.UNSURE,
        ["news.txt", "syllabus.md"],
    )


@pytest.mark.parametrize(
    ("question", "earlier", "later"),
    [
        ("When is milestone 1 due?", "Milestone 1 is due on March 3.", "Milestone 2 is due on April 7."),
        (
            "When is the reading response due?",
            "The reading response is due on March 3.",
            "The peer response is extended to April 7.",
        ),
        ("When does Section A meet?", "Section A meets on March 3.", "Section B meets on April 7."),
        ("When is HW1 due?", "HW1 is due on March 3.", "HW1 is due on Tuesday, 3/3/2026, at noon."),
        ("When is HW1 due?", "HW1 is due on March 3.", "Late submissions of HW1 are due on April 7."),
    ],
)
async def test_texts_that_only_look_alike_do_not_disagree(app, question, earlier, later):
    await add(app, "c", "a.txt", earlier)
    await add(app, "c", "b.txt", later)
    answer = await (await enrol(app, "c")).quote(question)
    assert (answer.text, "April" in answer.quotes[0].text) == ("", False)


async def test_a_schedule_in_two_formats_gives_the_one_row_and_no_disagreement(app):
    rows = [(3, "Lab: fog"), (10, "Lab: hail"), (17, "Lab: hail, continued"), (24, "Lab: snow")]
    await add(app, "c", "plan.csv", "Date,Topic\n" + "".join(f'March {day},"{topic}"\n' for day, topic in rows))
    await add(app, "c", "site.md", "|Date|Topic|\n|-|-|\n" + "".join(f"|Mar {day}|{topic}|\n" for day, topic in rows))
    student = await enrol(app, "c")
    assert (await student.quote("When is the lab on hail?", "hail")).text == ""
    assert set(re.findall(r"\d+", (await student.quote("When is the lab on snow?", "snow")).quote)) == {"24"}


async def test_a_concept_comes_from_the_notes_with_its_code_intact(student):
    code = "def countdown(n):\n    if n > 0:\n        print(n)\n        countdown(n - 1)"
    notes = f"# Recursion\nA recursive function is a function that calls itself.\n```python\n{code}\n```\n"
    await add(student.app, "weather", "notes.md", notes)
    answer = await student.ask("What is a recursive function?")
    assert (answer.outcome, code in answer.quote) == (Outcome.ANSWERED, True)
    assert "must cool" in (await student.ask("What is the dew point?", "dew")).text
