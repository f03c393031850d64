"""Answers questions on deadlines, and sends reminders of those that staff have confirmed.

extract.py finds the dates in each document, resolve.py turns them into days, and course_calendar.py groups them by
piece of work. questions.py parses a question, and replies.py answers it.
"""

from collections.abc import Callable
from datetime import UTC, timedelta, tzinfo
from typing import Any, Literal

from pydantic import BaseModel, Field

from deskmate.plugin import Command, ConsolePage, Context, DeskmateError, Job, Reader, Tool, hookimpl
from deskmate_calendar import page
from deskmate_calendar.cache import DateCache
from deskmate_calendar.course_calendar import Calendar
from deskmate_calendar.questions import EXAMPLES, needs_working_out, parse_question, take_period
from deskmate_calendar.replies import ReplyWriter
from deskmate_calendar.resolve import subject_of
from deskmate_calendar.review import review
from deskmate_calendar.staff_alerts import tell_staff


class CalendarSettings(BaseModel):
    date_order: Literal["ask", "month-first", "day-first"] = Field(
        default="ask", description="How to read a date such as 03/04, if the documents do not make that clear."
    )
    year: int = Field(
        default=0,
        ge=0,
        le=2200,
        description="The year in which a schedule without years starts. With 0 or nothing, it is worked out.",
    )
    remind_hours: float = Field(
        default=24, gt=0, le=336, description="How many hours before a deadline its reminder is sent."
    )


def answer(context: Context, text: str) -> str | None:
    cache, has_confirmed = DateCache(context), any(context.storage.get("verdicts", {}).values())
    # Most questions on a date end here, before any document is read.
    if not (has_confirmed or needs_working_out(text, context.now().date()) or cache.counts_weeks()):
        return None
    calendar = Calendar.of(context, cache)
    question = parse_question(context, calendar, text) if calendar.schedule.has_dates else None
    return ReplyWriter(context, calendar).to(question) if question else None


def corrections_of(context: Context, quoted: str) -> str:
    """The dates that staff have put in place of those in a quote."""
    if not context.storage.get("corrections"):
        return ""
    calendar, words = Calendar.of(context), " ".join(quoted.split())
    return " ".join(
        f"Staff have corrected this text: the date for {entry.title} is {entry.when}."
        for entry in calendar.all
        if entry.is_redated and calendar.verdict(entry) and " ".join(entry.line.text.split()) in words
    )


def due(context: Context, words: str) -> str:
    calendar = Calendar.of(context)
    period, rest = take_period(words, context.now().date(), calendar)
    if not period and rest.strip().lower() not in ("", "next", "soon"):
        raise DeskmateError("Write a time such as: due tomorrow, due this week, or due in the next 10 days.")
    return ReplyWriter(context, calendar).listing(period)


def remind(context: Context, words: str) -> str:
    own = context.storage_of(context.asker.id if context.asker else "")
    if words.lower() == "off":
        own.clear()
        return "I won't remind you."
    if words.lower() != "on":
        raise DeskmateError(f"Reminders are {'on' if own else 'off'} for you. Write remind on, or remind off.")
    own["remind"] = True
    return f"I'll write to you {context.settings.remind_hours:g} hours before each deadline. To stop that: remind off"


def send_reminders(context: Context) -> None:
    """A reminder that was missed while the bot was down goes out late, unless its deadline has passed."""
    if not (people := context.people()):
        return
    now, lead = context.now().astimezone(UTC), timedelta(hours=context.settings.remind_hours)
    for deadline in Calendar.of(context).standing:
        if deadline.starts(context.zone) - lead <= now < deadline.ends(context.zone):
            for person in people:
                text = f"A reminder for {context.course}. {deadline}\nTo stop these: /deskmate remind off"
                context.send(
                    text,
                    to=person,
                    once=f"{subject_of(deadline.short_title or deadline.title)} {deadline.day} {deadline.clock}",
                )


def _read_ics(data: bytes, zone: tzinfo | None = None) -> Any:
    from deskmate_calendar.ics import read_ics

    return read_ics(data, zone)


@hookimpl
def deskmate_settings() -> list[type[BaseModel]]:
    return [CalendarSettings]


@hookimpl
def deskmate_readers() -> list[Reader]:
    return [Reader((".ics",), _read_ics, takes_zone=True)]


@hookimpl
def deskmate_commands() -> list[Command]:
    return [
        Command("due", "what is due, as in: due next week", due),
        Command("remind", "on or off, for a message before each deadline", remind),
        Command("deadlines", "confirm or correct the deadlines that I have found", review, for_staff=True),
    ]


@hookimpl
def deskmate_errata() -> list[Callable[[Context, str], str]]:
    return [corrections_of]


@hookimpl
def deskmate_pages() -> list[ConsolePage]:
    return [ConsolePage("deadlines", "Deadlines", page.show, page.submit, page.waiting)]


@hookimpl
def deskmate_jobs() -> list[Job]:
    return [Job("remind", "every 5 minutes", send_reminders), Job("unconfirmed", "every hour", tell_staff)]


@hookimpl
def deskmate_tools() -> list[Tool]:
    return [Tool("deadlines", EXAMPLES["near"], answer)]
