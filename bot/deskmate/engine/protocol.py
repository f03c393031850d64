"""What the conversation needs of a language model."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypedDict


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True)
class Generation:
    messages: Sequence[Message]
    max_tokens: int
    fixed_messages: int = 0
    """How many leading messages are the same in every request, so that their state is worth keeping."""
    temperature: float = 0.0
    seed: int = 0
    banned_openings: Sequence[str] = ()
    """Words that the reply may not begin with."""
    adapter: str | None = None
    """The path of a LoRA adapter."""


class EngineStopped(Exception):
    """The model failed in the middle of a request. The next request gets a fresh one."""


class Engine(Protocol):
    @property
    def model_name(self) -> str: ...

    async def start(self) -> int:
        """Loads the model unless it is loaded, and returns its context window in tokens."""

    async def count(self, messages: Sequence[Message]) -> int:
        """The prompt's length in the model's own tokens and template."""

    async def render(self, messages: Sequence[Message]) -> str:
        """The prompt as the text that is tokenized."""

    def generate(self, generation: Generation) -> AsyncGenerator[str, None]:
        """Pieces of the reply, one a token. Closing the generator stops the model."""

    async def aclose(self) -> None:
        """Frees its memory. The next request loads it again."""
