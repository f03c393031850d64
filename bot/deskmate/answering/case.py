"""The state of one question as it passes through the steps, with helpers that run the model for it."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from deskmate.answering.evidence import Evidence
from deskmate.answering.history import Turn
from deskmate.answering.prompts import Prompt
from deskmate.answering.records import StoredQuestion, Writing
from deskmate.courses.rules import Rules
from deskmate.inference.calibration import Features, softmax
from deskmate.inference.encoders import Encoders, Vector
from deskmate.inference.engine.protocol import Engine, EngineStopped, Generation
from deskmate.inference.registry import Model, Tuning
from deskmate.text import printable, sentence_ends


@dataclass(frozen=True)
class Lookalike:
    """A question that staff have ruled on, which only the language model can tell from the one that was asked."""

    asked: str
    ruled: str
    ticket_id: int


@dataclass
class Case:
    question: StoredQuestion
    turns: Sequence[Turn]
    rules: Rules
    tuning: Tuning
    engine: Engine
    encoders: Encoders
    reuses: bool = True
    """Whether an answer that staff gave to the same question may be given."""
    vector: Vector | None = None
    """The embedding of the message. The steps fill in this field and those below it."""
    language: str | None = None
    """The code of the message's language, if it is not that of the documents."""
    english: str = ""
    """The model's translation of such a message."""
    found: list[Evidence] = field(default_factory=list)
    lookalikes: list[Lookalike] = field(default_factory=list)
    """The nearest first."""
    prompts: list[Prompt] = field(default_factory=list)
    """The prompts from which the model wrote the reply."""
    adapter: Model | None = None
    dropped: list[str] = field(default_factory=list)
    """Sentences that failed their check."""
    signals: Features | None = None
    """What the final confidence was computed from."""
    first_token_s: float | None = None
    is_cut_short: bool = False

    @property
    def message(self) -> str:
        return self.english or self.question.text

    @property
    def writing(self) -> Writing | None:
        if not self.prompts:
            return None
        return Writing(
            self.prompts[-1].template.version,
            self.engine.model_name + (f" with {self.adapter.name}" if self.adapter else ""),
            [line.passage.id for prompt in self.prompts for line in prompt.lines],
            [turn.answer_id for prompt in self.prompts for turn in prompt.turns],
            self.first_token_s,
        )

    async def chances(self, generation: Generation, words: Sequence[str]) -> dict[str, float]:
        """How likely the model is to begin with each word, if it has to take one of them."""
        weights = await self.engine.weigh(self._adapted(generation), words)
        self.first_token_s = self.first_token_s or self.question.age
        return dict(zip(words, softmax(weights), strict=True))

    async def text(self, generation: Generation) -> str:
        """The whole reply, or nothing if it was cut short."""
        written = "".join([sentence async for sentence in self.sentences(generation)])
        return "" if self.is_cut_short else written.strip()

    async def sentences(self, generation: Generation) -> AsyncGenerator[str, None]:
        """Sentences and lines as they complete. `is_cut_short` is set before a last one that may be incomplete."""
        pending, tokens, self.is_cut_short = "", 0, False
        try:
            async with aclosing(self.engine.generate(self._adapted(generation))) as pieces:
                async for piece in pieces:
                    tokens += 1
                    self.first_token_s = self.first_token_s or self.question.age
                    pending += printable(piece)
                    while ends := sentence_ends(pending) + [m.end() for m in re.finditer(r"\n(?=[^\n])", pending)]:
                        yield pending[: min(ends)]
                        pending = pending[min(ends) :]
            self.is_cut_short = tokens == generation.max_tokens
        except EngineStopped:
            self.is_cut_short = True
        if pending:
            yield pending

    def _adapted(self, generation: Generation) -> Generation:
        return replace(generation, adapter=str(self.adapter.path) if self.adapter else None)
