"""Chooses a tool by comparing the question's embedding with its examples, since a small model calls tools badly."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from deskmate.inference.encoders import EMBEDDER, Encoders, Vector
from deskmate.plugin import Context, Tool

CLOSE_FROM = 0.84  # A cosine.
_LEEWAY = 0.01
# A tool is chosen only if its examples are about as close to the message as the closest of these ordinary ones.
_ORDINARY = """When is the midterm?
When is homework 1 due?
How much is the final exam worth?
What is the late policy?
Where are office hours?
Who is the instructor?
Which textbook do we need?
Can I use a calculator in the exam?
How is my grade calculated?
What does the project involve?
Is attendance mandatory?
What topics does this course cover?
What happens if I miss a quiz?
How do I submit my assignment?
Can I work with a partner?
What are the prerequisites?
Where does the class meet?
Explain how recursion works.
What is a derivative?
Write an email to my professor.
Tell me a joke.
Hello, how are you?"""


def examples_of(tool: Any) -> Sequence[str]:
    """A LangChain tool's examples are the lines under "Examples:" in its docstring, or else its description."""
    if isinstance(tool, Tool):
        return tool.examples or [tool.name]
    summary, _, examples = tool.description.partition("Examples:")
    return [line.strip(" -") for line in examples.split("\n") if line.strip()] or [summary.strip()]


class ToolChooser:
    def __init__(self, encoders: Encoders, cache: Path) -> None:
        self._embedder = encoders.embedder(EMBEDDER)
        self._folder = cache / "examples" / self._embedder.folder.name
        self._vectors: dict[tuple[str, ...], asyncio.Task[Vector]] = {}

    async def fitting(self, question: str, tools: Sequence[Any]) -> list[int]:
        """The indices of the tools that fit the question, the closest first."""
        ordinary, *closeness = await self.closeness(question, [_ORDINARY.split("\n"), *map(examples_of, tools)])
        close = [number for number, cosine in enumerate(closeness) if cosine >= max(CLOSE_FROM, ordinary - _LEEWAY)]
        return sorted(close, key=lambda number: -closeness[number])

    async def closeness(self, text: str, groups: Sequence[Sequence[str]]) -> list[float]:
        """For each group, the cosine of its closest example to the text."""
        asked = await self._embedder.question(_masked(text))
        return [float(np.max(await self._embedded(tuple(group)) @ asked)) if group else 0.0 for group in groups]

    async def _embedded(self, examples: tuple[str, ...]) -> Vector:
        """Questions that arrive together wait for one task, rather than each embed the examples."""
        task = self._vectors.get(examples)
        if not task or (task.done() and (task.cancelled() or task.exception())):
            task = self._vectors[examples] = asyncio.create_task(self._load_or_embed(examples))
        return await asyncio.shield(task)

    async def _load_or_embed(self, examples: tuple[str, ...]) -> Vector:
        """The vectors are kept on disk, or each `deskmate ask` would spend a second on them."""
        texts = list(map(_masked, examples))
        path = self._folder / f"{hashlib.sha256(repr(texts).encode()).hexdigest()[:32]}.npy"
        with suppress(OSError, ValueError, EOFError):  # The file is missing, or was cut short.
            return np.asarray(np.load(path))
        vectors = np.array(await asyncio.gather(*map(self._embedder.question, texts)))
        with suppress(OSError):  # The cache may be read-only.
            self._folder.mkdir(parents=True, exist_ok=True)
            np.save(path, vectors)
        return vectors


def _masked(text: str) -> str:
    """Replaces each number by 1, since which numbers a message has says nothing about which tool it needs."""
    return re.sub(r"\d[\d.,]*\d|\d", "1", text)


def invoke(tool: Any, context: Context, question: str) -> Any:
    if isinstance(tool, Tool):
        return tool.run(context, question)
    arguments = {next(iter(tool.args)): question}
    injected = {"context": context} if "context" in tool.get_input_schema().model_fields else {}
    return (tool.ainvoke if getattr(tool, "coroutine", None) else tool.invoke)(arguments | injected)
