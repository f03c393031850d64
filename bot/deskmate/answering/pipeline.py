"""The path of a question, from the message to the final reply. It stores nothing: conversation.py does that."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from deskmate.answering import graded, study, wording
from deskmate.answering.case import Case
from deskmate.answering.decide import after_reading, decide, is_worth_reading
from deskmate.answering.evidence import Evidence
from deskmate.answering.find import Finder
from deskmate.answering.follow_up import GIST_CHARACTERS, bare_question, gist, leans_on_thread
from deskmate.answering.general import general_reply
from deskmate.answering.history import topical
from deskmate.answering.intent import STUDY_INTENTS, Intent
from deskmate.answering.plugin_hooks import PluginHooks
from deskmate.answering.prompts import Prompt, fit, template
from deskmate.answering.reading import lines_to_read, outline, with_work_meant
from deskmate.answering.records import Decision
from deskmate.answering.reuse import by_loose_paraphrase, by_ruling, is_redated_by_staff, may_lean_on
from deskmate.answering.translate import into_english, into_language
from deskmate.answering.understand import (
    FOUND_FROM,
    Understanding,
    language_of_asker,
    needs_restating,
    restate,
    understand,
)
from deskmate.answering.write import GROUNDED_TOKENS, write
from deskmate.courses.rules import Profile
from deskmate.db.pool import Pool
from deskmate.documents.passages import StoredPassage
from deskmate.messages import Outcome, Sentence, quotes_among
from deskmate.search.assignments import AssignmentSheets
from deskmate.search.named_documents import documents_named, whole_document
from deskmate.search.search import Search

_SUMMARY_READS = 3  # A summary may read this many times as much as an answer.
_FOLLOW_UP_TOKENS = 120  # Room for one more request after the reply, such as the question back.


class Pipeline:
    def __init__(self, pool: Pool, search: Search, finder: Finder, plugins: PluginHooks) -> None:
        self._pool = pool
        self._search = search
        self._finder = finder
        self._plugins = plugins

    async def steps(self, case: Case) -> AsyncGenerator[Decision | Sentence, None]:
        """Yields the reply that needs no model first. That reply is final unless its `needs_model` is set.

        If the caller goes on, the sentences of a general reply follow as they are checked, and the final reply last.
        """
        with case.engine.giving_way():
            request, decision = await self.find_and_quote(case)
            is_refused = decision.outcome is Outcome.REFUSED or decision.intent is Intent.GRADED
            may_change = not (is_refused or decision.ruling_id or decision.tool)
            case.language = await language_of_asker(case) if may_change else None
            is_unclear = may_change and needs_restating(case, request)
        needs_model = decision.needs_model or is_unclear or bool(case.language or case.lookalikes)
        yield await self._checked_by_plugins(case, replace(decision, needs_model=needs_model))

        if not await case.engine.can_judge():
            case.language, case.lookalikes, is_unclear = None, [], False
        if case.language:
            case.english = await into_english(case)
            if case.english:
                request, decision = await self.find_and_quote(case)
                is_unclear = decision.needs_model and needs_restating(case, request)
            elif case.found[0].ranked:  # Untranslated, it was never checked for graded work, so the model stays out.
                yield await self._checked_by_plugins(case, decide(Intent.COURSE, case.found, case.rules))
                return
        if is_unclear and (restated := await restate(case)):
            request, decision = await self.find_and_quote(case, restated)
        if case.lookalikes and (ruled := await by_loose_paraphrase(case, self._pool)):
            decision = self._with_notes(case, ruled)

        if decision.outcome is Outcome.GENERAL:
            async with aclosing(general_reply(case, decision)) as events:
                async for event in events:
                    yield event if isinstance(event, Sentence) else await self._checked_by_plugins(case, event)
            return
        if decision.intent in STUDY_INTENTS or (decision.intent is Intent.GRADED and decision.needs_model):
            decision = await self._study(case, request, decision)
        elif decision.needs_model:
            parts = [await self.read(case, request, evidence) for evidence in case.found]
            decision = self._with_notes(case, decide(Intent.COURSE, parts, case.rules))
            if request.attempt and decision.outcome is Outcome.ANSWERED and case.signals and decision.text:
                decision = replace(decision, text=await study.marked(case, request.attempt, decision.text))
        if case.language and decision.text and decision.intent is not Intent.DISTRESS:
            decision = replace(decision, text=await into_language(case, decision.text, case.language))
        yield await self._checked_by_plugins(case, decision)

    async def find_and_quote(self, case: Case, restated: str = "") -> tuple[Understanding, Decision]:
        """The steps that need no language model: understand, find and quote. They fill in the case."""
        request = await understand(case, self._search, restated)
        case.found, case.lookalikes = [await self._find(case, request, query) for query in request.queries], []
        decision = await self._quote(case, request, case.found)
        if decision.intent is Intent.GRADED or decision.outcome is Outcome.REFUSED:
            case.lookalikes = []  # A refusal does not wait for the model, and so cannot be talked away.
        return request, decision

    async def _find(self, case: Case, request: Understanding, query: str) -> Evidence:
        search = partial(
            self._finder.evidence,
            case.question.scope,
            is_concept=request.intent in (Intent.CONCEPT, *STUDY_INTENTS),
            tuning=case.tuning,
        )
        evidence = await search(query)
        if request.intent is Intent.SUMMARY:
            evidence = await self._finder.opening(case.question.scope, query, evidence)
        if evidence.confidence < FOUND_FROM and query == request.asked and (bare := bare_question(query)):
            return max(evidence, await search(bare), key=lambda one: one.confidence)
        return evidence

    async def _quote(self, case: Case, request: Understanding, parts: Sequence[Evidence]) -> Decision:
        """Staff's own answer comes first, then the policy on graded work, then a tool, and then the documents."""
        question, rules = case.question, case.rules
        decision = decide(request.intent, parts, rules)
        if request.intent is Intent.DISTRESS:
            return decision
        if objection := await self._plugins.objection(question):
            return Decision(request.intent, Outcome.REFUSED, 0.0, [], objection)
        if request.intent is Intent.HARM or request.attempt:
            return decision
        question = replace(question, text=request.asked if request.is_restated else case.message)
        if case.reuses and not may_lean_on(question, case.turns):
            async with self._pool.connection() as connection:
                if ruled := await by_ruling(case, connection, question, request.vector):
                    return self._with_notes(case, ruled)
                if decision.outcome.shows_quote and await is_redated_by_staff(
                    connection, question, request.vector, parts[0]
                ):
                    return replace(decision, outcome=Outcome.UNSURE, text=wording.REDATED, needs_model=False)
        sheets, found = (
            AssignmentSheets(self._pool, self._search, case.encoders, question.scope),
            [part.found for part in parts],
        )
        if rules.profile == Profile.COURSE and (
            problem := await graded.problem_in(sheets, question.text, found, topical(case.turns))
        ):
            decision = await graded.by_policy(sheets, rules, problem, decision)
        elif decision.outcome is not Outcome.REFUSED and (
            result := await self._plugins.tool_result(question, gist(question.text))
        ):
            notes, tool = [wording.FROM_TOOL.format(result.plugin)], [result.plugin, result.tool]
            decision = Decision(Intent.COURSE, Outcome.ANSWERED, 1.0, [], result.text, notes, tool=tool)
        return self._with_notes(case, decision)

    async def read(self, case: Case, request: Understanding, evidence: Evidence) -> Evidence:
        """Read, write, check and decide, for one part of a question."""
        may_read = evidence.outcome is Outcome.ANSWERED or await case.engine.can_judge()
        if not (may_read and is_worth_reading(evidence) and (prompt := await self.prompt(case, request, evidence))):
            return evidence
        case.adapter = case.tuning.adapter
        return await after_reading(case, evidence, await write(case, prompt, self._plugins))

    async def prompt(self, case: Case, request: Understanding, evidence: Evidence) -> Prompt | None:
        # A question that stands alone gets no history: it would cost time, and its facts would leak into the answer.
        leans = not (request.is_restated or request.attempt) and leans_on_thread(request.asked)
        turns = [turn for turn in topical(case.turns)[-1:] if leans and turn.reply]
        question = request.queries[0] if len(request.queries) == 1 else evidence.found.query
        # The model reads the student's own words where they will do, since their circumstances may decide the answer.
        if question.endswith(request.asked) and not (request.is_restated and case.turns):
            question = gist(case.message)
        if await case.engine.can_judge():
            lines = lines_to_read(evidence, await case.engine.reading_tokens() // len(request.queries))
            prompt = Prompt(template("grounded", case.rules), with_work_meant(question, evidence), lines)
        else:
            prompt = Prompt(template("reword", case.rules), question, evidence.current_lines)
        return await fit(case.engine, prompt, turns, await case.engine.start() - GROUNDED_TOKENS - _FOLLOW_UP_TOKENS)

    async def _study(self, case: Case, request: Understanding, decision: Decision) -> Decision:
        scope, [evidence, *_] = case.question.scope, case.found
        tokens = min(await case.engine.reading_tokens() * _SUMMARY_READS, await case.engine.start() * 2 // 3)
        if decision.intent is Intent.GRADED:  # The course lets the model explain the material behind a problem.
            [material] = decision.sources
            lines = StoredPassage.given(0, material.text).lines
            explained = await study.summary(case, decision, wording.EXPLAIN_THIS, lines)
            return replace(decision, text=explained.text)
        if names := await documents_named(self._pool, scope, request.queries[0], loosely=True):
            lines = outline(await whole_document(self._pool, scope, names[0]), tokens)
        else:
            lines = lines_to_read(evidence, tokens // 2) if is_worth_reading(evidence) else []
        step = study.summary if decision.intent is Intent.SUMMARY else study.quiz_question
        return await step(case, decision, request.asked, lines) if lines else decision

    async def _checked_by_plugins(self, case: Case, decision: Decision) -> Decision:
        """The course's plugins may correct a quote or block a reply, except the support message for distress."""
        quoted = "\n".join(quote.text for quote in quotes_among(decision.sources))
        is_from_documents = quoted and decision.intent is not Intent.GRADED and not decision.ruling_id
        if is_from_documents and (errata := await self._plugins.errata(case.question, quoted)):
            # Whatever the model makes of the quote would rest on the wrong line.
            decision = replace(decision, text=errata, needs_model=False)
        shown = f"{decision.text}\n{quoted}".strip()
        is_checked = shown and decision.intent is not Intent.DISTRESS
        objection = await self._plugins.objection(case.question, shown) if is_checked else None
        return Decision(decision.intent, Outcome.REFUSED, 0.0, [], objection) if objection else decision

    def _with_notes(self, case: Case, decision: Decision) -> Decision:
        notes = [wording.UNREAD_FILES] if case.question.has_unread_files else []
        if len(case.question.text) > GIST_CHARACTERS and decision.outcome not in (Outcome.GENERAL, Outcome.REFUSED):
            notes.append(wording.QUESTION_SHORTENED)
        return replace(decision, notes=[*decision.notes, *notes])
