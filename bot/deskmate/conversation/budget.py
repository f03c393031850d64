"""Fits a prompt into the context window, counted in the model's own tokens and template."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from deskmate.conversation.history import Turn
from deskmate.conversation.templates import Template
from deskmate.engine.protocol import Engine, Generation, Message
from deskmate.messages import Source
from deskmate.text import shorten

_CHARACTERS_PER_TOKEN_AT_MOST = 8
_SHORTEST_QUESTION = 40


@dataclass(frozen=True)
class Prompt:
    template: Template
    question: str
    sources: tuple[Source, ...] = ()
    turns: tuple[Turn, ...] = ()

    @property
    def messages(self) -> list[Message]:
        return self.template.messages(self.sources, self.turns, self.question)

    def generation(self, max_tokens: int) -> Generation:
        """A small model opens with yes whatever the passages say, so that word is ours to derive."""
        shared, banned = self.template.shared_characters(self.sources), ("Yes", "No") if self.sources else ()
        return Generation(
            self.messages, max_tokens, len(self.template.fixed), banned_openings=banned, shared_characters=shared
        )

    def plus(self, part: Source | Turn) -> "Prompt":
        if isinstance(part, Source):
            return replace(self, sources=(*self.sources, part))
        return replace(self, turns=tuple(sorted({*self.turns, part}, key=lambda turn: turn.answer_id)))


async def fit(engine: Engine, core: Prompt, extras: Sequence[Source | Turn], tokens: int) -> Prompt | None:
    """`core` with as many of `extras` as fit, which are in falling order of worth. None if not even it fits.

    The question is shortened if it would take more than two thirds of the room that the core leaves.
    """
    bare = await engine.count(replace(core, question="").messages)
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
    for extra in extras:
        if await engine.count((larger := prompt.plus(extra)).messages) <= tokens:
            prompt = larger
    return prompt
