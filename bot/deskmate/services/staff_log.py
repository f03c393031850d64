"""Reads the log of what a course's staff have done. `Actor.log` writes it."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from deskmate.app import App
from deskmate.messages import Identity
from deskmate.services import sql
from deskmate.services.actor import Actor


@dataclass(frozen=True)
class LogEntry:
    at: datetime
    who: str
    action: str
    old_value: str | None
    new_value: str | None

    @property
    def change(self) -> str:
        """The rest of the action's sentence, such as " from “hints” to “refuse”". Empty if it changed no value."""
        if self.new_value is None:
            return ""
        old, new = (f"“{value}”" if value else "nothing" for value in (self.old_value, self.new_value))
        return f" from {old} to {new}"


async def log_entries(
    app: App, actor: Actor, course_id: int, *, count: int, skip: int = 0, changes_only: bool = False
) -> list[LogEntry]:
    """The entries, newest first. `changes_only` leaves out those that changed no setting, switch, mode or role."""
    async with actor.as_staff(app.pool, course_id) as connection:
        rows = await sql.logged_actions(
            connection, course_id=course_id, count=count, skip=skip, changes_only=changes_only
        )
    people = list({tuple(row[role] or ()) for row in rows for role in ("actor", "subject")})
    found = await asyncio.gather(*(app.name_of(Identity(*person) if person else None) for person in people))
    names = dict(zip(people, found, strict=True))
    return [
        LogEntry(
            row["at"],
            names[tuple(row["actor"] or ())],
            f"{row['action']} of {names[tuple(row['subject'])]}" if row["subject"] else row["action"],
            row["old_value"],
            row["new_value"],
        )
        for row in rows
    ]
