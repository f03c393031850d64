"""Counts what each stage and its gate have against what they need, before anything is trained.

The counts need neither search nor a model, so the console can show them. They are upper limits: a rating may still turn
out to give no example, which the stage reports before its job starts.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from deskmate.inference.registry import Kind
from deskmate.learning.corpus import Corpus
from deskmate.learning.rated_questions import STUDENT_CAP, RatedQuestion
from deskmate.settings import Minimums


class Stage(StrEnum):
    """In the order in which they build on each other."""

    REWARD = "reward"
    RETRIEVER = "retriever"
    SFT = "sft"
    PPO = "ppo"
    PREFERENCE = "preference"
    SAFETY = "safety"

    @property
    def kind(self) -> Kind:
        """The kind of model that the stage ends with."""
        kinds = {Stage.REWARD: Kind.REWARD, Stage.RETRIEVER: Kind.RETRIEVER, Stage.SAFETY: Kind.SAFETY_ADAPTER}
        return kinds.get(self, Kind.ADAPTER)

    @property
    def must_be_named(self) -> bool:
        """Whether `train all` leaves it out, because docs/benchmarks.md shows no gain beyond noise."""
        return self in (Stage.RETRIEVER, Stage.PPO)


class NotReady(Exception):
    """A stage or the gate lacks data or an earlier model. The message completes "waiting for"."""


@dataclass(frozen=True)
class Need:
    what: str
    has: int
    needs: int

    @property
    def is_met(self) -> bool:
        return self.has >= self.needs

    def __str__(self) -> str:
        return f"{self.has} of {self.needs} {self.what}"

    def require(self) -> None:
        if not self.is_met:
            raise NotReady(f"{self.needs} {self.what}; it has {self.has}")


@dataclass(frozen=True)
class StageNeeds:
    stage: Stage
    training: Need
    gate: Need | None
    """None if the gate needs none of the course's data."""

    @property
    def in_all(self) -> str:
        """When `train all` runs the stage."""
        if self.stage.must_be_named:
            return "never"
        return "with a GPU, or on the schedule" if self.stage.kind.is_adapter else "always"


@dataclass(frozen=True)
class Readiness:
    stages: dict[Stage, StageNeeds]
    left_out: list[str]
    """Each a count with its reason."""


def readiness(corpus: Corpus, safety: Corpus, minimums: Minimums) -> Readiness:
    own = corpus.for_generator()
    searched = [question for question in corpus.questions if question.course_id]
    counts = {
        Stage.REWARD: Need("ratings", ratings_in(corpus.questions), minimums.reward),
        Stage.RETRIEVER: Need(
            "ratings (the model writes questions for the rest)", ratings_in(searched), minimums.retriever
        ),
        Stage.SFT: Need("answers from staff", ratings_in([q for q in own.train if q.reference]), minimums.sft),
        Stage.PPO: Need("ratings", ratings_in(own.train), minimums.ppo),
        Stage.PREFERENCE: Need("ratings", ratings_in(own.train), minimums.preference),
        Stage.SAFETY: Need("examples from `feedback import --safety`", len(safety.questions), 1),
    }
    stages = {
        stage: StageNeeds(stage, need, _gate_need(stage.kind, corpus, minimums)) for stage, need in counts.items()
    }
    return Readiness(stages, _left_out(corpus, own))


def ratings_in(questions: Sequence[RatedQuestion]) -> int:
    """After each person's cap. A question that is listed twice counts once."""
    return int(sum({id(question): question.count for question in questions}.values()) + 1e-6)


def gate_questions(kind: Kind, corpus: Corpus) -> list[RatedQuestion]:
    """The questions on which the gate can try a model of this kind, and judge it if staff have answered them."""
    questions = corpus.questions if kind is Kind.RETRIEVER else corpus.held_out
    return [question for question in questions if question.course_id or (kind.is_adapter and question.passages)]


def gate_need(kind: Kind, has: int, needs: int) -> Need:
    return Need(f"{'held-out ' * (kind is not Kind.RETRIEVER)}questions with an answer from staff", has, needs)


def _gate_need(kind: Kind, corpus: Corpus, minimums: Minimums) -> Need | None:
    if kind is Kind.SAFETY_ADAPTER:
        return None
    return gate_need(kind, sum(bool(q.reference) for q in gate_questions(kind, corpus)), minimums.gate)


def _left_out(corpus: Corpus, own: Corpus) -> list[str]:
    counts = corpus.left_out + Counter(
        {
            "questions are held out for the gate (one in five), except from the retriever": len(corpus.held_out),
            "questions belong to one course, and tune the language model only with --course": (
                len(corpus.questions) - len(own.questions)
            ),
            f"questions count for less, since one student's ratings count as {STUDENT_CAP} at most": sum(
                question.count < 1 for question in corpus.questions
            ),
        }
    )
    return [f"{count} {reason}" for reason, count in counts.most_common()]
