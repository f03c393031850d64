"""One use of a slash command: who typed it and where, and from that, which course it is about."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskmate.app import App
from deskmate.courses.people import courses_seen_in
from deskmate.courses.rules import Rules, rules_of
from deskmate.courses.staff import courses_run_by
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services.actor import NOT_STAFF, Actor

_LISTED_CHARACTERS = 3000


@dataclass(frozen=True)
class Invocation:
    app: App
    person: Identity
    channel: str | None
    words: str
    """The text after the subcommand's name."""

    @property
    def actor(self) -> Actor:
        return Actor(self.person)

    async def course_id(self) -> int | None:
        """The channel's course or the only course, or else the course in which the person was last seen."""
        async with self.app.pool.connection() as connection:
            own = [*await courses_seen_in(connection, self.person), *await courses_run_by(connection, self.person)]
            course_id = next(iter(own), None)
            with suppress(DeskmateError):
                binding = await self.app.channels.in_effect(connection, self.person.platform, self.channel or "")
                course_id = binding.course_id
        return course_id

    async def rules(self) -> Rules:
        return await self.app.pool.run(rules_of, await self.course_id())

    async def staffed_course(self) -> tuple[int, Rules]:
        """The course that a staff command is about. Raises DeskmateError unless the person is on its staff.

        It is the channel's course, or else the person's only one, or in a direct message the one that they chose.
        """
        async with self.app.pool.connection() as connection:
            staffed = await courses_run_by(connection, self.person)
            if binding := await self.app.channels.bound(connection, self.person.platform, self.channel or ""):
                course_id = binding.course_id
            elif len(staffed) > 1:
                seen = [] if self.channel else await courses_seen_in(connection, self.person)
                if not (course_id := next((one for one in seen if one in staffed), None)):
                    raise DeskmateError(
                        "You are staff in several courses. Do this in a channel of the one that you mean, or in a "
                        "direct message after /deskmate course NAME."
                    )
            else:
                course_id = next(iter(staffed), None)
            if course_id is None or course_id not in staffed:
                raise DeskmateError(NOT_STAFF)
            return course_id, await rules_of(connection, course_id)


def listed(lines: Sequence[str]) -> str:
    """Joins as many lines as fit in one chat message, and says how many were left out."""
    shown: list[str] = []
    room = _LISTED_CHARACTERS
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            return "\n".join([*shown, f"And {len(lines) - len(shown)} more."])
        shown.append(line)
    return "\n".join(shown)
