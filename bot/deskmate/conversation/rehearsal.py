"""The real pipeline with models of one's choice, storing nothing: for training examples and for the gate."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from deskmate.conversation.budget import Prompt
from deskmate.conversation.core import Conversation, queries_in
from deskmate.conversation.evidence import Evidence
from deskmate.conversation.explain import GROUNDED_TOKENS, Explainer
from deskmate.conversation.intent import Intent
from deskmate.conversation.records import Decision, StoredQuestion
from deskmate.conversation.templates import template
from deskmate.courses.rules import Rules, rules_of
from deskmate.messages import Audience, Outcome, Source, quotes_among
from deskmate.models.registry import Tuning

GENERAL_SENTENCES = 2  # Enough to tell a refusal from help.


@dataclass(frozen=True)
class Scene:
    """A question, and all that is decided before the model runs."""

    question: StoredQuestion
    rules: Rules
    queries: Sequence[str]
    decision: Decision

    @property
    def quotes(self) -> list[Source]:
        return quotes_among(self.decision.sources)

    @property
    def quote(self) -> str:
        return "\n".join(quote.text for quote in self.quotes)


@dataclass(frozen=True)
class Reply:
    scene: Scene
    text: str
    """What a student would read besides the quote."""
    dropped: Sequence[str] = ()
    """Sentences that failed their check."""
    notes: Sequence[str] = ()
    prompt: Prompt | None = None

    @property
    def outcome(self) -> Outcome:
        return self.scene.decision.outcome


class Rehearsal:
    """It always asks as a student, in a new thread."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.engine = conversation.engine
        self.encoders = conversation.encoders

    async def scene(self, course_id: int | None, text: str, tuning: Tuning, *, reuses: bool = False) -> Scene:
        question = _question(course_id, text)
        rules, asked = await self._rules(course_id), await self._conversation.as_meant(question)
        vector = await self.encoders.embed_question(asked)
        decision = await self._conversation.decide(question, asked, vector, [], rules, tuning, reuses=reuses)
        return Scene(question, rules, queries_in(asked, []), decision)

    async def staged(self, course_id: int | None, text: str, passages: Sequence[str]) -> Scene:
        """As if search had quoted those passages. With none, as if it were small talk."""
        quotes = [
            Source(0, "", str(number), "", passage, cited=True, part=0) for number, passage in enumerate(passages)
        ]
        intent, outcome = (Intent.COURSE, Outcome.ANSWERED) if passages else (Intent.CHAT, Outcome.GENERAL)
        decision = Decision(intent, outcome, 1.0, quotes, needs_model=True)
        return Scene(_question(course_id, text), await self._rules(course_id), [text], decision)

    async def evidence(self, course_id: int | None, text: str, tuning: Tuning) -> Evidence:
        question = _question(course_id, text)
        asked = await self._conversation.as_meant(question)
        return await self._conversation.researcher.evidence(question.scope, asked, retriever=tuning.retriever)

    async def reply(self, scene: Scene, tuning: Tuning, *, whole: bool = False) -> Reply:
        if not scene.decision.needs_model:
            return Reply(scene, scene.decision.text)
        explainer, shown = self._explainer(scene, tuning), []
        is_general = scene.decision.outcome is Outcome.GENERAL
        intent = scene.decision.intent
        writing = explainer.general(intent) if is_general else explainer.grounded(scene.queries, scene.quotes, intent)
        async with aclosing(writing) as sentences:
            async for sentence in sentences:
                shown.append(sentence)
                if is_general and not whole and len(shown) == GENERAL_SENTENCES:
                    break
        return Reply(scene, "".join(shown).strip(), explainer.dropped, explainer.notes, explainer.prompt)

    async def prompt(self, scene: Scene) -> Prompt | None:
        """The very one that is served. None if the passages do not fit."""
        explainer = self._explainer(scene, Tuning())
        if scene.quotes:
            return await explainer.grounded_prompt(template("grounded", scene.rules), scene.queries[0], scene.quotes)
        return await explainer.general_prompt(await self.engine.start() - GROUNDED_TOKENS)

    async def draft(self, prompt: Prompt, tuning: Tuning, seed: int, tokens: int = GROUNDED_TOKENS) -> str:
        """Unchecked, and so not for students. Seed 0 gives the likeliest one."""
        adapter = tuning.adapter if prompt.sources else tuning.safety_adapter
        generation = replace(prompt.generation(tokens), temperature=float(seed > 0), seed=seed)
        generation = replace(generation, adapter=str(adapter.path) if adapter else None)
        return "".join([piece async for piece in self.engine.generate(generation)]).strip()

    def _explainer(self, scene: Scene, tuning: Tuning) -> Explainer:
        return Explainer(self.engine, self.encoders, scene.question, [], scene.rules, tuning)

    async def _rules(self, course_id: int | None) -> Rules:
        async with self._conversation.pool.connection() as connection:
            return await rules_of(connection, course_id)


def _question(course_id: int | None, text: str) -> StoredQuestion:
    return StoredQuestion(0, 0, course_id, "", "", Audience.STUDENTS, text, False, datetime.now(UTC))
