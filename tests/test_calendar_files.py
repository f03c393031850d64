"""Times in ICS files are quoted by the course's clock."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from conftest import add, enrol
from deskmate.messages import Audience
from deskmate.plugin import Document
from deskmate.services.actor import OPERATOR
from deskmate.services.courses import change_settings
from deskmate_calendar import CalendarSettings
from deskmate_calendar.extract import read as read_dates
from deskmate_calendar.ics import read_ics
from deskmate_calendar.resolve import CourseSchedule

NEW_YORK = ZoneInfo("America/New_York")
LATE = "DTSTART:20270313T045900Z"


def calendar(entry, head=""):
    lines = ["BEGIN:VCALENDAR", *head.split(), "BEGIN:VEVENT", "SUMMARY:HW1 due", *entry.split(), "END:VEVENT"]
    return "\r\n".join([*lines, "END:VCALENDAR"]).encode()


@pytest.mark.parametrize(
    ("entry", "head", "zone", "spelt"),
    [
        (LATE, "X-WR-TIMEZONE:Asia/Tokyo", NEW_YORK, "Friday, March 12, 2027 11:59 PM America/New_York"),
        (LATE, "X-WR-TIMEZONE:America/Chicago", None, "Friday, March 12, 2027 10:59 PM America/Chicago"),
        (LATE, "X-WR-TIMEZONE:../nowhere", NEW_YORK, "Friday, March 12, 2027 11:59 PM America/New_York"),
        (LATE, "", ZoneInfo("US/Pacific"), "Friday, March 12, 2027 8:59 PM UTC-08:00"),
        ("DTSTART;TZID=Asia/Tokyo:20270313T090000", "", NEW_YORK, "Friday, March 12, 2027 7:00 PM America/New_York"),
        ("DTSTART;TZID=Asia/Tokyo:20270313T090000", "X-WR-TIMEZONE:nowhere", None, "March 13, 2027 9:00 AM Asia/Tokyo"),
        ("DTSTART:20270312T235900", "", NEW_YORK, "Friday, March 12, 2027 11:59 PM"),
        ("DTSTART;VALUE=DATE:20270312 DTEND;VALUE=DATE:20270313", "", NEW_YORK, "date: Friday, March 12, 2027"),
        ("DTSTART:20270312T140000Z DURATION:PT2H", "", NEW_YORK, "9:00 AM America/New_York | ends: 11:00 AM"),
    ],
)
def test_a_time_is_spelt_in_the_zone_that_is_nearest_to_the_course(entry, head, zone, spelt):
    [row] = read_ics(calendar(entry, head), zone)
    assert row.text.endswith(spelt)
    assert list(read_ics(calendar(entry, head).replace(b"\n", b""), zone)) == [row]


@pytest.mark.parametrize(
    ("entry", "deadlines"),
    [
        (f"{LATE} DTEND:20270313T055900Z", ["03-12 23:59"]),
        ("DTSTART:20270312T140000Z DTEND:20270312T160000Z", ["03-12 09:00"]),
        ("DTSTART;VALUE=DATE:20270308 DTEND;VALUE=DATE:20270313", ["03-12"]),
        ("DTSTART:20270308T140000Z DTEND:20270313T045900Z", ["03-12 23:59"]),
        ("DTSTART;VALUE=DATE:20270308 DTEND:20270313T045900Z", ["03-08"]),
        (f"{LATE} RDATE:20270320T035900Z,20270327T035900Z EXDATE:20270320T035900Z", ["03-12 23:59", "03-26 23:59"]),
        (f"{LATE} RDATE;VALUE=PERIOD:20270320T130000Z/P2D", ["03-12 23:59", "03-22 09:00"]),
        (
            "DTSTART;VALUE=DATE:20270301 RDATE;VALUE=DATE:20270308 RDATE;VALUE=DATE:20270315",
            ["03-01", "03-08", "03-15"],
        ),
    ],
)
def test_every_listed_date_is_a_deadline_and_a_span_of_days_is_due_at_its_end(entry, deadlines):
    document = Document("course.ics", datetime(2027, 1, 5, tzinfo=UTC), "1")
    schedule = CourseSchedule(
        [read_dates(document, list(read_ics(calendar(entry), NEW_YORK)))], NEW_YORK, CalendarSettings()
    )
    found, problems = schedule.deadlines, schedule.unread
    assert ([f"{one.day:%m-%d} {one.clock or ''}"[:11].strip() for one in found], problems) == (deadlines, [])


async def test_a_deadline_is_quoted_on_the_courses_day_also_if_the_zone_is_set_later(app):
    await add(app, "weather", "course.ICS", calendar(LATE))
    await add(app, "weather", "staff.ics", calendar("DTSTART:20270601T120000Z"), Audience.STAFF)
    student = await enrol(app, "weather")
    for zone, spelt in [("America/New_York", "March 12, 2027 11:59 PM"), ("Asia/Tokyo", "March 13, 2027 1:59 PM")]:
        await change_settings(app, OPERATOR, student.course_id, {"time-zone": zone})
        assert f"{spelt} {zone}" in (await student.quote("When is HW1 due?", thread=zone)).quote
    assert [document.audience for document in await app.library.documents()] == ["students", "staff"]
