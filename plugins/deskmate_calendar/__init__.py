"""Deadlines from calendars, schedules and syllabi. Only those that staff have confirmed send reminders."""

from datetime import UTC, timedelta, tzinfo
from typing import Any, Literal

from pydantic import BaseModel, Field

from deskmate.plugin import Command, Context, DeskmateError, Job, Reader, Tool, hookimpl
from deskmate_calendar.placing import subject_of
from deskmate_calendar.questions import EXAMPLES, needs_working_out, take_period, understood
from deskmate_calendar.replies import Replies
from deskmate_calendar.review import review
from deskmate_calendar.shelf import Shelf
from deskmate_calendar.telling import tell_staff
from deskmate_calendar.works import Calendar


class Settings(BaseModel):
    date_order: Literal["ask", "month-first", "day-first"] = "ask"
    year: int = Field(default=0, ge=0, le=2200)
    """In which the fullest schedule's first date lies, if it does not say. With 0, it is worked out."""
    remind_hours: float = Field(default=24, gt=0, le=336)


def answer(context: Context, text: str) -> str | None:
    shelf, has_confirmed = Shelf(context), any(context.storage.get("verdicts", {}).values())
    # Most questions on a date end here, before any document is read.
    if not (has_confirmed or needs_working_out(text, context.now().date()) or shelf.counts_weeks()):
        return None
    calendar = Calendar.of(context, shelf)
    question = understood(context, calendar, text) if calendar.schedule.has_dates else None
    return Replies(context, calendar).to(question) if question else None


def due(context: Context, words: str) -> str:
    calendar = Calendar.of(context)
    period, rest = take_period(words, context.now().date(), calendar)
    if not period and rest.strip().lower() not in ("", "next", "soon"):
        raise DeskmateError("Write a time such as: due tomorrow, due this week, or due in the next 10 days.")
    return Replies(context, calendar).listing(period)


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
    """One that fell due while the bot was down goes out late, as long as it is still of use."""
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
    return [Settings]


@hookimpl
def deskmate_readers() -> list[Reader]:
    return [Reader((".ics",), _read_ics, takes_zone=True)]


@hookimpl
def deskmate_commands() -> list[Command]:
    return [
        Command("due", "what is due, as in: due next week", due),
        Command("remind", "on or off, for a message before each deadline", remind),
        Command("deadlines", "confirm the deadlines that I have found", review, for_staff=True),
    ]


@hookimpl
def deskmate_jobs() -> list[Job]:
    return [Job("remind", "every 5 minutes", send_reminders), Job("unconfirmed", "every hour", tell_staff)]


@hookimpl
def deskmate_tools() -> list[Tool]:
    return [Tool("deadlines", EXAMPLES["near"], answer)]
