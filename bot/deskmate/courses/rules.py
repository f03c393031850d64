"""The settings that staff choose for a course, such as its profile, its policy on graded work and its time zone."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from enum import StrEnum
from functools import cache
from string import Template
from zoneinfo import ZoneInfo, available_timezones

from tzlocal import get_localzone

from deskmate.courses import sql
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError, FieldError
from deskmate.text import printable

MAX_TEXT_CHARACTERS = 1000


class Profile(StrEnum):
    COURSE = "course"
    TEAM = "team"


_TEAM_WORDS = {"course": "team", "Coursework": "Work", "student": "colleague", "instructor": "lead", "campus": "local"}
VOCABULARY: dict[str, dict[str, str]] = {
    Profile.COURSE: {slot: slot for slot in _TEAM_WORDS},
    Profile.TEAM: _TEAM_WORDS,
}
"""The word with which each profile fills a slot, such as `$student`, in the bot's messages and prompts."""


class GradedWork(StrEnum):
    EXPLAIN = "explain"
    HINTS = "hints"
    REFUSE = "refuse"


class Promotion(StrEnum):
    CONFIRM = "confirm"
    AUTOMATIC = "automatic"


@dataclass(frozen=True)
class Rules:
    name: str = ""
    profile: str = Profile.COURSE
    graded_work: str = GradedWork.HINTS
    prompt: str = ""
    support: str = ""
    time_zone: str = ""
    overdue_hours: float = 12
    promotion: str = Promotion.CONFIRM

    def say(self, message: Template | str, **values: object) -> str:
        """Fills the slots of one of the bot's own messages or prompts. A dollar sign is written `$$` there.

        People's text belongs in `values`, never in `message`. A constant that has slots is declared as a Template, so
        that mypy notices where it would be shown unfilled.
        """
        template = Template(message) if isinstance(message, str) else message
        return template.substitute(VOCABULARY[self.profile], **values)

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone) if self.time_zone else get_localzone()

    def described(self) -> list[str]:
        return [f"{name.replace('_', '-')}: {getattr(self, name) or 'none'}" for name in SETTINGS]

    def clock(self, when: datetime) -> str:
        return f"{when.astimezone(self.zone):%a %Y-%m-%d %H:%M %Z}"


async def rules_of(connection: Connection, course_id: int | None) -> Rules:
    return Rules(**await sql.rules(connection, course_id=course_id) or {})


async def change_rule(connection: Connection, course_id: int, setting: str, value: str) -> None:
    column = setting.lower().replace("-", "_")
    if column not in SETTINGS:
        raise DeskmateError(f"There is no such setting. Choose from {', '.join(SETTINGS).replace('_', '-')}.")
    try:
        checked = SETTINGS[column](printable(value).strip())
    except DeskmateError as error:
        raise FieldError(column, str(error)) from None
    await connection.execute(f"UPDATE courses SET {column} = %s WHERE id = %s", [checked, course_id])


def _one_of(choices: type[StrEnum]) -> Callable[[str], str]:
    def check(value: str) -> str:
        if value.lower() not in list(choices):
            raise DeskmateError(f"That setting is one of these: {', '.join(choices)}.")
        return value.lower()

    return check


def _text(value: str) -> str:
    if len(value) > MAX_TEXT_CHARACTERS:
        raise DeskmateError(f"That setting holds at most {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
    return "" if value.lower() == "none" else value


@cache
def time_zones() -> dict[str, str]:
    """Each zone's name, by its name in lower case."""
    return {name.lower(): name for name in available_timezones()} | {"none": "", "": ""}


def _zone(value: str) -> str:
    if (zone := time_zones().get(value.lower().replace(" ", "_"))) is None:
        raise DeskmateError("I don't know that time zone. Name it by region and city, as in America/New_York.")
    return zone


def _hours(value: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", value) or not float(value):
        raise DeskmateError("Give a number of hours above 0 and below 1000, such as 12 or 0.5.")
    return float(value)


SETTINGS: dict[str, Callable[[str], object]] = {
    "profile": _one_of(Profile),
    "graded_work": _one_of(GradedWork),
    "prompt": _text,
    "support": _text,
    "time_zone": _zone,
    "overdue_hours": _hours,
    "promotion": _one_of(Promotion),
}
