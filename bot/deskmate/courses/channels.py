"""Which course a chat channel belongs to, and what the bot does there."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from deskmate.courses import sql
from deskmate.courses.catalog import course_id_of, real_courses
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError


class Purpose(StrEnum):
    QUESTIONS = "questions"
    STAFF = "staff"
    ANNOUNCEMENTS = "announcements"


class Mode(StrEnum):
    MENTIONS = "mentions"
    ALL = "all"
    DRAFTS = "drafts"


@dataclass(frozen=True)
class Binding:
    platform: str
    channel: str
    course_id: int | None
    """None only while the installation has no course."""
    purpose: str = Purpose.QUESTIONS
    mode: str = Mode.MENTIONS


class Channels:
    """Looks up bindings. One that staff made in chat overrides `configured`, the settings' course for each channel."""

    def __init__(self, configured: Mapping[str, str]) -> None:
        self._configured = configured

    async def bound(self, connection: Connection, platform: str, channel: str) -> Binding | None:
        if row := await sql.channel(connection, platform=platform, channel=channel):
            return Binding(**row)
        if channel not in self._configured:
            return None
        if course_id := await course_id_of(connection, self._configured[channel]):
            return Binding(platform, channel, course_id)
        raise DeskmateError("This channel's course has no documents yet. Please ask staff.")

    async def in_effect(self, connection: Connection, platform: str, channel: str) -> Binding:
        """The channel's binding. While there is only one course, an unbound channel belongs to it."""
        if binding := await self.bound(connection, platform, channel):
            return binding
        courses = await real_courses(connection)
        if len(courses) > 1:
            raise DeskmateError(
                f"I don't know which course this channel is for (its id is {channel}). "
                "Staff can tell me with: /deskmate bind COURSE"
            )
        return Binding(platform, channel, next(iter(courses.values()), None))

    async def all_on(self, connection: Connection, platform: str) -> list[Binding]:
        """The platform's bindings. Those from the settings name no platform, so they are listed for every one."""
        rows = await sql.channels(connection, platform=platform, course_id=None)
        bindings = {row["channel"]: Binding(**row) for row in rows}
        for channel in self._configured.keys() - bindings.keys():
            if course_id := await course_id_of(connection, self._configured[channel]):
                bindings[channel] = Binding(platform, channel, course_id)
        return list(bindings.values())


async def staff_channels(connection: Connection, course_id: int | None) -> list[Binding]:
    return [binding for binding in await channels_of(connection, course_id) if binding.purpose == Purpose.STAFF]


async def channels_of(connection: Connection, course_id: int | None) -> list[Binding]:
    return [Binding(**row) for row in await sql.channels(connection, platform=None, course_id=course_id)]
