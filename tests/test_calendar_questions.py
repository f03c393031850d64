"""The calendar as students meet it: on by default, on a day in the fifth week of a term."""

import hashlib
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from deskmate.db.pool import fetch_all
from deskmate.documents.library import Labels, Upload
from deskmate.plugins.context import CourseContext
from deskmate.testing import COURSE

SYLLABUS = """# Geology 1, Spring 2027

Classes begin on Monday, January 11, 2027 (week 1). Spring break is week 9.
Quizzes open every Friday at noon and close on Sunday.
The midterm is on March 3. The final exam is on May 5. The map is due on Friday of week 6.

| Homework | Topic | Due |
|---|---|---|
| HW 1 | Minerals | January 29 |
| HW 2 | Volcanoes | February 12 |
| HW 3 | Rivers | February 26 |
| HW 4 | Glaciers | March 26 |

Bring your field report to class on April 9.
"""


@pytest.fixture
def course(bot, monkeypatch):
    monkeypatch.setattr(CourseContext, "now", lambda context: datetime(2027, 2, 9, 10, tzinfo=context.zone))
    post(bot, "syllabus.md", SYLLABUS, "01-04")
    return bot


def post(bot, name, text, day, category=None):
    labels = Labels(category=category, date=datetime.fromisoformat(f"2027-{day}T12:00").replace(tzinfo=UTC))
    bot._loop.run(bot.app.library.add(COURSE, Upload(name, text.encode()), labels))


def reply(bot, question):
    """The calendar's reply, or "" if it left the question to the documents."""
    answer = bot.ask(question)
    return answer.text if answer.sources and answer.sources[0].document == "calendar" else ""


def confirm(bot, *titles):
    listed = bot.command("deadlines", "instructor").split("\n")
    numbers = [line.split(".")[0] for line in listed if any(f". {title}" in line for title in titles)]
    assert f"Confirmed: {len(titles)}." in bot.command(f"deadlines confirm {' '.join(numbers)}", "instructor")


def test_dates_are_worked_out_without_staff_doing_anything(course):
    for question, said in {
        "Which homeworks are due in February?": (
            "HW 2: Volcanoes on Friday, February 12; HW 3: Rivers on Friday, February 26."
        ),
        "what is due in week 6": "Map on Friday, February 19",
        "What do I have to hand in by Friday?": "HW 2: Volcanoes on Friday, February 12",
        "What dates is spring break?": "from Monday, March 8 to Sunday, March 14, 2027",
        "When is the next quiz?": "next quiz is on Friday, February 12, 2027, closing on Sunday, February 14",
        "Is there a quiz this week?": "there is a quiz on Friday, February 12",
        "Is there a quiz in week 9?": "But spring break is in week 9",
        "Which homework is due right before the midterm?": "is HW 3: Rivers, on Friday, February 26",
        "Which homework comes after the volcanoes homework?": "is HW 3: Rivers",
        "Which homework is due first?": "is HW 1: Minerals",
        "How many days are there between hw3 and the midterm?": "HW 3: Rivers is 5 days before the midterm",
        "What week is it?": "is in week 5",
    }.items():
        text = reply(course, question)
        assert said in text[:400] and "Staff have not confirmed" in text and "syllabus.md" in text, question
    april = reply(course, "What's due in April?")
    assert "there may be more" in april[:100] and "Bring your field report" in april
    for question in ("When is hw4 due?", "Is there class tomorrow?", "What are we covering next week?"):
        assert not reply(course, question), question

    for _ in range(2):
        course.run_job("unconfirmed")
    post(course, "syllabus.md", f"{SYLLABUS}\nRocks are hard.", "01-05")
    course.run_job("unconfirmed")
    assert len(course.sent()) == 1
    post(course, "more.md", "The poster is due on April 20.", "02-01")
    course.run_job("unconfirmed")
    assert len(course.sent()) == 2

    course.command("plugins set calendar year 2027", "instructor")
    assert reply(course, "What's due in February?")
    course.command("plugins off calendar", "instructor")
    course.command("plugins off calculator", "instructor")
    assert not reply(course, "What's due in February?") and "no such command" in course.command("calc 1 + 1")


def test_a_confirmed_date_outranks_older_text_and_is_shown_beside_newer(course):
    post(course, "lecture-1.md", "HW4 is due on March 19.", "01-02")
    post(course, "lecture-5.md", "HW4 is due next week Tuesday. For HW4, use a pencil instead.", "02-01")
    confirm(course, "HW 4: Glaciers", "HW 2: Volcanoes", "Midterm")
    for question in ("When is hw4 due?", "deadline for the fourth homework", "when's the glaciers homework due"):
        text = reply(course, question)
        assert text.startswith("HW 4: Glaciers is due on Friday, March 26, 2027.") and "March 19" not in text, question
    for question in (
        "When is hw3 due?",
        "When is hw5 due?",
        "When will hw4 be graded?",
        "When is hw4 released?",
        "Where do I submit hw4?",
        "When is the midterm review?",
    ):
        assert not reply(course, question), question

    post(course, "news.md", "HW 4 has been moved from March 26 to April 2.", "02-08", "announcements")
    for _ in range(2):
        text = reply(course, "When is hw4 due?")[:400]
        assert 0 < text.index("April 2") < text.index("staff confirmed Friday, March 26")
    course.run_job("unconfirmed")
    assert sum("April 2" in text for _, text in course.sent()) == 1
    confirm(course, "HW 4: Fri April 2")
    assert reply(course, "When is hw4 due?").startswith("HW 4: Glaciers is due on Friday, April 2")
    assert "Glaciers" not in reply(course, "What's due in March?")

    post(course, "snow.md", "Because of the snow, this week's homework is postponed.", "02-08", "announcements")
    assert "postponed" in reply(course, "When is hw2 due?")[:200]
    assert "HW 2: Volcanoes, whose date is in doubt" in reply(course, "What's due this week?")


def test_a_date_that_was_confirmed_under_its_topic_alone_stays_confirmed(course):
    post(course, "labs.csv", "Lab,Topic,Due\nLab 1,Quartz,2027-03-19", "01-04")
    key = hashlib.sha256(b"quartz 2027-03-19 None").hexdigest()[:16]  # As release 0.3 stored it.
    course._transaction(
        fetch_all,
        f"""INSERT INTO plugin_data SELECT id, 'calendar', NULL, 'verdicts', '{{"{key}": true}}'
                    FROM courses RETURNING key""",
    )
    assert "Lab 1: Quartz is due on Friday, March 19, 2027. Staff have confirmed" in reply(course, "When is lab 1 due?")


def test_a_heading_that_announces_a_new_date_is_no_rival_to_that_date(course):
    news = "# A new date for HW 4\n\nThe lab is shut. HW 4 is therefore now due on April 2, instead of March 26."
    post(course, "news.md", news, "02-08", "announcements")
    text = reply(course, "What's due in April?")
    assert "April 2" in text and "is therefore on" not in text and "says “A new date" not in text


def test_an_announcement_in_january_follows_the_autumns_schedule(bot):
    bot.switch_on("calendar", year=2026)
    post(bot, "news.md", "The resit essay is due on January 20.", "01-05", "announcements")
    listed = bot.command("deadlines", "instructor")
    assert "Homework 1: Thu September 17, 2026" in listed and "January 20, 2027" in listed


def test_the_plugins_that_are_on_by_default_load_without_langchain():
    code = """import sys
from deskmate.plugins.loading import installed_plugins
assert all(p.load_all().offers("tools") for p in installed_plugins() if p.name in ("calculator", "calendar"))
assert "langchain_core" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
