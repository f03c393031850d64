"""Reads a course's gaps, and closes their questions. It runs no model, and its cost does not grow with the course."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from deskmate.db.pool import Connection
from deskmate.gaps import sql

QUESTIONS_READ = 1000  # The list is made from this many of the newest questions that still lack an answer.
ASKED_IN_PRIVATE = "(asked in private)"


@dataclass(frozen=True)
class GapQuestion:
    question_id: int
    gap: int
    wording: str
    """The question as it stands alone. It may be private, so it is for search and never for showing."""
    shown: str | None
    """The wording that staff may read. None for a direct message that was not sent on to them."""
    person_id: int
    asked_at: datetime
    is_declined: bool
    downs: int
    is_waiting: bool
    """Whether somebody has sent it to staff, and waits for their reply."""
    searched_in: str | None


@dataclass(frozen=True)
class Gap:
    number: int
    questions: Sequence[GapQuestion]
    """The newest first."""

    @property
    def wordings(self) -> list[str]:
        """What staff may read of the questions: the most asked first, and among equals the earliest."""
        counts = Counter(one.shown for one in reversed(self.questions) if one.shown)
        return [wording for wording, _ in counts.most_common()]

    @property
    def question(self) -> str | None:
        return next(iter(self.wordings), None)

    @property
    def people(self) -> int:
        return len({one.person_id for one in self.questions})

    @property
    def declined(self) -> int:
        return sum(one.is_declined for one in self.questions)

    @property
    def rated_down(self) -> int:
        return sum(one.downs for one in self.questions)

    @property
    def waiting(self) -> int:
        return sum(one.is_waiting for one in self.questions)

    @property
    def last_asked_at(self) -> datetime:
        return max(one.asked_at for one in self.questions)


async def gaps_in(connection: Connection, course_id: int, days: int | None = None) -> list[Gap]:
    """The gaps that most people asked about come first. With `days`, only the questions of that time count."""
    since, by_gap = datetime.now(UTC) - timedelta(days or 0), defaultdict(list)
    for row in await sql.listed_questions(connection, course_id=course_id, most=QUESTIONS_READ):
        if days is None or row["asked_at"] > since:
            by_gap[row["gap"]].append(GapQuestion(**row))
    gaps = [Gap(number, questions) for number, questions in by_gap.items()]
    return sorted(gaps, key=lambda gap: (-gap.people, -gap.rated_down))


async def questions_to_close(
    connection: Connection, course_id: int, gap: Gap, without: Collection[str] = (), seen: int | None = None
) -> list[int]:
    """The ids of the gap's questions, also of those too old to be listed.

    It leaves out the wordings in `without`, and new wordings that came after the question `seen`.
    """
    known = {one.shown for one in gap.questions if seen is None or one.question_id <= seen}
    kept = {one.question_id for one in gap.questions if one.shown in without or one.shown not in known}
    return [
        one
        for one in await sql.unclosed_questions_in(connection, course_id=course_id, gap=gap.number)
        if one not in kept
    ]


async def close_as_answered(connection: Connection, question_ids: Sequence[int], ruling_id: int) -> None:
    await sql.answer_questions(connection, question_ids=list(question_ids), ruling_id=ruling_id)


async def close_as_dismissed(connection: Connection, question_ids: Sequence[int]) -> None:
    await sql.close_questions(connection, question_ids=list(question_ids), closed_as="dismissed")
