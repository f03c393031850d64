"""Finds staff-only and unreleased text in feedback, where somebody may have pasted it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskmate.courses.access import READABLE_PASSAGES
from deskmate.db.pool import Connection, fetch_all
from deskmate.text import words

_RUN = 6  # Words in a row.
_SHORTEST_LINE = 3  # "Problem 2: 42" is a whole solution.
Run = tuple[str, ...]


async def public_text(connection: Connection, course_id: int | None) -> str:
    query = f"SELECT heading, text FROM ({READABLE_PASSAGES}) readable"
    rows = await fetch_all(connection, query, {"course_id": course_id, "audience": "students"})
    return "\n".join(f"{row['heading']}\n{row['text']}" for row in rows)


async def hold_hidden_text(connection: Connection, course_id: int | None, texts: Sequence[str]) -> set[int]:
    """Which of the texts do. Those of no course are held against every course."""
    query = "SELECT id FROM courses WHERE id = coalesce(%s, id)"
    holders: dict[Run, set[int]] = defaultdict(set)
    found: set[int] = set()
    for course in await fetch_all(connection, query, [course_id]):
        rows = await fetch_all(
            connection,
            f"""SELECT text FROM passages JOIN documents USING (version_id) WHERE course_id = %(course_id)s
                AND passages.id NOT IN (SELECT id FROM ({READABLE_PASSAGES}) readable)""",
            {"course_id": course["id"], "audience": "students"},
        )
        if not rows:
            continue
        if not holders:
            for index, text in enumerate(texts):
                for run in _all_runs(text):
                    holders[run].add(index)
        lines = (words(line) for row in rows for line in row["text"].split("\n"))
        hidden = (run for line in lines if len(line) >= _SHORTEST_LINE for run in _runs(line, min(len(line), _RUN)))
        if copied := {run for run in hidden if run in holders}:
            copied.difference_update(_all_runs(await public_text(connection, course["id"])))
            found.update(*(holders[run] for run in copied))
    return found


def _all_runs(text: str) -> Iterator[Run]:
    found = words(text)
    return (run for length in range(_SHORTEST_LINE, _RUN + 1) for run in _runs(found, length))


def _runs(found: Sequence[str], length: int) -> Iterator[Run]:
    return (tuple(found[start : start + length]) for start in range(len(found) - length + 1))
