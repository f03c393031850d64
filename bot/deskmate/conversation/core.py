"""The six steps: receive, search, decide, quote, explain, record."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from deskmate.conversation import graded, records, wording
from deskmate.conversation.decision import decide
from deskmate.conversation.evidence import Researcher
from deskmate.conversation.explain import Explainer
from deskmate.conversation.extensions import Extensions
from deskmate.conversation.follow_up import GIST_CHARACTERS, gist, leans_on_thread, standalone
from deskmate.conversation.history import TURN_CHARACTERS, Turn, earlier_turns, topical
from deskmate.conversation.intent import STUDY_INTENTS, Intent, intent_of
from deskmate.conversation.parts import parts_of
from deskmate.conversation.records import Decision, StoredQuestion
from deskmate.conversation.reuse import by_ruling, may_lean_on
from deskmate.conversation.templates import template
from deskmate.courses.rules import Profile, Rules, rules_of
from deskmate.engine.protocol import Engine, EngineStopped
from deskmate.knowledge.search import Search
from deskmate.knowledge.sheets import Sheets
from deskmate.messages import Answer, Done, Outcome, Question, Quote, Sentence, quotes_among
from deskmate.models.encoders import Encoders, Vector
from deskmate.models.registry import Registry, Tuning
from deskmate.store.database import Pool
from deskmate.text import printable, shorten


class Conversation:
    def __init__(
        self, pool: Pool, search: Search, encoders: Encoders, engine: Engine, registry: Registry, extensions: Extensions
    ) -> None:
        self.extensions = extensions
        self._registry = registry
        self.pool = pool
        self._search = search
        self.encoders = encoders
        self.engine = engine
        self.researcher = Researcher(pool, search, encoders)

    async def warm_up(self, *, quote_only: bool = False) -> None:
        """Loads the models now, so that no question waits for them."""
        await self.encoders.embed_question("")
        await self.encoders.relevance("", [""])
        if not quote_only:
            await self.encoders.infer("", "")
            await asyncio.to_thread(template, "grounded", Rules())
            await self.engine.start()

    async def answer(
        self, question: Question, *, quote_only: bool = False, earlier: Sequence[tuple[str, str]] = ()
    ) -> AsyncGenerator[Quote | Sentence | Done, None]:
        """One Quote, any number of checked Sentences, then Done. `earlier` are turns that only the asker has kept."""
        given = [await self._as_turn(number - len(earlier), *turn) for number, turn in enumerate(earlier)]
        async with self.pool.connection() as connection:
            question_id = await records.store_question(connection, question)
        answer = await self.quote(question_id, quote_only=quote_only, given=given)
        yield Quote(answer)
        if answer.finished:
            yield Done(answer)
            return
        async with aclosing(self.explain(question_id, given=given)) as events:
            async for event in events:
                yield event

    async def _as_turn(self, number: int, asked: str, reply: str) -> Turn:
        """One that would have been refused lends the model nothing."""
        asked, reply = (shorten(printable(text), TURN_CHARACTERS) for text in (asked, reply))
        intent = await intent_of(asked, self.encoders, has_documents=True)
        return (
            Turn(number, Intent.COURSE, asked, "") if intent in wording.REFUSED else Turn(number, intent, asked, reply)
        )

    async def final_answer(self, question: Question, *, quote_only: bool = False) -> Answer:
        [final] = [
            event.answer async for event in self.answer(question, quote_only=quote_only) if isinstance(event, Done)
        ]
        return final

    async def quote(self, question_id: int, *, quote_only: bool = False, given: Sequence[Turn] = ()) -> Answer:
        """The first half, which needs no language model. Safe to repeat."""
        async with self.pool.connection() as connection:
            question = await records.load_question(connection, question_id)
            turns = [*given, *await earlier_turns(connection, question)]
            rules = await rules_of(connection, question.course_id)
            tuning = await self._registry.tuning(connection, question.course_id)
        with self.engine.giving_way():
            asked = await self.as_meant(question)
            vector = await self.encoders.embed_question(asked)
            decision = await self.decide(question, asked, vector, turns, rules, tuning)
        decision = await self.extended(question, decision)
        if quote_only and decision.outcome is Outcome.GENERAL:
            decision = replace(decision, text=wording.NEEDS_MODEL)
        finished = quote_only or not decision.needs_model
        async with self.pool.connection() as connection:
            await records.store_decision(connection, question, decision, vector, finished=finished)
            return await records.load_answer(connection, question)

    async def explain(
        self, question_id: int, *, give_up: bool = False, given: Sequence[Turn] = ()
    ) -> AsyncGenerator[Sentence | Done, None]:
        """The second half. Safe to repeat. With `give_up`, the answer is finished without the model."""
        async with self.pool.connection() as connection:
            question = await records.load_question(connection, question_id)
            answer = await records.load_answer(connection, question)
            intent = await records.load_intent(connection, question)
            turns = [*given, *await earlier_turns(connection, question)]
            rules = await rules_of(connection, question.course_id)
            tuning = await self._registry.tuning(connection, question.course_id)
        explainer = Explainer(self.engine, self.encoders, question, turns, rules, tuning)
        is_checked_whole = await self.extensions.checks_answers(question)
        if not (answer.finished or give_up) and answer.outcome in (Outcome.ANSWERED, Outcome.GENERAL):
            if answer.outcome is Outcome.GENERAL:
                writing = explainer.general(intent)
            else:
                writing = explainer.grounded(queries_in(await self.as_meant(question), turns), answer.quotes, intent)
            with suppress(EngineStopped):
                async with aclosing(writing) as sentences:
                    async for sentence in sentences:
                        if not is_checked_whole:
                            yield Sentence(sentence)
        explanation = explainer.result(answer)
        if is_checked_whole and explanation.text:
            if objection := await self.extensions.objection(question, explanation.text):
                explanation = replace(explanation, text=objection, notes=())
            else:
                yield Sentence(explanation.text)
        async with self.pool.connection() as connection:
            await records.store_explanation(connection, question, explanation)
            answer = await records.load_answer(connection, question)
        yield Done(answer)

    async def extended(self, question: StoredQuestion, decision: Decision) -> Decision:
        """No plugin can keep support from somebody in distress, and no tool does graded work."""
        if decision.intent is Intent.DISTRESS:
            return decision
        objection = await self.extensions.objection(question)
        takes_tools = not (objection or decision.outcome is Outcome.REFUSED or decision.intent is Intent.GRADED)
        if takes_tools and (result := await self.extensions.tool_result(question, gist(question.text))):
            notes, tool = [wording.FROM_TOOL.format(result.plugin)], [result.plugin, result.tool]
            decision = Decision(Intent.COURSE, Outcome.ANSWERED, 1.0, [], result.text, notes, tool=tool)
        shown = "\n".join([decision.text, *(quote.text for quote in quotes_among(decision.sources))]).strip()
        objection = objection or (await self.extensions.objection(question, shown) if shown else None)
        return Decision(decision.intent, Outcome.REFUSED, 0.0, [], objection) if objection else decision

    async def as_meant(self, question: StoredQuestion) -> str:
        return await self._search.speller.corrected(question.scope, gist(question.text))

    async def decide(
        self,
        question: StoredQuestion,
        asked: str,
        vector: Vector,
        turns: list[Turn],
        rules: Rules,
        tuning: Tuning,
        *,
        reuses: bool = True,
    ) -> Decision:
        subjects = topical(turns)
        continues = subjects[-1].intent if subjects and leans_on_thread(asked) else None
        has_documents = bool(await self._search.candidates.shelves(question.scope))
        is_graded = rules.profile == Profile.COURSE
        intent = await intent_of(
            question.text, self.encoders, has_documents=has_documents, continues=continues, is_graded=is_graded
        )
        intent = Intent.COURSE if intent in STUDY_INTENTS else intent
        parts = [
            await self.researcher.evidence(
                question.scope, query, is_concept=intent is Intent.CONCEPT, retriever=tuning.retriever
            )
            for query in queries_in(asked, turns)
        ]
        decision = decide(intent, parts, rules)
        if intent not in (Intent.HARM, Intent.DISTRESS):
            async with self.pool.connection() as connection:
                may_reuse = reuses and not may_lean_on(question, turns)
                ruled = may_reuse and await by_ruling(connection, question, vector, rules, parts)
            sheets, found = Sheets(self.pool, self._search, self.encoders, question.scope), [p.found for p in parts]
            if ruled:
                decision = ruled
            elif is_graded and (problem := await graded.problem_in(sheets, question.text, found, subjects)):
                decision = await graded.by_policy(sheets, rules, problem, decision)
        notes = [wording.UNREAD_FILES] if question.has_unread_files else []
        if len(question.text) > GIST_CHARACTERS and decision.outcome not in (Outcome.GENERAL, Outcome.REFUSED):
            notes.append(wording.QUESTION_SHORTENED)
        return replace(decision, notes=[*decision.notes, *notes])


def queries_in(asked: str, turns: Sequence[Turn]) -> list[str]:
    """The question's parts, each standing alone."""
    parts = parts_of(asked)
    return parts if len(parts) > 1 else [standalone(asked, [turn.question for turn in topical(turns)])]
