"""Runs the real pipeline with chosen models and stores nothing. Training and its gate ask questions this way."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from deskmate.answering.case import Case
from deskmate.answering.conversation import Conversation
from deskmate.answering.decide import decide
from deskmate.answering.evidence import Evidence
from deskmate.answering.follow_up import gist
from deskmate.answering.general import general_prompt, general_reply
from deskmate.answering.intent import Intent
from deskmate.answering.prompts import Prompt
from deskmate.answering.records import Decision, StoredQuestion
from deskmate.answering.understand import Understanding
from deskmate.answering.verdict import ANSWER
from deskmate.answering.write import GROUNDED_TOKENS
from deskmate.courses.rules import Rules, rules_of
from deskmate.documents.passages import StoredPassage
from deskmate.inference.engine.protocol import Generation
from deskmate.inference.registry import Tuning
from deskmate.messages import AnswerSource, Audience, Outcome, Sentence, quotes_among
from deskmate.search.search import Found, Hit

GENERAL_SENTENCES = 2  # Enough to tell a refusal from help.


@dataclass(frozen=True)
class PreparedQuestion:
    """A question, and all that is decided before the model runs."""

    question: StoredQuestion
    rules: Rules
    request: Understanding
    parts: Sequence[Evidence]
    decision: Decision

    @property
    def quotes(self) -> list[AnswerSource]:
        return quotes_among(self.decision.sources)

    @property
    def quote(self) -> str:
        return "\n".join(quote.text for quote in self.quotes)


@dataclass(frozen=True)
class WrittenReply:
    text: str
    """What the model wrote that a student would read."""
    dropped: Sequence[str] = ()
    """Sentences that failed their check."""


class DryRun:
    """Asks as a student, always in a new thread."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation, self._pipeline = conversation, conversation.pipeline
        self.engine = conversation.engine
        self.encoders = conversation.encoders

    async def case(self, course_id: int | None, text: str, tuning: Tuning, *, reuses: bool = False) -> Case:
        async with self._conversation.pool.connection() as connection:
            rules = await rules_of(connection, course_id)
        question = StoredQuestion(0, 0, course_id, "", "", Audience.STUDENTS, text, False, datetime.now(UTC))
        return Case(question, [], rules, tuning, self.engine, self.encoders, reuses)

    async def prepare(self, course_id: int | None, text: str, tuning: Tuning) -> PreparedQuestion:
        case = await self.case(course_id, text, tuning)
        request, decision = await self._pipeline.find_and_quote(case)
        return PreparedQuestion(case.question, case.rules, request, case.found, decision)

    async def prepare_with(self, course_id: int | None, text: str, passages: Sequence[str]) -> PreparedQuestion:
        """Prepares the question as if search had quoted those passages, or as small talk if there are none."""
        case, intent = await self.case(course_id, text, Tuning()), Intent.COURSE if passages else Intent.CHAT
        hits = [Hit(StoredPassage.given(number, given), 0, 0, 0, 0, 0) for number, given in enumerate(passages)]
        evidence = Evidence(Found(text, hits), Outcome.ANSWERED, 1.0) if hits else Evidence(Found(text))
        parts = [evidence.quoting([hit.passage.lines for hit in hits])]
        request = Understanding(text, [text], intent, await self.encoders.embed_question(text))
        return PreparedQuestion(case.question, case.rules, request, parts, decide(intent, parts, case.rules))

    async def evidence(self, course_id: int | None, text: str, tuning: Tuning) -> Evidence:
        scope = (await self.case(course_id, text, tuning)).question.scope
        return await self._conversation.finder.evidence(scope, gist(text), tuning)

    async def reply(self, prepared: PreparedQuestion, tuning: Tuning) -> WrittenReply:
        case = self._case_of(prepared, tuning)
        if prepared.decision.outcome is not Outcome.GENERAL:
            parts = [await self._pipeline.read(case, prepared.request, part) for part in prepared.parts]
            return WrittenReply(" ".join(part.text for part in parts if part.text), case.dropped)
        shown: list[str] = []
        async with aclosing(general_reply(case, prepared.decision)) as events:
            async for event in events:
                shown += [event.text] if isinstance(event, Sentence) or not shown else []
                if len(shown) == GENERAL_SENTENCES:
                    break
        return WrittenReply("".join(shown).strip(), case.dropped)

    async def prompt(self, prepared: PreparedQuestion) -> Prompt | None:
        """The same prompt that a student's question would get. None if the passages do not fit."""
        case = self._case_of(prepared, Tuning())
        if prepared.quotes:
            return await self._pipeline.prompt(case, prepared.request, prepared.parts[0])
        return await general_prompt(case, (), await self.engine.start() - GROUNDED_TOKENS)

    async def draft(self, prompt: Prompt, tuning: Tuning, seed: int, tokens: int = GROUNDED_TOKENS) -> str:
        """An unchecked reply, which must not be shown to students. Seed 0 gives the likeliest one."""
        adapter = tuning.adapter if prompt.lines else tuning.safety_adapter
        generation = replace(prompt.generation(tokens), temperature=float(seed > 0), seed=seed)
        generation = replace(generation, adapter=str(adapter.path) if adapter else None)
        generation = replace(generation, begun=f"{ANSWER}:" if prompt.lines else "")
        return await self.complete(generation)

    async def complete(self, generation: Generation) -> str:
        return "".join([piece async for piece in self.engine.generate(generation)]).strip()

    def _case_of(self, prepared: PreparedQuestion, tuning: Tuning) -> Case:
        return Case(prepared.question, [], prepared.rules, tuning, self.engine, self.encoders)
