"""What the conversation needs of a language model."""

from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, TypedDict


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True)
class Generation:
    messages: Sequence[Message]
    max_tokens: int
    """With none, the prompt is only read, when there is nothing else to do."""
    fixed_messages: int = 0
    """How many leading messages are the same in every request, so that their state is worth keeping."""
    temperature: float = 0.0
    seed: int = 0
    adapter: str | None = None
    """The path of a LoRA adapter."""
    shared_characters: int | None = None
    """How much of the last message is passages, whose state is worth keeping. None in a thread of general replies."""
    begun: str = ""
    """What has been written of the reply."""
    is_continued: bool = False
    """Another request will begin with this whole prompt, so its state is kept for a while."""


class EngineStopped(Exception):
    """The model failed, or stopped before the end of its reply."""


class Engine(Protocol):
    @property
    def model_name(self) -> str: ...

    @property
    def totals(self) -> Counter[str]: ...

    async def describe(self) -> str:
        """What runs where. Raises DeskmateError if it does not."""

    def giving_way(self) -> AbstractContextManager[None]:
        """Leaves the cores to a search."""

    async def start(self) -> int:
        """Loads the model unless it is loaded, and returns its context window in tokens."""

    async def count(self, messages: Sequence[Message]) -> int:
        """The prompt's length in the model's own tokens and template."""

    async def render(self, messages: Sequence[Message]) -> str:
        """The prompt as the text that is tokenized."""

    def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        """Pieces of the reply, one a token. Closing the generator stops the model."""

    async def weigh(self, generation: Generation, openings: Sequence[str]) -> list[float]:
        """The log-probability that the reply begins with each of those words. Their first tokens must differ."""

    async def can_judge(self) -> bool:
        """Whether the model is large enough for its verdicts and translations to be better than chance."""

    async def reading_tokens(self) -> int:
        """How many tokens of passages it can read for one question without keeping a student waiting."""

    async def aclose(self) -> None:
        """Frees its memory. The next request loads it again."""
