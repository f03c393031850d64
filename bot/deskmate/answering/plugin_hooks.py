"""The points at which plugins take part in an answer. plugins/ implements them."""

from dataclasses import dataclass
from typing import Protocol

from deskmate.answering.records import StoredQuestion

HELD_BACK = "I can't answer just now, since one of this course's checks has failed. Please ask staff."


@dataclass(frozen=True)
class ToolResult:
    plugin: str
    tool: str
    text: str


class PluginHooks(Protocol):
    async def objection(self, question: StoredQuestion, shown: str | None = None) -> str | None:
        """Why a plugin blocks the question, or the text that is about to be `shown` for it. None if none does."""

    async def checks_answers(self, question: StoredQuestion) -> bool: ...

    async def errata(self, question: StoredQuestion, quoted: str) -> str:
        """What plugins know to be wrong in that text of the documents, such as a date that staff have corrected."""

    async def tool_result(self, question: StoredQuestion, asked: str) -> ToolResult | None: ...

    async def calculation(self, question: StoredQuestion, expression: str) -> ToolResult | None:
        """None if the course has switched its calculator off."""
