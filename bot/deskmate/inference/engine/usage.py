"""Counts the tokens that the language model reads and writes for one request to the API."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Usage:
    prompt_tokens: int = 0
    completion_tokens: int = 0


_current = ContextVar[Usage | None]("usage", default=None)


def start_counting() -> Usage:
    """From now on the engines add to the result what they do for this asyncio task, and for tasks that it starts."""
    _current.set(usage := Usage())
    return usage


def is_counting() -> bool:
    return _current.get() is not None


def add_usage(prompt_tokens: int = 0, completion_tokens: int = 0) -> None:
    if usage := _current.get():
        usage.prompt_tokens += prompt_tokens
        usage.completion_tokens += completion_tokens
