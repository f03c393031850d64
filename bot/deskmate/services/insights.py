"""Counts a course's answers and ratings by week. The counts are stored, so that they outlive expired questions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection
from deskmate.services import sql
from deskmate.tickets.lesson_files import PLATFORMS

WAIT_LABELS = ["under 2 s", "2 to 5 s", "5 to 15 s", "15 to 60 s", "over 60 s"]
_WAIT_LIMITS = [2, 5, 15, 60]


@dataclass(frozen=True)
class Tally:
    week: date
    """The Monday on which the week starts."""
    measure: str
    """What is counted: outcome, wait, topic or rating."""
    label: str
    count: int


async def _parameters(connection: Connection, course_id: int) -> dict[str, object]:
    zone = str((await rules_of(connection, course_id)).zone)
    return {"course_id": course_id, "zone": zone, "wait_labels": WAIT_LABELS, "wait_limits": _WAIT_LIMITS}


async def update_tallies(connection: Connection, course_id: int) -> int:
    """Adds the questions whose answers are final to the stored counts. Returns the id of the last one counted."""
    since = await sql.lock_tallies(connection, course_id=course_id)
    until: int = await sql.last_final_question(connection, course_id=course_id, since=since)
    if until > since:
        await sql.add_tallies(connection, since=since, until=until, **await _parameters(connection, course_id))
    return until


async def tallies_of(connection: Connection, course_id: int) -> list[Tally]:
    since = await update_tallies(connection, course_id)
    rows = await sql.tallies(connection, since=since, **await _parameters(connection, course_id))
    return [Tally(**row) for row in rows]


async def recent_counts(connection: Connection, course_id: int, days: int) -> dict[str, Counter[str]]:
    """For each measure, the count of each label over the last `days`."""
    counts = defaultdict[str, Counter[str]](Counter)
    for row in await sql.recent_tallies(connection, days=days, **await _parameters(connection, course_id)):
        counts[row["measure"]][row["label"]] += row["count"]
    return counts


async def unpermitted_ratings(connection: Connection, course_id: int, admitted: Sequence[str]) -> list[str]:
    """For each chat platform whose ratings may not be trained on, a note of how many they are and what to do."""
    barred = [platform for platform in PLATFORMS if platform not in admitted]
    return [
        f"Training leaves out {count} rating{'s' * (count != 1)} from {name.title()}, whose terms restrict it. "
        f'Once {name.title()} has given its permission, the operator adds "{name}" to the setting learning.origins.'
        for row in await sql.ratings_by_platform(connection, course_id=course_id, platforms=barred)
        for name, count in [row.values()]
    ]
