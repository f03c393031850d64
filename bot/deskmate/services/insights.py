"""A course's answers and ratings, counted by week."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from deskmate.courses.rules import rules_of
from deskmate.db.pool import Connection, fetch_all, fetch_value

WAITS = {2: "under 2 s", 5: "2 to 5 s", 15: "5 to 15 s", 60: "15 to 60 s", None: "over 60 s"}
_BUCKET = (
    f"CASE {' '.join(f'WHEN total_s < {s} THEN {label!r}' for s, label in WAITS.items() if s)} ELSE {WAITS[None]!r} END"
)
_SETTLED = "asked_at < now() - interval '15 minutes'"  # By then it has been answered, or never will be.


def _counted(condition: str) -> str:
    """A topic is the section that search found first. Where it found nothing, or was not asked, there is none."""
    return f"""
        SELECT date_trunc('week', asked_at AT TIME ZONE %(zone)s)::date AS week, measure, label, count(*)
        FROM questions JOIN answers ON question_id = questions.id,
            LATERAL (VALUES ('outcome', outcome), ('wait', CASE WHEN total_s IS NOT NULL THEN {_BUCKET} END),
                            ('topic', (SELECT coalesce(nullif(regexp_replace(heading, '^.* › ', ''), ''), name)
                                       FROM answer_sources JOIN passages ON passages.id = passage_id
                                           JOIN versions ON versions.id = passages.version_id
                                           JOIN documents ON documents.id = document_id
                                       WHERE answer_id = answers.id AND rank = 0 AND cited))) _ (measure, label)
        WHERE course_id = %(course_id)s AND label IS NOT NULL AND {condition} GROUP BY 1, 2, 3"""


@dataclass(frozen=True)
class Tally:
    week: date
    """Its Monday."""
    measure: str
    """outcome, wait, topic or rating."""
    label: str
    count: int


async def _scope(connection: Connection, course_id: int) -> dict[str, object]:
    return {"course_id": course_id, "zone": str((await rules_of(connection, course_id)).zone)}


async def update_tallies(connection: Connection, course_id: int) -> int:
    """Adds the questions that have settled to the stored counts. Gives the id of the last."""
    since: int = await fetch_value(
        connection, "SELECT tallied_until FROM courses WHERE id = %s FOR NO KEY UPDATE", [course_id]
    )
    until: int = await fetch_value(
        connection,
        f"""SELECT coalesce(min(id) FILTER (WHERE NOT {_SETTLED}) - 1, max(id), %(since)s) FROM questions
            WHERE course_id = %(course_id)s AND id > %(since)s""",
        {"course_id": course_id, "since": since},
    )
    if until > since:
        await connection.execute(
            f"""INSERT INTO tallies SELECT %(course_id)s, * FROM (
                    {_counted("questions.id > %(since)s AND questions.id <= %(until)s")}) counted
                ON CONFLICT (course_id, week, measure, label) DO UPDATE SET count = tallies.count + excluded.count""",
            await _scope(connection, course_id) | {"since": since, "until": until},
        )
        await connection.execute("UPDATE courses SET tallied_until = %s WHERE id = %s", [until, course_id])
    return until


async def tallies_of(connection: Connection, course_id: int) -> list[Tally]:
    rows = await fetch_all(
        connection,
        f"""SELECT week, measure, label, sum(count)::integer AS count FROM (
                SELECT week, measure, label, count FROM tallies WHERE course_id = %(course_id)s
                UNION ALL {_counted("questions.id > %(since)s")}
                UNION ALL SELECT date_trunc('week', rated_at AT TIME ZONE %(zone)s)::date, 'rating', rating, count(*)
                    FROM ratings WHERE course_id = %(course_id)s GROUP BY 1, 3) every
            GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
        await _scope(connection, course_id) | {"since": await update_tallies(connection, course_id)},
    )
    return [Tally(**row) for row in rows]


async def recent_counts(connection: Connection, course_id: int, days: int) -> dict[str, Counter[str]]:
    """By measure."""
    query, counts = _counted("asked_at > now() - %(days)s * interval '1 day'"), defaultdict[str, Counter[str]](Counter)
    for row in await fetch_all(connection, query, await _scope(connection, course_id) | {"days": days}):
        counts[row["measure"]][row["label"]] += row["count"]
    return counts
