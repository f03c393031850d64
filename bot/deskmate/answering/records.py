"""Questions and answers in the database. An answer refers to its passages and turns, and holds no prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

from deskmate.answering import sql, wording
from deskmate.answering.intent import Intent
from deskmate.courses.people import person_id_of
from deskmate.db.pool import Connection
from deskmate.documents.scope import Scope
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import EMBEDDER, Vector
from deskmate.messages import Answer, AnswerSource, Audience, Outcome, Question, Timings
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
    """A reply with its outcome and sources, before it is stored."""

    intent: Intent
    outcome: Outcome
    confidence: float
    sources: Sequence[AnswerSource]
    text: str = ""
    notes: Sequence[str] = ()
    needs_model: bool = False
    ruling_id: int | None = None
    tool: Sequence[str] | None = None
    """The names of the plugin and tool that gave the text, followed by their result if the model reworded it."""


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
    question_id: int = await sql.insert_question(
        connection,
        person_id=await person_id_of(connection, question.asker),
        course_id=question.course_id,
        platform=question.asker.platform,
        thread=printable(question.thread),
        audience=question.audience,
        text=printable(question.text).strip(),
        has_unread_files=question.has_unread_files,
        asked_at=asked_at or datetime.now(UTC),
    )
    return question_id


async def load_question(connection: Connection, question_id: int) -> StoredQuestion:
    if not (row := await sql.question(connection, id=question_id)):
        raise Erased(question_id)
    return StoredQuestion.of(row)


async def store_decision(
    connection: Connection, question: StoredQuestion, decision: Decision, vector: Vector, *, finished: bool
) -> None:
    """Does nothing if the question has an answer already."""
    about = {"question_id": question.id, "embedder": EMBEDDER, "vector": vector, "age": question.age}
    answer_id = await sql.insert_answer(connection, **about, **_columns(decision), finished=finished)
    if answer_id:
        await store_citations(connection, "answer", answer_id, decision.sources)


async def store_final(
    connection: Connection, question: StoredQuestion, decision: Decision | None, writing: Writing | None
) -> None:
    """Finishes the answer, unless it is finished. A decision takes the place of the one that needed no model."""
    answer_id = await sql.finish_answer(connection, question_id=question.id, age=question.age)
    if not (answer_id and decision):
        return
    await sql.replace_decision(connection, id=answer_id, **_columns(decision))
    await store_citations(connection, "answer", answer_id, decision.sources)
    if writing:
        await sql.record_writing(connection, id=answer_id, **vars(writing))


def _columns(decision: Decision) -> dict[str, Any]:
    return {**vars(decision), "notes": list(decision.notes)}


async def _answer_row(connection: Connection, question: StoredQuestion) -> dict[str, Any]:
    if not (row := await sql.answer_to(connection, question_id=question.id)):
        raise Erased(question.id)
    return dict(row)


async def load_intent(connection: Connection, question: StoredQuestion) -> Intent:
    return Intent((await _answer_row(connection, question))["intent"])


async def load_vector(connection: Connection, question: StoredQuestion) -> Vector:
    vector: Vector = (await _answer_row(connection, question))["question_embedding"].to_numpy()
    return vector


def left_out_notes(sources: Sequence[AnswerSource]) -> list[str]:
    """Warns of what could not be read beside a quote, such as a chart."""
    partly_read = (source for source in sources if source.cited and source.left_out)
    return list(dict.fromkeys(wording.LEFT_OUT.format(" or ".join(s.left_out), s.citation) for s in partly_read))


async def load_answer(connection: Connection, question: StoredQuestion) -> Answer:
    """The answer as it may be shown now. It is withdrawn if a passage that it cites can no longer be read."""
    row = await _answer_row(connection, question)
    cited = await load_citations(connection, "answer", row["id"], question.audience)
    tool = [*row["tool"], row["text"]] if row["tool"] else None
    results = [AnswerSource(0, tool[0], tool[1], "", tool[2], cited=True)] if tool else []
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
        notes=(*row["notes"], *left_out_notes(cited.sources)),
        ruling_id=row["ruling_id"],
        is_overruled=row["is_overruled"],
    )
    if cited.has_lost_quote:
        return replace(answer, outcome=Outcome.NOT_FOUND, text=wording.SOURCE_CHANGED, sources=(), notes=())
    return answer
