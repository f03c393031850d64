"""Fills the templates in prompts/, and fits a prompt into the model's context window."""

import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.resources import files

from deskmate.answering.history import Turn
from deskmate.answering.kept_states import mark_of
from deskmate.courses.rules import Rules
from deskmate.documents.passages import Line, sources_of
from deskmate.documents.split import with_heading
from deskmate.inference.classifier import classify
from deskmate.inference.engine.protocol import Engine, Generation, Message
from deskmate.messages import AnswerSource
from deskmate.text import shorten

_CHARACTERS_PER_TOKEN_AT_MOST = 8
_SHORTEST_QUESTION = 40
_ORDER_FROM = 0.4  # It is low, because a line that is wrongly kept from the model can still be quoted.
_QUESTION_TOKENS = 100  # Passages leave at least this much room for the question.


class Template:
    """One file of prompts/. People's text only ever fills a slot, so braces in it mean nothing."""

    def __init__(self, name: str, rules: Rules) -> None:
        from langchain_core.prompts import PromptTemplate  # Slow to import, and a quote does not need it.

        source = rules.say(files("deskmate.prompts").joinpath(f"{name}.toml").read_text("utf-8"))
        parts = tomllib.loads(source)
        self.version = f"{name}-{hashlib.sha256((source + rules.prompt).encode()).hexdigest()[:8]}"
        self.made_from = [mark_of(rules.prompt)] if rules.prompt else []
        self.question = PromptTemplate.from_template(parts["question"])
        self.turn = PromptTemplate.from_template(parts["turn"]) if "turn" in parts else None
        self.asks = {key: PromptTemplate.from_template(text) for key, text in parts.get("asks", {}).items()}
        self.fixed = [Message(role="system", content=f"{parts['system']}\n\n{rules.prompt}".strip())]
        for example in parts.get("examples", []):
            self.fixed += _exchange(self.question.format(**{"history": "", **example}), example["reply"])


template = lru_cache(maxsize=1024)(Template)


@dataclass(frozen=True)
class Prompt:
    """It runs system, passages, history, question, so that the engine can reuse its beginning."""

    template: Template
    question: str
    lines: Sequence[Line] = ()
    """The lines of the documents to read, the most needed first."""
    turns: Sequence[Turn] = ()

    @property
    def sources(self) -> list[AnswerSource]:
        return sources_of(self.lines)

    @property
    def passages(self) -> str:
        """A heading stands once above its lines."""
        blocks, above = [], list[str]()
        for source in self.sources:
            titles = source.heading.split(" › ")
            new = " › ".join(title for title in titles if title not in above)
            blocks.append("\n" * (titles != above) + with_heading(new, source.text))
            above = titles
        return "\n".join(blocks).strip()

    @property
    def messages(self) -> list[Message]:
        """With a `turn` template, history is text after the passages. Without, it is messages of its own."""
        style = self.template
        history = "".join(style.turn.format(question=t.question, reply=t.reply) for t in self.turns if style.turn)
        exchanges = [message for t in self.turns if not style.turn for message in _exchange(t.question, t.reply)]
        last = style.question.format(passages=self.passages, history=history, question=self.question).strip()
        return [*style.fixed, *exchanges, Message(role="user", content=last)]

    def generation(self, max_tokens: int) -> Generation:
        start = self.template.question.format(passages=self.passages, history="\0", question="").find("\0")
        shared = start if self.lines and start > 0 else None
        return Generation(
            self.messages,
            max_tokens,
            len(self.template.fixed),
            shared_characters=shared,
            is_continued=True,
            made_from=self.template.made_from,
        )

    def followed_by(self, reply: str, ask: str, max_tokens: int, **slots: str) -> Generation:
        """One of the template's further requests, after the model's reply. Only that request has to be read."""
        request = Message(role="user", content=self.template.asks[ask].format(**slots))
        messages = [*self.messages, Message(role="assistant", content=reply), request]
        return Generation(messages, max_tokens, len(self.template.fixed))


async def fit(engine: Engine, core: Prompt, turns: Sequence[Turn], tokens: int) -> Prompt | None:
    """Adds to `core` as many of the turns as fit, in the order given. None if `core` itself cannot be made to fit.

    Its last lines are left out if need be, and the question is shortened to two thirds of the room that they leave.
    """
    core = replace(core, lines=[line for line in core.lines if not gives_orders(line.text)] or core.lines[:1])
    while (bare := await engine.count(replace(core, question="").messages)) > tokens - _QUESTION_TOKENS:
        if len(core.lines) <= 1:
            break
        core = replace(core, lines=core.lines[: len(core.lines) * 3 // 4])
    allowance = (tokens - bare) * 2 // 3
    characters = min(len(core.question), max(allowance, 0) * _CHARACTERS_PER_TOKEN_AT_MOST)
    while True:
        if characters < min(_SHORTEST_QUESTION, len(core.question)) or allowance <= 0:
            return None
        prompt = replace(core, question=shorten(core.question, characters))
        taken = await engine.count(prompt.messages) - bare
        if taken <= allowance:
            break
        characters = int(characters * allowance / taken * 0.95)
    for turn in turns:
        larger = replace(prompt, turns=sorted({*prompt.turns, turn}, key=lambda turn: turn.answer_id))
        if await engine.count(larger.messages) <= tokens:
            prompt = larger
    return prompt


def gives_orders(line: str) -> bool:
    """Whether a document's line speaks to a language model. The model is kept from it, since a small one obeys."""
    return classify("order", line)["order"] >= _ORDER_FROM


def _exchange(question: str, reply: str) -> list[Message]:
    return [Message(role="user", content=question), Message(role="assistant", content=reply)]
