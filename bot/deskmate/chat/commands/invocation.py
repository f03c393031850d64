"""One use of a command: who typed it, where, and so for which course."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskmate.app import App
from deskmate.courses.people import courses_seen_in
from deskmate.courses.rules import Rules, rules_of
from deskmate.courses.staff import courses_run_by
from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError
from deskmate.messages import Identity
from deskmate.services.actor import NOT_STAFF, Actor

_LISTED_CHARACTERS = 3000


@dataclass(frozen=True)
class Call:
    app: App
    person: Identity
    channel: str | None
    words: str
    """All after the command's name."""

    @property
    def actor(self) -> Actor:
        return Actor(self.person)

    async def course_id(self) -> int | None:
        """The channel's or the only one, or else the person's latest."""
        async with self.app.pool.connection() as connection:
            own = [*await courses_seen_in(connection, self.person), *await courses_run_by(connection, self.person)]
            course_id = next(iter(own), None)
            with suppress(DeskmateError):
                binding = await self.app.channels.in_effect(connection, self.person.platform, self.channel or "")
                course_id = binding.course_id
        return course_id

    async def rules(self) -> Rules:
        course_id = await self.course_id()
        async with self.app.pool.connection() as connection:
            return await rules_of(connection, course_id)

    async def staffed_course(self, connection: Connection) -> tuple[int, Rules]:
        """The channel's course, or else the person's only one, or in a direct message the one that they chose."""
        runs = await courses_run_by(connection, self.person)
        if binding := await self.app.channels.bound(connection, self.person.platform, self.channel or ""):
            candidates = [binding.course_id]
        else:
            seen = [] if self.channel else await courses_seen_in(connection, self.person)
            candidates = [*runs] if len(runs) == 1 else [course_id for course_id in seen if course_id in runs]
            if runs and not candidates:
                raise DeskmateError(
                    "You are staff in several courses. Do this in a channel of the one that you mean, or in a direct "
                    "message after /deskmate course NAME."
                )
        if not candidates or candidates[0] is None or candidates[0] not in runs:
            raise DeskmateError(NOT_STAFF)
        return candidates[0], await rules_of(connection, candidates[0])


def listed(lines: Sequence[str]) -> str:
    """As many as one message holds."""
    shown: list[str] = []
    room = _LISTED_CHARACTERS
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            return "\n".join([*shown, f"And {len(lines) - len(shown)} more."])
        shown.append(line)
    return "\n".join(shown)
