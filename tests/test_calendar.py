import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from deskmate.documents.formats import readers_by_suffix
from deskmate.plugin import Document
from deskmate_calendar import CalendarSettings
from deskmate_calendar.extract import read
from deskmate_calendar.periods import periods_in
from deskmate_calendar.resolve import CourseSchedule, Weeks

WEDNESDAY = date(2027, 3, 10)
ICS = """BEGIN:VCALENDAR
BEGIN:VEVENT
SUMMARY:Essay
DTSTART:20270316T035900Z
END:VEVENT
BEGIN:VEVENT
SUMMARY:Quiz
DTSTART;TZID=America/New_York:20270305T090000
RRULE:FREQ=WEEKLY;UNTIL=20270320T000000Z
EXDATE;TZID=America/New_York:20270312T090000
END:VEVENT
BEGIN:VEVENT
SUMMARY:Lecture
DTSTART:20270301T150000Z
RRULE:FREQ=DAILY
END:VEVENT
BEGIN:VEVENT
SUMMARY:Poster
DTSTART;VALUE=DATE:20270401
STATUS:CANCELLED
END:VEVENT
END:VCALENDAR
"""


def found(suffix, text, **settings):
    blocks = list(readers_by_suffix()[suffix].read(text.encode()))
    document = Document("file", datetime(2027, 1, 5, tzinfo=UTC), "1")
    schedule = CourseSchedule([read(document, blocks)], ZoneInfo("America/New_York"), CalendarSettings(**settings))
    deadlines, problems = schedule.deadlines, [unread.problem for unread in schedule.unread if unread.problem]
    return [f"{d.title} {d.day} {d.clock or ''}".strip().removesuffix(":00") for d in deadlines], problems


@pytest.mark.parametrize(
    ("suffix", "text", "expected"),
    [
        (".md", "Homework 1 is due on Feb. 3 at 11:59 pm. It is graded by March 1.", ["Homework 1 2027-02-03 23:59"]),
        (".md", "The essay is due May 3, and the poster is due May 9.", ["Essay 2027-05-03", "Poster 2027-05-09"]),
        (".md", "The first midterm is on 8 March and covers weeks 1 to 5.", ["First midterm 2027-03-08"]),
        (".md", "- Mar 3: Lab 2 due\n- Mar 4: Exam review\n- Mar 5: Exam 1", ["Lab 2 2027-03-03", "Exam 1 2027-03-05"]),
        (".md", "# Project\n\nDue: Friday, April 2 at noon", ["Project 2027-04-02 12:00"]),
        (".md", "Class is cancelled due to snow on March 3. The exam covers all up to March 5.", []),
        (".csv", "Task;Due date\nEssay;14.03.2027\nPoster;02.04.2027", ["Essay 2027-03-14", "Poster 2027-04-02"]),
        (".csv", "date,title,deadline\n3/14/27,Essay,5 PM\n3/4/27,Lecture,", ["Essay 2027-03-14 17:00"]),
        (".csv", "date,topic,notes\nMar 1,The t-test,HW 1 Due/ HW 2 Assigned", ["HW 1 2027-03-01"]),
        (
            ".csv",
            "dow,date,notes\nW,Aug 28,A due\nF,Sep 6,B due\nF,Jan 10,C due",
            ["A 2024-08-28", "B 2024-09-06", "C 2025-01-10"],
        ),
        (".csv", "title,due\nEssay,46460\nPoster,46461", ["Essay 2027-03-14", "Poster 2027-03-15"]),
        (".csv", "Lab,Topic,Due\nLab 1,Sockets,January 29", ["Lab 1: Sockets 2027-01-29"]),
        (".csv", "#,Lab,Due\n1,Sockets,January 29", ["Lab 1: Sockets 2027-01-29"]),
        (".csv", "Type,No.,Title,Due\nQuiz,2,Sockets,January 29", ["Quiz 2: Sockets 2027-01-29"]),
        (".csv", "#,Assignment,Due\n7,Final essay,January 29", ["Final essay 2027-01-29"]),
        (".csv", "Item,Title,Due\nMP1,Sockets,January 29", ["MP1: Sockets 2027-01-29"]),
        (".md", "## Labs\n\n| # | Topic | Due |\n|-|-|-|\n| 1 | Sockets | January 29 |", ["Lab 1: Sockets 2027-01-29"]),
        (".md", "# Lab 1\n\n## Sockets\n\nDue January 29", ["Lab 1: Sockets 2027-01-29"]),
        (".md", "Lab 1, on sockets, is due January 29.", ["Lab 1 2027-01-29"]),
        (".csv", "Homework,Title,Due\n2,Proofs,March 1", ["Homework 2: Proofs 2027-03-01"]),
        (".csv", "Homework,Topic,Due\nHW 2,Proofs,March 1", ["HW 2: Proofs 2027-03-01"]),
        (".md", "The thesis is due on September 1.", ["Thesis 2027-09-01"]),
        (".md", "# Art 1, Fall 2025\n\nThe essay is due on October 3.", ["Essay 2025-10-03"]),
        (".md", "Hi all, the deadline for lab 2 has moved from Feb 12 to March 1.", ["Lab 2 2027-03-01"]),
        (".md", "Lab 2 is for that reason now due Feb 15, instead of Feb 12.", ["Lab 2 2027-02-15"]),
        (".md", "The essay on what is fair is due Feb 15.", ["Essay on what is fair 2027-02-15"]),
        (".md", "Reminder: Lab 2, originally due Feb 12, is now due Feb 15.", ["Lab 2 2027-02-15"]),
        (".md", "Week 1 begins on January 11.\n\nThe map is due on Monday of week 3.", ["Map 2027-01-25"]),
        (".ics", ICS, ["Essay 2027-03-15 23:59", "Quiz 2027-03-05 09:00", "Quiz 2027-03-19 09:00"]),
    ],
)
def test_deadlines_are_found(suffix, text, expected):
    assert found(suffix, text) == (expected, [])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("The essay is due on 03/04/2027.", "“03/04/2027” for Essay could be read in two ways"),
        ("The essay is due on Monday, March 2.", "is a Tuesday in 2027"),
        ("The essay is due on February 30.", "is no date"),
        ("The essay is due March 3-5.", "spans several days"),
        ("The essay is due on Friday of week 6.", "say when that week begins"),
    ],
)
def test_an_ambiguous_date_is_named_and_not_guessed(text, problem):
    deadlines, [said] = found(".md", text)
    assert not deadlines and problem in said


