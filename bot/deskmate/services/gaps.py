"""What the documents lack: like questions that were declined or rated down, by how many people asked."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from deskmate.db.pool import Connection, fetch_all
from deskmate.learning.split import PARAPHRASE_FROM
from deskmate.tickets.personal import is_personal

QUESTIONS_READ = 1000  # The newest.


@dataclass(frozen=True)
class Gap:
    question: str | None
    """None if it was only asked in direct messages that were not sent on."""
    people: int
    declined: int
    rated_down: int
    last_asked_at: datetime


async def gaps_in(connection: Connection, course_id: int | None, days: int = 3650) -> list[Gap]:
    rows = await fetch_all(
        connection,
        f"""SELECT questions.text, questions.person_id, asked_at, question_embedding,
                   outcome IN ('not_found', 'unsure') AS is_declined,
                   (SELECT count(*) FROM ratings WHERE answer_id = answers.id AND rating = 'down') AS downs,
                   NOT EXISTS (SELECT FROM inbox WHERE question_id = questions.id AND home_channel IS NULL)
                       OR EXISTS (SELECT FROM referrals WHERE question_id = questions.id) AS is_open
            FROM questions JOIN answers ON question_id = questions.id
            WHERE course_id = %s AND asked_at > now() - %s * interval '1 day' AND intent IN ('course', 'concept')
              AND (outcome IN ('not_found', 'unsure')
                   OR EXISTS (SELECT FROM ratings WHERE answer_id = answers.id AND rating = 'down'))
              AND NOT EXISTS (SELECT FROM referrals LEFT JOIN tickets ON tickets.id = ticket_id
                              WHERE question_id = questions.id AND (is_personal OR tickets.person_id IS NOT NULL))
            ORDER BY questions.id DESC LIMIT {QUESTIONS_READ}""",
        [course_id, days],
    )
    rows = [row for row in rows if not is_personal(row["text"], row["question_embedding"].to_numpy())]
    vectors = np.array([row["question_embedding"].to_numpy() for row in rows])
    is_free, gaps = np.ones(len(rows), bool), []
    for first in range(len(rows)):
        if is_free[first]:
            members = np.flatnonzero(is_free & (vectors @ vectors[first] >= PARAPHRASE_FROM))
            is_free[members] = False
            alike = [rows[member] for member in members]
            wording = next((row["text"] for row in alike if row["is_open"]), None)
            counts = (sum(row[name] for row in alike) for name in ("is_declined", "downs"))
            gaps.append(
                Gap(wording, len({row["person_id"] for row in alike}), next(counts), next(counts), alike[0]["asked_at"])
            )
    return sorted(gaps, key=lambda gap: (-gap.people, -gap.rated_down))
