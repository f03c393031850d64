"""Chooses tools by embedding, since a small model calls them badly."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from deskmate.models.encoders import EMBEDDER, Encoders, Vector
from deskmate.plugin import Context

CLOSE_FROM = 0.84
_LEEWAY = 0.01
# A tool has to be about as close to a message as the closest of these is.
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


def examples_of(tool: Any) -> list[str]:
    """The lines of its docstring under "Examples:", or else its description."""
    summary, _, examples = tool.description.partition("Examples:")
    return [line.strip(" -") for line in examples.split("\n") if line.strip()] or [summary.strip()]


class Chooser:
    def __init__(self, encoders: Encoders) -> None:
        self._embedder = encoders.embedder(EMBEDDER)
        self._vectors: dict[tuple[str, ...], Vector] = {}

    async def fitting(self, question: str, tools: Sequence[Any]) -> list[int]:
        """Their numbers, the closest first."""
        asked = await self._embedder.question(_plain(question))
        ordinary, *closeness = [
            float(np.max(await self._embedded(texts) @ asked))
            for texts in (_ORDINARY.split("\n"), *map(examples_of, tools))
        ]
        close = [number for number, cosine in enumerate(closeness) if cosine >= max(CLOSE_FROM, ordinary - _LEEWAY)]
        return sorted(close, key=lambda number: -closeness[number])

    async def _embedded(self, texts: Sequence[str]) -> Vector:
        if (key := tuple(texts)) not in self._vectors:
            self._vectors[key] = np.array(await asyncio.gather(*(self._embedder.question(_plain(t)) for t in texts)))
        return self._vectors[key]


def _plain(text: str) -> str:
    """Which numbers a message has says nothing about what it wants."""
    return re.sub(r"\d[\d.,]*\d|\d", "1", text)


def invoke(tool: Any, context: Context, question: str) -> Any:
    arguments = {next(iter(tool.args)): question}
    injected = {"context": context} if "context" in tool.get_input_schema().model_fields else {}
    return (tool.ainvoke if getattr(tool, "coroutine", None) else tool.invoke)(arguments | injected)