@pytest.mark.parametrize("year", [0, 2026])
@pytest.mark.parametrize("posted", [date(2026, 12, 10), date(2027, 1, 5)])
@pytest.mark.parametrize("schedule", ["", "Lab 1 is due September 4.", "Lab 1 is due February 4, 2026."])
def test_a_january_announcement_is_for_the_january_that_comes(schedule, posted, year):
    news = "The exam of May 5, 2026 is marked. The essay is due January 20. The poster is due January 27."
    documents = {
        Document("schedule", datetime(2026, 8, 20, tzinfo=UTC), "1"): schedule,
        Document("news", datetime(*posted.timetuple()[:3], tzinfo=UTC), "1", "announcements"): news,
    }
    readings = [read(one, list(readers_by_suffix()[".md"].read(text.encode()))) for one, text in documents.items()]
    days = {entry.title: entry.day for entry in CourseSchedule(readings, UTC, CalendarSettings(year=year)).deadlines}
    assert (days["Essay"], days["Poster"]) == (date(2027, 1, 20), date(2027, 1, 27))


def test_every_spelling_of_a_date_gives_that_day():
    chance = random.Random(1)
    spellings = ["%Y-%m-%d", "%B %-d, %Y", "%-d %b %Y", "%d-%b-%y", "%a, %b %d %Y", "%d/%m/%Y", "%Y-%m-%d 00:00:00"]
    for _ in range(200):
        day = WEDNESDAY + timedelta(chance.randrange(700))
        text = f'title,due\nEssay,"{day:{chance.choice(spellings)}}"\nPoster,"{day}"'
        assert (
            found(".csv", chance.choice([text, text.upper()]), date_order="day-first")[0][0].lower() == f"essay {day}"
        )


@pytest.mark.parametrize(
    ("question", "days"),
    [
        ("What is due next week?", (15, 21)),
        ("anything due this week", (8, 14)),
        ("what's due monday", (15, 15)),
        ("What is due next Friday?", (12, 19)),
        ("What is due on Tuesday next week?", (16, 16)),
        ("deadlines this weekend?", (13, 14)),
        ("What is due in the next two weeks?", (10, 24)),
        ("What's due on March 30?", (30, 30)),
        ("What's due the week of March 24?", (22, 28)),
        ("What is due in March?", (1, 31)),
        ("What is due in the last week of April?", (24, 30)),
        ("When is homework 3 due?", None),
        ("May I hand it in late?", None),
        ("What is due in week 5?", None),
    ],
)
def test_a_period_is_worked_out_by_date_arithmetic(question, days):
    found = [(period.first.day, period.last.day) for period, _, _ in periods_in(question, WEDNESDAY, Weeks())]
    assert found == ([days] if days else [])


def test_only_what_staff_confirmed_and_still_stands_is_reminded_of(bot):
    bot.command("set time-zone Pacific/Kiritimati", "instructor")
    bot.command("remove syllabus.md for good", "instructor")
    today = datetime.now(ZoneInfo("Pacific/Kiritimati")).date()
    tomorrow, later = today + timedelta(1), today + timedelta(40)
    bot.add("plan.csv", f"title,due\nEssay,{tomorrow} 11:59 PM\nPoster,{later}\n")
    bot.add("hidden.csv", f"title,due\nSurprise,{tomorrow}\nOther,{later}\n", staff_only=True)
    bot.switch_on("calendar", remind_hours=49)
    assert "Staff have not confirmed" in bot.ask("What is due tomorrow?").text
    bot.command("remind on", "ann")
    bot.run_job("remind")
    assert not bot.sent()
    assert "Only staff" in bot.command("deadlines confirm all")
    assert "List them first" in bot.command("deadlines confirm all", "instructor")
    assert "Surprise" not in bot.command("deadlines", "instructor")
    assert "Deadlines that stand: 2" in bot.command("deadlines confirm all", "instructor")
    answer = bot.ask("What is due tomorrow?")
    assert f"Essay on {tomorrow:%A, %B} {tomorrow.day} at 23:59. Staff have confirmed" in answer.text
    assert "Poster" not in answer.text and answer.sources[0].text == answer.text

    bot.command("due", "bo")
    for _ in range(2):
        bot.run_job("remind")
    assert [(person, "Essay" in text) for person, text in bot.sent()] == [("ann", True)]

    bot.add("news.md", f"The essay is now due on {later:%B} {later.day}, {later.year}.")
    assert "Essay, whose date is in doubt" in bot.command("due tomorrow")
    bot.run_job("unconfirmed")
    assert "wait for your word: 1" in bot.sent()[-1][1]
    bot.command("hide plan.csv", "instructor")
    assert "Poster" not in bot.command("due")
