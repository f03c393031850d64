"""Deadlines from calendars, schedules and syllabi. Students get only those that staff have confirmed."""

from datetime import UTC, timedelta, tzinfo
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from deskmate.plugin import Command, Context, DeskmateError, Job, Reader, hookimpl
from deskmate_calendar.confirmed import Calendar, review
from deskmate_calendar.periods import period_in


class Settings(BaseModel):
    date_order: Literal["ask", "month-first", "day-first"] = "ask"
    year: int = Field(default=0, ge=0, le=2200)
    """In which a document's first date lies, if it does not say. With 0, it is worked out."""
    remind_hours: float = Field(default=24, gt=0, le=336)


def due_in(context: Context, question: str) -> str | None:
    if not (period := period_in(question, context.now().date())):
        return None
    return Calendar(context).listing(period)


def due(context: Context, words: str) -> str:
    if not period_in(question := f"what is due {words or 'next'}", context.now().date()):
        raise DeskmateError("Write a time such as: due tomorrow, due this week, or due in the next 10 days.")
    return due_in(context, question) or "Staff have not confirmed any deadline yet. Ask me about one by its name."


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
    for deadline in Calendar(context).standing:
        if deadline.starts(context.zone) - lead <= now < deadline.ends(context.zone):
            for person in people:
                text = f"A reminder for {context.course}. {deadline}\nTo stop these: /deskmate remind off"
                context.send(text, to=person, once=f"{deadline.subject} {deadline.day} {deadline.clock}")


def tell_staff(context: Context) -> None:
    calendar = Calendar(context)
    if count := sum(deadline.day >= context.now().date() for deadline in calendar.unconfirmed):
        text = f"Deadlines in {context.course} that wait for your word: {count}. See them with /deskmate deadlines"
        context.send(text, once=str(max(deadline.written_at for deadline in calendar.unconfirmed)))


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
def deskmate_tools() -> list[Any]:
    from langchain_core.tools import InjectedToolArg, tool

    @tool
    def deadlines(question: str, context: Annotated[Context, InjectedToolArg]) -> str | None:
        """Lists what is due in some period.

        Examples:
        What is due next week?
        Is anything due tomorrow?
        Do we have any deadlines this week?
        What's the next deadline?
        What do I have to hand in by Friday?
        Which assignments are due in the next 10 days?
        What's coming up this month?
        Show me the upcoming deadlines
        anything I need to submit today
        """
        return due_in(context, question)

    return [deadlines]
