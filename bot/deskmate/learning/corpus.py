"""All that one course, or all courses together, may learn from: admitted, scrubbed, weighed and split."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deskmate.answering.follow_up import gist
from deskmate.db.pool import Connection, Pool
from deskmate.inference.encoders import EMBEDDER, Encoders
from deskmate.learning.feedback import STAFF_ONLY, Feedback, gather
from deskmate.learning.hidden import hold_hidden_text, public_text
from deskmate.learning.scrub import Scrubber
from deskmate.learning.split import families, is_held_out
from deskmate.learning.topics import Topic, topics_in

_CHARACTERS = 3000  # Of an answer. No model here reads more.


@dataclass(frozen=True)
class Corpus:
    course_id: int | None
    topics: Sequence[Topic]
    left_out: Counter[str]

    @property
    def train(self) -> list[Topic]:
        return [topic for topic in self.topics if not is_held_out(topic.family)]

    @property
    def held_out(self) -> list[Topic]:
        return [topic for topic in self.topics if is_held_out(topic.family)]

    def for_generator(self) -> "Corpus":
        """A model that writes could repeat one course's facts in another, so a shared one learns none of them."""
        own = [topic for topic in self.topics if topic.course_id in (self.course_id, None)]
        others = Counter({"belong to one course (train it with --course)": len(self.topics) - len(own)})
        return replace(self, topics=own, left_out=self.left_out + others)


async def load_corpus(
    pool: Pool, encoders: Encoders, course_id: int | None, admitted: Sequence[str], *, is_safety: bool = False
) -> Corpus:
    async with pool.connection() as connection:
        records, left_out = await gather(connection, course_id, admitted, is_safety=is_safety)
        clean = await _cleaned(connection, encoders, records, course_id) if records else []
    left_out += Counter({STAFF_ONLY: len(records) - len(clean)})
    topics = topics_in(clean)
    embedder = encoders.embedder(EMBEDDER)
    vectors = np.array(await asyncio.gather(*(embedder.question(topic.question) for topic in topics)))
    found = families([topic.digest for topic in topics], vectors)
    left_out += Counter({"are close to both a held-out question and one for training": found.count(None)})
    placed = [replace(topic, family=family) for topic, family in zip(topics, found, strict=True) if family]
    return Corpus(course_id, placed, left_out)


async def _cleaned(
    connection: Connection, encoders: Encoders, records: Sequence[Feedback], scope: int | None
) -> list[Feedback]:
    """What holds for every course counts as that of the course in scope."""
    ranks = await asyncio.to_thread(encoders.entailment.vocabulary)
    by_course: dict[int | None, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        by_course[record.course_id].append(index)
    clean: dict[int, Feedback] = {}
    for course_id, indices in by_course.items():
        own = [replace(_shortened(records[index]), course_id=course_id or scope) for index in indices]
        texts = ["\n".join([record.question, *record.answers, *record.passages]) for record in own]
        hidden = await hold_hidden_text(connection, course_id, texts)
        scrubber = Scrubber(ranks, await public_text(connection, course_id or scope))
        clean |= {indices[n]: _scrubbed(record, scrubber) for n, record in enumerate(own) if n not in hidden}
    return [clean[index] for index in sorted(clean)]


def _shortened(record: Feedback) -> Feedback:
    answers, passages = ([text[:_CHARACTERS] for text in texts] for texts in (record.answers, record.passages[:16]))
    return replace(record, question=gist(record.question), answers=answers, passages=passages)


def _scrubbed(record: Feedback, scrubber: Scrubber) -> Feedback:
    """As one text, so that a name which the question gives away goes from the answers too."""
    joined = "\n\0".join([record.question, *record.answers])
    question, *answers = scrubber.scrub(joined, "\n".join(record.passages)).split("\n\0")
    return replace(record, question=question, answers=answers)
