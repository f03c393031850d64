"""Groups feedback by question, and turns the votes into a weight for each answer and each pair of answers."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.learning.feedback import Feedback
from deskmate.text import words

STAFF_WEIGHT = 3.0  # A student's is 1.
STUDENT_CAP, STAFF_CAP = 10, 300  # Somebody who gives more ratings than this has that much weight in total.
_STUDENTS_ON_ONE_ANSWER = 2.0  # The most that all students together weigh, which is less than one of the staff.


@dataclass(frozen=True)
class RatedAnswer:
    text: str
    weight: float
    """Above 0 if it was rated up, below if down, and 0 if it was only ranked."""
    is_by_staff: bool
    quote: str


@dataclass(frozen=True)
class RatedQuestion:
    course_id: int | None
    text: str
    passages: Sequence[str]
    answers: Sequence[RatedAnswer]
    pairs: Sequence[tuple[int, int, float]]
    """The indices of the preferred and of the rejected answer, and the weight of that preference."""
    people: frozenset[int]
    count: float
    """The number of its ratings, after each person's cap."""
    family: str = ""
    """The same for all paraphrases of a question, which stay on one side of the train and test split."""

    @property
    def digest(self) -> str:
        return digest_of(self.text)

    @property
    def reference(self) -> RatedAnswer | None:
        """The latest answer that staff wrote or approved."""
        return next((a for a in reversed(self.answers) if a.is_by_staff and a.weight > 0), None)


def digest_of(question: str) -> str:
    return hashlib.sha256(" ".join(words(question)).encode()).hexdigest()[:16]


def group_by_question(records: Sequence[Feedback]) -> list[RatedQuestion]:
    """The questions come in the order of their first rating."""
    given = Counter(record.rater for record in records)
    grouped: dict[object, list[tuple[Feedback, float]]] = defaultdict(list)
    for record in records:
        share = min((STAFF_CAP if record.is_staff else STUDENT_CAP) / given[record.rater], 1) if record.rater else 1
        grouped[record.course_id, digest_of(record.question), *record.passages].append((record, share))
    questions = map(_merged, grouped.values())
    return [question for question in questions if question.pairs or any(answer.weight for answer in question.answers)]


def _merged(shared: Sequence[tuple[Feedback, float]]) -> RatedQuestion:
    texts = list(dict.fromkeys(answer for record, _ in shared for answer in record.answers))
    votes: dict[tuple[int, ...], list[tuple[bool, float]]] = defaultdict(list)  # On an answer, or on a pair.
    quotes: dict[str, str] = {}
    for record, share in shared:
        numbers = [texts.index(answer) for answer in record.answers]
        if record.is_up is not None:
            votes[numbers[0],].append((record.is_staff, share if record.is_up else -share))
            quotes[record.answers[0]] = record.quote or quotes.get(record.answers[0], "")
        for winner, loser in ((numbers[winner], numbers[loser]) for winner, loser in record.preferences):
            # A ranking of n answers yields many pairs, which share the weight of n - 1 votes.
            vote = share * (len(numbers) - 1) / max(len(record.preferences), len(numbers) - 1)
            votes[min(winner, loser), max(winner, loser)].append((record.is_staff, vote if winner < loser else -vote))
    weights = {subject: _net(cast) for subject, cast in votes.items()}
    answers = [
        RatedAnswer(
            text, weights.get((n,), 0), any(is_staff for is_staff, _ in votes.get((n,), ())), quotes.get(text, "")
        )
        for n, text in enumerate(texts)
    ]
    pairs = [
        (pair[0], pair[1], weight) if weight > 0 else (pair[1], pair[0], -weight)
        for pair, weight in weights.items()
        if len(set(pair)) == 2 and weight
    ]
    ranked = {frozenset(pair[:2]) for pair in pairs}
    pairs += [
        (winner, loser, min(up.weight, -down.weight))
        for winner, up in enumerate(answers)
        for loser, down in enumerate(answers)
        if up.weight > 0 > down.weight and {winner, loser} not in ranked
    ]
    first = shared[0][0]
    people = frozenset().union(*(record.people for record, _ in shared))
    return RatedQuestion(
        first.course_id, first.question, first.passages, answers, pairs, people, sum(s for _, s in shared)
    )


def _net(votes: Sequence[tuple[bool, float]]) -> float:
    """Adds up the votes, within the caps. Where staff have voted, students are not counted."""
    of_staff = [vote for is_staff, vote in votes if is_staff]
    total, most = (sum(of_staff), 1) if of_staff else (sum(vote for _, vote in votes), _STUDENTS_ON_ONE_ANSWER)
    return round(max(min(total, most), -most) * (STAFF_WEIGHT if of_staff else 1), 4)
