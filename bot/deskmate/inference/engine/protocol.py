"""The interface of a language model, whether it runs locally or on another server."""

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
    """With 0, the request only warms the prefix cache, and runs when the engine is otherwise idle."""
    fixed_messages: int = 0
    """How many leading messages are the same in every request, and so are cached."""
    temperature: float = 0.0
    seed: int = 0
    adapter: str | None = None
    """The path of a LoRA adapter."""
    shared_characters: int | None = None
    """The length of the passages that start the last message, to be cached. None in a thread of general replies."""
    begun: str = ""
    """The start of the reply, which the model is to continue."""
    is_continued: bool = False
    """Another request will begin with this whole prompt, so it is cached for a while."""
    made_from: Sequence[str] | None = None
    """Lets the engine keep the fixed messages on disk, or the passages if the request only warms the cache.

    It lists marks for the staff's texts in them. The state is deleted when one of those texts is withdrawn.
    """


class EngineStopped(Exception):
    """The model failed, or stopped before the end of its reply."""


class Engine(Protocol):
    @property
    def model_name(self) -> str: ...

    @property
    def totals(self) -> Counter[str]: ...

    async def describe(self) -> str:
        """Says which model runs on what hardware. Raises DeskmateError if it does not run."""

    def giving_way(self) -> AbstractContextManager[None]:
        """Pauses generation while the block runs, so that a search gets the processor."""

    async def start(self) -> int:
        """Loads the model unless it is loaded, and returns its context window in tokens."""

    async def count(self, messages: Sequence[Message]) -> int:
        """The prompt's length in the model's own tokens and template."""

    async def render(self, messages: Sequence[Message]) -> str:
        """The prompt as the text that is tokenized."""

    def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        """Yields the reply, a piece for each token. Closing the generator stops the model."""

    async def weigh(self, generation: Generation, openings: Sequence[str]) -> list[float]:
        """The log-probability that the reply begins with each of those words. Their first tokens must differ."""

    async def can_judge(self) -> bool:
        """Whether the model is large enough for its verdicts and translations to be better than chance."""

    async def reading_tokens(self) -> int:
        """How many tokens of passages it can read for one question without keeping a student waiting."""

    async def aclose(self) -> None:
        """Frees its memory. The next request loads it again."""
