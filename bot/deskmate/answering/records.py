"""Questions and answers in the database. An answer refers to its passages and turns, and holds no prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

from deskmate.answering import wording
from deskmate.answering.intent import Intent
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection, fetch_one, fetch_value
from deskmate.documents.scope import Scope
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import EMBEDDER, Vector
from deskmate.messages import Answer, Audience, Outcome, Question, Source, Timings
from deskmate.search.citations import load_citations, store_citations
from deskmate.text import printable

MAX_QUESTION_CHARACTERS = 200_000
MAX_NAME_CHARACTERS = 200


class Erased(LookupError):
    """The question was deleted, or was edited and has no answer yet."""


@dataclass(frozen=True)
class StoredQuestion:
    id: int
    person_id: int
    course_id: int | None
    platform: str
    thread: str
    audience: Audience
    text: str
    has_unread_files: bool
    asked_at: datetime

    @classmethod
    def of(cls, row: dict[str, Any]) -> "StoredQuestion":
        return replace(
            cls(**{field.name: row[field.name] for field in fields(cls)}), audience=Audience(row["audience"])
        )

    @property
    def scope(self) -> Scope:
        return Scope(self.course_id, self.audience)

    @property
    def age(self) -> float:
        return round((datetime.now(UTC) - self.asked_at).total_seconds(), 3)


@dataclass(frozen=True)
class Decision:
    intent: Intent
    outcome: Outcome
    confidence: float
    sources: Sequence[Source]
    text: str = ""
    notes: Sequence[str] = ()
    needs_model: bool = False
    ruling_id: int | None = None
    tool: Sequence[str] | None = None
    """The plugin and the tool whose result the text is. If the text only rests on that result, it comes third."""


@dataclass(frozen=True)
class Writing:
    """How the model came to write a reply."""

    prompt_version: str
    model: str
    passage_ids: list[int]
    turn_ids: list[int]
    first_token_s: float | None


def check_question(text: str) -> None:
    if not printable(text).strip():
        raise DeskmateError("The question is empty. Type what you would like to know.")
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise DeskmateError(f"The question has more than {MAX_QUESTION_CHARACTERS:,} characters. Send a shorter one.")


async def store_question(connection: Connection, question: Question, asked_at: datetime | None = None) -> int:
    check_question(question.text)
    if len(question.thread) > MAX_NAME_CHARACTERS:
        raise DeskmateError(f"A thread's name has at most {MAX_NAME_CHARACTERS} characters. Choose a shorter one.")
    question_id: int = await fetch_value(
        connection,
        """INSERT INTO questions (person_id, course_id, platform, thread, audience, text, has_unread_files, asked_at)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s) RETURNING id""",
        [
            await person_id_of(connection, question.asker),
            question.course_id,
            question.asker.platform,
            printable(question.thread),
            question.audience,
            printable(question.text).strip(),
            question.has_unread_files,
            asked_at or datetime.now(UTC),
        ],
    )
    return question_id


async def load_question(connection: Connection, question_id: int) -> StoredQuestion:
    if not (row := await fetch_one(connection, "SELECT * FROM questions WHERE id = %s", [question_id])):
        raise Erased(question_id)
    return StoredQuestion.of(row)


async def store_decision(
    connection: Connection, question: StoredQuestion, decision: Decision, vector: Vector, *, finished: bool
) -> None:
    """Does nothing if the question has an answer already."""
    age = question.age
    answer_id = await fetch_value(
        connection,
        """INSERT INTO answers (question_id, intent, outcome, confidence, text, notes, embedder, question_embedding,
                                quote_s, total_s, ruling_id, tool)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING id""",
        [
            *(question.id, decision.intent, decision.outcome, decision.confidence, decision.text),
            list(decision.notes),
            *(EMBEDDER, vector, age, age if finished else None, decision.ruling_id, decision.tool),
        ],
    )
    if answer_id:
        await store_citations(connection, "answer", answer_id, decision.sources)


async def store_final(
    connection: Connection, question: StoredQuestion, decision: Decision | None, writing: Writing | None
) -> None:
    """Finishes the answer, unless it is finished. A decision takes the place of the one that needed no model."""
    query = "UPDATE answers SET total_s = %s WHERE question_id = %s AND total_s IS NULL RETURNING id"
    if not ((answer_id := await fetch_value(connection, query, [question.age, question.id])) and decision):
        return
    await connection.execute(
        """UPDATE answers SET intent = %(intent)s, outcome = %(outcome)s, confidence = %(confidence)s, text = %(text)s,
               notes = %(notes)s, ruling_id = %(ruling_id)s, tool = %(tool)s WHERE id = %(id)s""",
        {**vars(decision), "notes": list(decision.notes), "id": answer_id},
    )
    await connection.execute("DELETE FROM answer_sources WHERE answer_id = %s", [answer_id])
    await store_citations(connection, "answer", answer_id, decision.sources)
    if writing:
        await connection.execute(
            """WITH marked AS (
                   UPDATE answer_sources SET prompted = true
                   WHERE answer_id = %(id)s AND passage_id = ANY(%(passage_ids)s))
               UPDATE answers SET model = %(model)s, prompt_version = %(prompt_version)s, turn_ids = %(turn_ids)s,
                   first_token_s = %(first_token_s)s WHERE id = %(id)s""",
            {**vars(writing), "id": answer_id},
        )


async def load_intent(connection: Connection, question: StoredQuestion) -> Intent:
    if not (
        intent := await fetch_value(connection, "SELECT intent FROM answers WHERE question_id = %s", [question.id])
    ):
        raise Erased(question.id)
    return Intent(intent)


async def load_vector(connection: Connection, question: StoredQuestion) -> Vector:
    stored = await fetch_value(
        connection, "SELECT question_embedding FROM answers WHERE question_id = %s", [question.id]
    )
    vector: Vector = stored.to_numpy()
    return vector


async def load_answer(connection: Connection, question: StoredQuestion) -> Answer:
    """The answer as it may be shown now. It is withdrawn if a passage that it cites can no longer be read."""
    row = await fetch_one(connection, "SELECT * FROM answers WHERE question_id = %s", [question.id])
    if not row:
        raise Erased(question.id)
    cited = await load_citations(connection, "answer", row["id"], question.audience)
    tool = [*row["tool"], row["text"]] if row["tool"] else None
    results = [Source(0, tool[0], tool[1], "", tool[2], cited=True)] if tool else []
    # Until the model has had its turn, "not found" is not said.
    is_pending = row["total_s"] is None and not Outcome(row["outcome"]).shows_quote
    answer = Answer(
        row["id"],
        question.id,
        Outcome(row["outcome"]),
        "" if is_pending else row["text"],
        row["confidence"],
        (*cited.sources, *results),
        finished=row["total_s"] is not None,
        timings=Timings(row["quote_s"], row["first_token_s"], row["total_s"]),
        notes=tuple(row["notes"]),
        ruling_id=row["ruling_id"],
        is_overruled=row["is_overruled"],
    )
    if cited.has_lost_quote:
        return replace(answer, outcome=Outcome.NOT_FOUND, text=wording.SOURCE_CHANGED, sources=(), notes=())
    return answer
