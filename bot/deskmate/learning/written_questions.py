"""Has the language model write questions on a course's lines, for a retriever that has too few ratings."""

import math

from deskmate.answering.prompts import Prompt, gives_orders, template
from deskmate.courses.rules import rules_of
from deskmate.db.pool import Pool
from deskmate.documents.passages import Line, StoredPassage
from deskmate.documents.split import LineKind
from deskmate.learning import sql
from deskmate.learning.examples import ExampleBuilder
from deskmate.learning.rated_questions import RatedAnswer, RatedQuestion, digest_of
from deskmate.text import keywords, sentences

_REQUEST = "Ask one question on this."
_QUESTION_TOKENS = 40
_FEWEST_KEYWORDS = 4  # A shorter line holds too little to ask about.
_WEIGHT = 0.5  # Half of a student's rating.


async def written_questions(examples: ExampleBuilder, pool: Pool, scope: int | None, count: int) -> list[RatedQuestion]:
    """Up to about `count` questions, each with its line as the answer. With no course, all courses get a share."""
    courses, lines = await pool.run(sql.course_ids, course_id=scope), list[tuple[int, Line]]()
    for course_id in courses:
        limit = math.ceil(count / len(courses))
        for row in await pool.run(sql.sampled_passages, course_id=course_id, audience="students", limit=limit):
            if fitting := [line for line in StoredPassage.of(row).lines if _can_be_asked_about(line)]:
                lines.append((course_id, max(fitting, key=lambda line: len(keywords(line.text)))))

    async def step(chosen: tuple[int, Line]) -> RatedQuestion | None:
        course_id, line = chosen
        prompt = Prompt(template("quiz", await pool.run(rules_of, course_id)), _REQUEST, [line])
        reply = await examples.dry_run.complete(prompt.generation(_QUESTION_TOKENS))
        if not (text := next((sentence for sentence in sentences(reply) if sentence.endswith("?")), "")):
            return None
        answer = RatedAnswer(line.text, _WEIGHT, is_by_staff=False, quote=line.text)
        return RatedQuestion(course_id, text, (), [answer], (), frozenset(), 1, digest_of(text))

    return [question for question in await examples.each("Writing questions", lines, step) if question]


def _can_be_asked_about(line: Line) -> bool:
    is_prose = line.kind not in (LineKind.HEADING, LineKind.CODE)
    return is_prose and len(keywords(line.text)) >= _FEWEST_KEYWORDS and not gives_orders(line.text)
