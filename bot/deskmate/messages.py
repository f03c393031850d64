"""Plain data that crosses the seams between parts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any


class Audience(StrEnum):
    STUDENTS = "students"
    STAFF = "staff"


class Outcome(StrEnum):
    ANSWERED = "answered"
    UNSURE = "unsure"
    NOT_FOUND = "not_found"
    GENERAL = "general"
    REFUSED = "refused"
    CLARIFY = "clarify"
    """The bot asks back for the one fact that decides the answer."""

    @property
    def shows_quote(self) -> bool:
        return self in (Outcome.ANSWERED, Outcome.CLARIFY, Outcome.UNSURE)


class Role(StrEnum):
    """A part of `deskmate up`. They meet only in Postgres."""

    GATEWAY = "gateway"
    ANSWERS = "answers"
    BACKGROUND = "background"


class Rating(StrEnum):
    UP = "up"
    DOWN = "down"


@dataclass(frozen=True)
class Identity:
    """A person as one platform knows them."""

    platform: str
    user: str

    @property
    def id(self) -> str:
        return f"{self.platform}:{self.user}"


@dataclass(frozen=True)
class Question:
    text: str
    asker: Identity
    course_id: int | None
    """None when there is no course, and so no document."""
    thread: str
    """Questions with the same platform, course and thread are one conversation."""
    audience: Audience = Audience.STUDENTS
    """Who can read the reply, whoever asks."""
    has_unread_files: bool = False


@dataclass(frozen=True)
class AnswerSource:
    passage_id: int
    document: str
    location: str
    heading: str
    text: str
    lines: range = range(0)
    """Those of the passage that `text` holds."""
    first_line: int = 0
    """Counted from the start of the document."""
    code_lines: frozenset[int] = frozenset()
    """Which lines of `text` are code."""
    cited: bool = False
    part: int | None = None
    """If it is quoted, for which part of the question, from 0."""
    superseded: bool = False
    """It is quoted only to show what a newer text has changed."""
    left_out: tuple[str, ...] = ()
    """What could not be read on its page or in its section: "a chart"."""

    @property
    def citation(self) -> str:
        return f"{self.document}, {self.location}"

    def followed_by(self, other: "AnswerSource") -> "AnswerSource | None":
        """Both as one, if the other goes on where this one ends, on the same page."""
        count = self.text.count("\n") + 1
        if (other.citation, other.first_line) != (self.citation, self.first_line + count):
            return None
        code_lines = self.code_lines | {count + number for number in other.code_lines}
        return replace(self, text=f"{self.text}\n{other.text}", code_lines=code_lines)


def quotes_among(sources: Sequence[AnswerSource]) -> list[AnswerSource]:
    """What the student is shown of the documents, in order."""
    quotes: list[AnswerSource] = []
    for source in (source for source in sources if source.part is not None):
        joined = quotes[-1].followed_by(source) if quotes and quotes[-1].superseded == source.superseded else None
        quotes = [*quotes[:-1], joined] if joined else [*quotes, source]
    return quotes


@dataclass(frozen=True)
class Timings:
    """Seconds since the question was stored."""

    quote_s: float | None = None
    first_token_s: float | None = None
    total_s: float | None = None


@dataclass(frozen=True)
class Answer:
    id: int
    question_id: int
    outcome: Outcome
    text: str
    """The model's checked sentences, or our own words when we decline. Empty if the quote stands alone."""
    confidence: float
    sources: tuple[AnswerSource, ...]
    """Best first, whatever the outcome."""
    finished: bool
    timings: Timings = field(default_factory=Timings)
    notes: tuple[str, ...] = ()
    ruling_id: int | None = None
    """Of the staff's answer that this one repeats."""
    is_overruled: bool = False
    """Staff have since corrected or retracted it."""

    @property
    def quotes(self) -> list[AnswerSource]:
        return quotes_among(self.sources)

    @property
    def quote(self) -> str:
        return "\n…\n".join(quote.text for quote in self.quotes)


@dataclass(frozen=True)
class Quote:
    """The outcome and its evidence, known before the model runs."""

    answer: Answer


@dataclass(frozen=True)
class Sentence:
    """Generated text that passed its check, with the white space that follows it."""

    text: str


@dataclass(frozen=True)
class Done:
    answer: Answer


def source_json(source: AnswerSource) -> dict[str, Any]:
    return {
        "document": source.document,
        "location": source.location,
        "heading": source.heading,
        "text": source.text,
        "cited": source.cited,
        "superseded": source.superseded,
    }


def answer_json(answer: Answer, question_id: object = None) -> dict[str, Any]:
    return {
        "id": answer.question_id if question_id is None else question_id,
        "answer_id": answer.id,
        "outcome": answer.outcome,
        "answer": answer.text,
        "quote": answer.quote,
        "confidence": round(answer.confidence, 4),
        "sources": [source_json(source) for source in answer.sources],
        "timings": asdict(answer.timings),
        "notes": answer.notes,
    }
