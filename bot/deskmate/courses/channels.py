"""Which course a chat channel belongs to, and what the bot does there."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from deskmate.courses.catalog import course_id_of, real_courses
from deskmate.db.pool import Connection, fetch_all, fetch_one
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
    """None only where there is no course at all."""
    purpose: str = Purpose.QUESTIONS
    mode: str = Mode.MENTIONS


class Channels:
    """What staff bound from chat goes before `configured`, the courses' names by channel in the settings."""

    def __init__(self, configured: Mapping[str, str]) -> None:
        self._configured = configured

    async def bound(self, connection: Connection, platform: str, channel: str) -> Binding | None:
        query = "SELECT * FROM channels WHERE platform = %s AND channel = %s"
        if row := await fetch_one(connection, query, [platform, channel]):
            return Binding(**row)
        if channel not in self._configured:
            return None
        if course_id := await course_id_of(connection, self._configured[channel]):
            return Binding(platform, channel, course_id)
        raise DeskmateError("This channel's course has no documents yet. Please ask staff.")

    async def in_effect(self, connection: Connection, platform: str, channel: str) -> Binding:
        """With a single course, every channel uses it."""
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
        """The settings name no platform, so some of these may be another's."""
        rows = await fetch_all(connection, "SELECT * FROM channels WHERE platform = %s", [platform])
        bindings = {row["channel"]: Binding(**row) for row in rows}
        for channel in self._configured.keys() - bindings.keys():
            if course_id := await course_id_of(connection, self._configured[channel]):
                bindings[channel] = Binding(platform, channel, course_id)
        return list(bindings.values())


async def staff_channels(connection: Connection, course_id: int | None) -> list[Binding]:
    return [binding for binding in await channels_of(connection, course_id) if binding.purpose == Purpose.STAFF]


async def channels_of(connection: Connection, course_id: int | None) -> list[Binding]:
    query = "SELECT * FROM channels WHERE course_id = %s ORDER BY 1, 2"
    return [Binding(**row) for row in await fetch_all(connection, query, [course_id])]


async def bind(connection: Connection, binding: Binding) -> None:
    await connection.execute(
        """INSERT INTO channels VALUES (%(platform)s, %(channel)s, %(course_id)s, %(purpose)s, %(mode)s)
           ON CONFLICT (platform, channel)
           DO UPDATE SET course_id = excluded.course_id, purpose = excluded.purpose, mode = excluded.mode""",
        vars(binding),
    )


async def unbind(connection: Connection, platform: str, channel: str) -> bool:
    deleted = await connection.execute("DELETE FROM channels WHERE platform = %s AND channel = %s", [platform, channel])
    return bool(deleted.rowcount)
