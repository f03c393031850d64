"""Weighs feedback, and brings together all that was said on one question."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.learning.feedback import Feedback
from deskmate.text import words

STAFF_WEIGHT = 3.0  # A student's is 1.
STUDENT_CAP, STAFF_CAP = 10, 300  # Ratings. Whoever gives more has that weight spread over all of theirs.
_STUDENTS_ON_ONE_ANSWER = 2.0  # However many they are, they weigh less than one of the staff.


@dataclass(frozen=True)
class Judged:
    text: str
    weight: float
    """Above 0 if it was rated up, below if down, and 0 if it was only ranked."""
    is_by_staff: bool
    quote: str


@dataclass(frozen=True)
class Topic:
    course_id: int | None
    question: str
    passages: Sequence[str]
    answers: Sequence[Judged]
    pairs: Sequence[tuple[int, int, float]]
    """Winner, loser and weight."""
    people: frozenset[int]
    count: float
    """Of its ratings, after each person's cap."""
    family: str = ""
    """Paraphrases share one."""

    @property
    def digest(self) -> str:
        return digest_of(self.question)

    @property
    def reference(self) -> Judged | None:
        """The latest answer for which staff vouch."""
        return next((a for a in reversed(self.answers) if a.is_by_staff and a.weight > 0), None)


def digest_of(question: str) -> str:
    return hashlib.sha256(" ".join(words(question)).encode()).hexdigest()[:16]


def topics_in(records: Sequence[Feedback]) -> list[Topic]:
    """In the order in which they first came up."""
    given = Counter(record.rater for record in records)
    grouped: dict[object, list[tuple[Feedback, float]]] = defaultdict(list)
    for record in records:
        share = min((STAFF_CAP if record.is_staff else STUDENT_CAP) / given[record.rater], 1) if record.rater else 1
        grouped[record.course_id, digest_of(record.question), *record.passages].append((record, share))
    topics = map(_topic, grouped.values())
    return [topic for topic in topics if topic.pairs or any(answer.weight for answer in topic.answers)]


def _topic(shared: Sequence[tuple[Feedback, float]]) -> Topic:
    texts = list(dict.fromkeys(answer for record, _ in shared for answer in record.answers))
    votes: dict[tuple[int, ...], list[tuple[bool, float]]] = defaultdict(list)  # On an answer, or on a pair.
    quotes: dict[str, str] = {}
    for record, share in shared:
        numbers = [texts.index(answer) for answer in record.answers]
        if record.is_up is not None:
            votes[numbers[0],].append((record.is_staff, share if record.is_up else -share))
            quotes[record.answers[0]] = record.quote or quotes.get(record.answers[0], "")
        for winner, loser in ((numbers[winner], numbers[loser]) for winner, loser in record.preferences):
            # A ranking of many answers is still one person's word on one question.
            vote = share * (len(numbers) - 1) / max(len(record.preferences), len(numbers) - 1)
            votes[min(winner, loser), max(winner, loser)].append((record.is_staff, vote if winner < loser else -vote))
    weights = {subject: _net(cast) for subject, cast in votes.items()}
    answers = [
        Judged(text, weights.get((n,), 0), any(is_staff for is_staff, _ in votes.get((n,), ())), quotes.get(text, ""))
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
    return Topic(first.course_id, first.question, first.passages, answers, pairs, people, sum(s for _, s in shared))


def _net(votes: Sequence[tuple[bool, float]]) -> float:
    """Where staff have spoken, students are not counted."""
    of_staff = [vote for is_staff, vote in votes if is_staff]
    total, most = (sum(of_staff), 1) if of_staff else (sum(vote for _, vote in votes), _STUDENTS_ON_ONE_ANSWER)
    return round(max(min(total, most), -most) * (STAFF_WEIGHT if of_staff else 1), 4)
