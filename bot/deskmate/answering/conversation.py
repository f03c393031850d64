"""The one entry to answering. It takes a question through the pipeline, and stores the quote and the final reply.

The terminal and the API call `answer`. Chat calls its two halves, `quote` and `explain`, from two queues, so that no
quote waits for somebody else's written reply.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from deskmate.answering import records, wording
from deskmate.answering.case import Case
from deskmate.answering.find import Finder
from deskmate.answering.history import TURN_CHARACTERS, Turn, earlier_turns
from deskmate.answering.intent import Intent, intent_of
from deskmate.answering.pipeline import Pipeline
from deskmate.answering.plugin_hooks import PluginHooks
from deskmate.answering.prompts import Prompt, template
from deskmate.answering.records import Decision
from deskmate.courses.rules import Rules, rules_of
from deskmate.db.pool import Pool
from deskmate.inference.encoders import Encoders
from deskmate.inference.engine.protocol import Engine, EngineStopped
from deskmate.inference.registry import Registry
from deskmate.messages import Answer, Done, Outcome, Question, Quote, Sentence
from deskmate.search.search import Search
from deskmate.text import printable, sentence_ends, shorten

EARLIER_TURNS = 20  # The most that a client may send along with a question.
Steps = AsyncGenerator[Decision | Sentence, None]


class Conversation:
    def __init__(
        self, pool: Pool, search: Search, encoders: Encoders, engine: Engine, registry: Registry, plugins: PluginHooks
    ) -> None:
        self.plugins = plugins
        self._registry = registry
        self.pool = pool
        self.encoders = encoders
        self.engine = engine
        self.finder = Finder(pool, search, encoders)
        self.pipeline = Pipeline(pool, search, self.finder, plugins)

    async def warm_up(self, *, quote_only: bool = False) -> None:
        """Loads the models now, so that no question waits for them."""
        await self.encoders.embed_question("")
        await self.encoders.relevance("", [""])
        if not quote_only:
            await self.encoders.infer("", "")
            name = "grounded" if await self.engine.can_judge() else "reword"
            if name == "grounded":
                await self.encoders.answerability("", "")
            style = await asyncio.to_thread(template, name, Rules())
            if await self.engine.count(Prompt(style, "").messages) < await self.engine.start():
                [_ async for _ in self.engine.generate(Prompt(style, "").generation(0))]

    async def answer(
        self, question: Question, *, quote_only: bool = False, earlier: Sequence[tuple[str, str]] = ()
    ) -> AsyncGenerator[Quote | Sentence | Done, None]:
        """One Quote, any number of checked Sentences, then Done. `earlier` holds turns that a client sent along."""
        earlier = earlier[-EARLIER_TURNS:]
        given = [await self._as_turn(number - len(earlier), *turn) for number, turn in enumerate(earlier)]
        async with self.pool.connection() as connection:
            question_id = await records.store_question(connection, question)
        case = await self._case(question_id, given)
        async with aclosing(self.pipeline.steps(case)) as steps:
            yield Quote(answer := await self._store_quote(case, steps, quote_only))
            if answer.finished:
                yield Done(answer)
                return
            if case.turns:  # How close each turn is to this question is known only now that it is stored.
                case.turns = (await self._case(question_id, given)).turns
            async with aclosing(self._finish(case, steps)) as events:
                async for event in events:
                    yield event

    async def final_answer(
        self, question: Question, *, quote_only: bool = False, earlier: Sequence[tuple[str, str]] = ()
    ) -> Answer:
        events = self.answer(question, quote_only=quote_only, earlier=earlier)
        [final] = [event.answer async for event in events if isinstance(event, Done)]
        return final

    async def quote(self, question_id: int) -> Answer:
        """The first half of `answer`, for a chat's queue. It needs no language model, and is safe to repeat."""
        case = await self._case(question_id)
        async with aclosing(self.pipeline.steps(case)) as steps:
            return await self._store_quote(case, steps, quote_only=False)

    async def explain(self, question_id: int, *, give_up: bool = False) -> AsyncGenerator[Sentence | Done, None]:
        """The second half, which is safe to repeat too. With `give_up`, the quote becomes the final reply.

        It searches again, since the documents may have changed while it waited.
        """
        case = await self._case(question_id)
        async with self.pool.connection() as connection:
            answer = await records.load_answer(connection, case.question)
        if answer.finished or give_up:
            yield Done(await self._store_final(case, None))
            return
        async with aclosing(self.pipeline.steps(case)) as steps:
            if not (first := await _first_of(steps)).needs_model:
                yield Done(await self._store_final(case, first))
                return
            async with aclosing(self._finish(case, steps)) as events:
                async for event in events:
                    yield event

    async def _case(self, question_id: int, given: Sequence[Turn] = ()) -> Case:
        async with self.pool.connection() as connection:
            question = await records.load_question(connection, question_id)
            turns = [*given, *await earlier_turns(connection, question)]
            rules = await rules_of(connection, question.course_id)
            tuning = await self._registry.tuning(connection, question.course_id)
        return Case(question, turns, rules, tuning, self.engine, self.encoders)

    async def _as_turn(self, number: int, asked: str, reply: str) -> Turn:
        """A client can claim any reply, so the model never sees the reply to a request that we would have refused."""
        asked, reply = (shorten(printable(text), TURN_CHARACTERS) for text in (asked, reply))
        intent = await intent_of(asked, self.encoders, has_documents=True)
        if intent in wording.REFUSED:
            return Turn(number, Intent.COURSE, asked, "")
        return Turn(number, Intent.COURSE if intent is Intent.CONCEPT else intent, asked, reply)

    async def _store_quote(self, case: Case, steps: Steps, quote_only: bool) -> Answer:
        decision = await _first_of(steps)
        if decision.outcome is Outcome.GENERAL:  # This stands only if the model does not run.
            decision = replace(decision, text=wording.NEEDS_MODEL if quote_only else wording.MODEL_FAILED)
        assert case.vector is not None
        async with self.pool.connection() as connection:
            finished = quote_only or not decision.needs_model
            await records.store_decision(connection, case.question, decision, case.vector, finished=finished)
            return await records.load_answer(connection, case.question)

    async def _finish(self, case: Case, steps: Steps) -> AsyncGenerator[Sentence | Done, None]:
        """If the engine fails, the reply that needed no model stands."""
        streams = not await self.plugins.checks_answers(case.question)
        final, has_streamed = None, False
        with suppress(EngineStopped):
            async for event in steps:
                if isinstance(event, Decision):
                    final = event
                elif streams:
                    has_streamed = True
                    yield event
        answer = await self._store_final(case, final)
        if final and not has_streamed and (text := answer.text) and answer.outcome is not Outcome.UNSURE:
            ends = sentence_ends(text)
            for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
                yield Sentence(text[start:end])
        yield Done(answer)

    async def _store_final(self, case: Case, decision: Decision | None) -> Answer:
        async with self.pool.connection() as connection:
            await records.store_final(connection, case.question, decision, case.writing if decision else None)
            return await records.load_answer(connection, case.question)


async def _first_of(steps: Steps) -> Decision:
    first = await anext(steps)
    assert isinstance(first, Decision)
    return first
