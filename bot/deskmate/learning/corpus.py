"""Builds the data that a course learns from: its feedback, without private text, weighed and split for testing."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deskmate.answering.follow_up import gist
from deskmate.db.pool import Connection, Pool
from deskmate.inference.encoders import EMBEDDER, Encoders, Vector
from deskmate.learning.feedback import STAFF_ONLY, Feedback, load_feedback
from deskmate.learning.leak_check import find_leaks, public_text
from deskmate.learning.rated_questions import RatedQuestion, group_by_question
from deskmate.learning.scrub import Scrubber

FOLDS = 5  # The first is held out. The retriever is quick to train, so its gate holds out each in turn.
PARAPHRASE_FROM = 0.93  # The cosine of two questions' e5 vectors.
_CHARACTERS = 3000  # Answers and passages are cut to this, since no model here reads more.


@dataclass(frozen=True)
class Corpus:
    course_id: int | None
    questions: Sequence[RatedQuestion]
    left_out: Counter[str]

    @property
    def train(self) -> list[RatedQuestion]:
        return [question for question in self.questions if not is_held_out(question.family)]

    @property
    def held_out(self) -> list[RatedQuestion]:
        return [question for question in self.questions if is_held_out(question.family)]

    def for_generator(self) -> "Corpus":
        """Keeps courses' facts out of a shared generator, which could repeat them in another course."""
        own = [question for question in self.questions if question.course_id in (self.course_id, None)]
        others = Counter({"belong to one course (train it with --course)": len(self.questions) - len(own)})
        return replace(self, questions=own, left_out=self.left_out + others)


async def load_corpus(
    pool: Pool, encoders: Encoders, course_id: int | None, admitted: Sequence[str], *, is_safety: bool = False
) -> Corpus:
    async with pool.connection() as connection:
        records, left_out = await load_feedback(connection, course_id, admitted, is_safety=is_safety)
        clean = await _cleaned(connection, encoders, records, course_id) if records else []
    left_out += Counter({STAFF_ONLY: len(records) - len(clean)})
    questions = group_by_question(clean)
    embedder = encoders.embedder(EMBEDDER)
    # One at a time, since the console loads the corpus too, and a student's question must not queue behind it.
    vectors = np.array([await embedder.question(question.text) for question in questions])
    found = families([question.digest for question in questions], vectors)
    left_out += Counter({"questions are close to two others that the gate must keep apart": found.count(None)})
    placed = [replace(question, family=family) for question, family in zip(questions, found, strict=True) if family]
    return Corpus(course_id, placed, left_out)


def fold_of(family: str) -> int:
    return int(family, 16) % FOLDS


def is_held_out(family: str) -> bool:
    return fold_of(family) == 0


def families(digests: Sequence[str], vectors: Vector) -> list[str | None]:
    """Gives each question the family of its closest earlier paraphrase, or else a new one, named by its digest.

    Only earlier questions count, so new ratings never move an old question across the split. A question that is close
    to questions of two folds gets None, and is not used.
    """
    found: list[str | None] = []
    is_used = np.zeros(len(digests), bool)
    for index, digest in enumerate(digests):
        cosines = vectors[:index] @ vectors[index]
        close = np.flatnonzero((cosines >= PARAPHRASE_FROM) & is_used[:index])
        related = [family for other in close[np.argsort(-cosines[close], kind="stable")] if (family := found[other])]
        found.append(None if len(set(map(fold_of, related))) > 1 else next(iter(related), digest))
        is_used[index] = found[-1] is not None
    return found


async def _cleaned(
    connection: Connection, encoders: Encoders, records: Sequence[Feedback], scope: int | None
) -> list[Feedback]:
    """Drops records that copy staff-only text, and scrubs the rest. One without a course joins the course `scope`."""
    ranks = await asyncio.to_thread(encoders.extractor.vocabulary)
    by_course: dict[int | None, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        by_course[record.course_id].append(index)
    clean: dict[int, Feedback] = {}
    for course_id, indices in by_course.items():
        own = [replace(_shortened(records[index]), course_id=course_id or scope) for index in indices]
        texts = ["\n".join([record.question, *record.answers, *record.passages]) for record in own]
        hidden = await find_leaks(connection, course_id, texts)
        scrubber = Scrubber(ranks, await public_text(connection, course_id or scope))
        clean |= {indices[n]: _scrubbed(record, scrubber) for n, record in enumerate(own) if n not in hidden}
    return [clean[index] for index in sorted(clean)]


def _shortened(record: Feedback) -> Feedback:
    answers, passages = ([text[:_CHARACTERS] for text in texts] for texts in (record.answers, record.passages[:16]))
    return replace(record, question=gist(record.question), answers=answers, passages=passages)


def _scrubbed(record: Feedback, scrubber: Scrubber) -> Feedback:
    """Scrubs the record as one text, so that a name which the question reveals is removed from the answers too."""
    joined = "\n\0".join([record.question, *record.answers])
    question, *answers = scrubber.scrub(joined, "\n".join(record.passages)).split("\n\0")
    return replace(record, question=question, answers=answers)
