"""Saves an edit that was made on an earlier view of something, without wiping what others have changed since."""

from collections.abc import Mapping

from deskmate.db.pool import Connection
from deskmate.errors import DeskmateError


class Conflict(DeskmateError):
    """Somebody else has changed the same thing. Nothing was saved."""


async def lock_settings(connection: Connection, course_id: int) -> None:
    """Changes to a course's settings, staff and keys take turns, so that each is checked against the one before."""
    await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('settings ' || %s, 0))", [course_id])


def edited(wanted: Mapping[str, str], seen: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    """The fields to write: those that the person changed from what they had `seen`, and that differ from `present`.

    Raises Conflict if somebody else has changed one of those. A field that is missing from `seen` is set outright.
    """
    changes = {name: value for name, value in wanted.items() if value not in (seen.get(name), present.get(name))}
    if clashes := [name for name in changes if name in seen and seen[name] != present.get(name)]:
        theirs = ", and ".join(f"{name.replace('_', ' ')} to “{present.get(name, '')}”" for name in clashes)
        raise Conflict(
            f"Nothing was saved. Since you opened this page, somebody else has set {theirs}. "
            "What you typed is still below. Save again to replace theirs."
        )
    return changes
