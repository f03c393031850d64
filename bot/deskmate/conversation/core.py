"""The six steps: receive, search, decide, quote, explain, record."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

from deskmate.conversation import records, wording
from deskmate.conversation.confidence import judge
from deskmate.conversation.explain import Explainer
from deskmate.conversation.follow_up import GIST_CHARACTERS, gist, leans_on_thread, standalone
from deskmate.conversation.history import Turn, earlier_turns, topical
from deskmate.conversation.intent import Intent, intent_of
from deskmate.conversation.records import Decision, StoredQuestion
from deskmate.engine.protocol import Engine, EngineStopped
from deskmate.knowledge.search import Search
from deskmate.messages import Answer, Done, Outcome, Question, Quote, Sentence
from deskmate.models.encoders import Encoders, Vector
from deskmate.store.database import Pool


class Conversation:
    def __init__(self, pool: Pool, search: Search, encoders: Encoders, engine: Engine) -> None:
        self._pool = pool
        self._search = search
        self._encoders = encoders
        self._engine = engine

    async def warm_up(self, *, quote_only: bool = False) -> None:
        """Loads the models now, so that no question waits for them."""
        await self._encoders.embed_question("")
        await self._encoders.relevance("", [""])
        if not quote_only:
            await self._encoders.infer("", "")
            await self._engine.start()

    async def answer(
        self, question: Question, *, quote_only: bool = False
    ) -> AsyncGenerator[Quote | Sentence | Done, None]:
        """One Quote, any number of checked Sentences, then Done."""
        async with self._pool.connection() as connection:
            question_id = await records.store_question(connection, question)
        answer = await self.quote(question_id, quote_only=quote_only)
        yield Quote(answer)
        if answer.finished:
            yield Done(answer)
            return
        async with aclosing(self.explain(question_id)) as events:
            async for event in events:
                yield event

    async def final_answer(self, question: Question, *, quote_only: bool = False) -> Answer:
        [final] = [
            event.answer async for event in self.answer(question, quote_only=quote_only) if isinstance(event, Done)
        ]
        return final

    async def quote(self, question_id: int, *, quote_only: bool = False) -> Answer:
        """The first half, which needs no language model. Safe to repeat."""
        async with self._pool.connection() as connection:
            question = await records.load_question(connection, question_id)
            turns = await earlier_turns(connection, question)
        vector = await self._encoders.embed_question(gist(question.text))
        decision = await self._decide(question, vector, turns)
        if quote_only and decision.outcome is Outcome.GENERAL:
            decision = replace(decision, text=wording.NEEDS_MODEL)
        finished = quote_only or not decision.outcome.needs_model
        async with self._pool.connection() as connection:
            await records.store_decision(connection, question, decision, vector, finished=finished)
            return await records.load_answer(connection, question)

    async def explain(self, question_id: int, *, give_up: bool = False) -> AsyncGenerator[Sentence | Done, None]:
        """The second half. Safe to repeat. With `give_up`, the answer is finished without the model."""
        async with self._pool.connection() as connection:
            question = await records.load_question(connection, question_id)
            answer = await records.load_answer(connection, question)
            intent = await records.load_intent(connection, question)
            turns = await earlier_turns(connection, question)
        explainer = Explainer(self._engine, self._encoders, question, turns)
        if not (answer.finished or give_up) and answer.outcome.needs_model:
            writing = explainer.grounded(answer.sources) if answer.quote else explainer.general(intent)
            with suppress(EngineStopped):
                async with aclosing(writing) as sentences:
                    async for sentence in sentences:
                        yield Sentence(sentence)
        async with self._pool.connection() as connection:
            await records.store_explanation(connection, question, explainer.result(answer))
            answer = await records.load_answer(connection, question)
        yield Done(answer)

    async def _decide(self, question: StoredQuestion, vector: Vector, turns: list[Turn]) -> Decision:
        asked = gist(question.text)
        subjects = topical(turns)
        continues = subjects[-1].intent if subjects and leans_on_thread(asked) else None
        query = standalone(asked, [turn.question for turn in subjects])
        hits = await self._search.find(question.course_id, question.audience, query)
        intent = intent_of(asked, vector, has_documents=bool(hits), continues=continues)
        outcome, confidence = judge(query, hits)
        notes = [wording.UNREAD_FILES] if question.has_unread_files else []
        if intent in wording.REFUSED:
            return Decision(intent, Outcome.REFUSED, confidence, hits, wording.REFUSED[intent], notes)
        if intent is not Intent.COURSE and not (intent is Intent.CONCEPT and outcome is Outcome.ANSWERED):
            return Decision(intent, Outcome.GENERAL, confidence, hits, "", notes)
        notes += [wording.QUESTION_SHORTENED] if len(question.text) > GIST_CHARACTERS else []
        return Decision(intent, outcome, confidence, hits, wording.DECLINED.get(outcome, ""), notes)
