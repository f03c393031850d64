"""Plain data that crosses the seams between parts."""

from dataclasses import dataclass, field
from enum import StrEnum


class Audience(StrEnum):
    STUDENTS = "students"
    STAFF = "staff"


class Outcome(StrEnum):
    ANSWERED = "answered"
    UNSURE = "unsure"
    NOT_FOUND = "not_found"
    GENERAL = "general"
    REFUSED = "refused"

    @property
    def shows_quote(self) -> bool:
        return self in (Outcome.ANSWERED, Outcome.UNSURE)

    @property
    def needs_model(self) -> bool:
        return self in (Outcome.ANSWERED, Outcome.GENERAL)


class Rating(StrEnum):
    UP = "up"
    DOWN = "down"


@dataclass(frozen=True)
class Identity:
    """A person as one platform knows them."""

    platform: str
    user: str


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
class Source:
    passage_id: int
    document: str
    location: str
    heading: str
    text: str
    cited: bool = False

    @property
    def citation(self) -> str:
        return f"{self.document}, {self.location}"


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
    sources: tuple[Source, ...]
    """Best first, whatever the outcome."""
    finished: bool
    timings: Timings = field(default_factory=Timings)
    notes: tuple[str, ...] = ()

    @property
    def quote(self) -> Source | None:
        return self.sources[0] if self.outcome.shows_quote and self.sources else None

    @property
    def other_citations(self) -> list[str]:
        """Where the text drew on, besides the quote."""
        cited = dict.fromkeys(source.citation for source in self.sources if source.cited)
        return list(cited)[1:]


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
