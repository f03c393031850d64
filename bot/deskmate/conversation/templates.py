"""Loads the templates in prompts/ and fills them."""

import hashlib
import tomllib
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

from deskmate.conversation.history import Turn
from deskmate.courses.rules import Rules
from deskmate.engine.protocol import Message
from deskmate.knowledge.split import with_heading
from deskmate.messages import Source


class Template:
    """People's text only ever fills a slot, so braces in it mean nothing."""

    def __init__(self, name: str, rules: Rules) -> None:
        from langchain_core.prompts import PromptTemplate  # Slow to import, and a quote does not need it.

        source = files("deskmate.prompts").joinpath(f"{name}.toml").read_text("utf-8")
        parts = tomllib.loads(source := rules.say(source))
        self.version = f"{name}-{hashlib.sha256((source + rules.prompt).encode()).hexdigest()[:8]}"
        self._question = PromptTemplate.from_template(parts["question"])
        self._turn = PromptTemplate.from_template(parts["turn"]) if "turn" in parts else None
        self._shorten = PromptTemplate.from_template(parts.get("shorten", "{question}"))
        self.fixed = [Message(role="system", content=f"{parts['system']}\n\n{rules.prompt}".strip())]
        for example in parts.get("examples", []):
            self.fixed += _exchange(self._question.format(history="", **example), example["reply"])

    def shortening(self, question: str, words: int) -> str:
        return self._shorten.format(question=question, words=words)

    def messages(self, sources: Sequence[Source], turns: Sequence[Turn], question: str) -> list[Message]:
        """With a `turn` template, history is text after the passages. Without, it is messages of its own."""
        if self._turn:
            history = "".join(self._turn.format(question=turn.question, reply=turn.reply) for turn in turns)
            exchanges = []
        else:
            history = ""
            exchanges = [message for turn in turns for message in _exchange(turn.question, turn.reply)]
        last = self._question.format(passages=_passages(sources), history=history, question=question)
        return [*self.fixed, *exchanges, Message(role="user", content=last)]

    def shared_characters(self, sources: Sequence[Source]) -> int | None:
        """Where, in the last message, anybody's own words begin. None if it has no passages."""
        return (
            self._question.format(passages=_passages(sources), history="\0", question="").rfind("\0")
            if sources
            else None
        )


def _passages(sources: Sequence[Source]) -> str:
    return "\n\n".join(with_heading(source.heading, source.text) for source in sources)


def _exchange(question: str, reply: str) -> list[Message]:
    return [Message(role="user", content=question), Message(role="assistant", content=reply)]


template = lru_cache(maxsize=1024)(Template)
