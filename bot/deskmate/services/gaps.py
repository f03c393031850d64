"""Finds what the documents lack, by grouping similar questions that were declined or rated down."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from deskmate.db.pool import Connection
from deskmate.learning.corpus import PARAPHRASE_FROM
from deskmate.services import sql
from deskmate.tickets.personal import is_personal

QUESTIONS_READ = 1000  # Only the newest questions are grouped.
ASKED_IN_PRIVATE = "(asked in private)"


@dataclass(frozen=True)
class Gap:
    question: str | None
    """None if the question was only asked in direct messages that were not sent on to staff."""
    people: int
    declined: int
    rated_down: int
    last_asked_at: datetime


async def gaps_in(connection: Connection, course_id: int | None, days: int = 3650) -> list[Gap]:
    """The gaps that most people asked about come first."""
    rows = await sql.gap_questions(connection, course_id=course_id, days=days, most=QUESTIONS_READ)
    rows = [row for row in rows if not is_personal(row["text"], row["question_embedding"].to_numpy())]
    vectors = np.array([row["question_embedding"].to_numpy() for row in rows])
    is_ungrouped, gaps = np.ones(len(rows), bool), []
    for first in range(len(rows)):
        if is_ungrouped[first]:
            members = np.flatnonzero(is_ungrouped & (vectors @ vectors[first] >= PARAPHRASE_FROM))
            is_ungrouped[members] = False
            alike = [rows[member] for member in members]
            wording = next((row["text"] for row in alike if row["is_quotable"]), None)
            declined, downs = (sum(row[name] for row in alike) for name in ("is_declined", "downs"))
            gaps.append(Gap(wording, len({row["person_id"] for row in alike}), declined, downs, alike[0]["asked_at"]))
    return sorted(gaps, key=lambda gap: (-gap.people, -gap.rated_down))
