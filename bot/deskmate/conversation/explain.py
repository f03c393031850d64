"""Runs the model for one answer, and lets through only the sentences that pass their check."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from deskmate.conversation import wording
from deskmate.conversation.budget import Prompt, fit
from deskmate.conversation.check import as_statement, is_safe_in_general, supporting_source
from deskmate.conversation.distortions import gives_part_for_whole
from deskmate.conversation.follow_up import gist, leans_on_thread, standalone
from deskmate.conversation.history import Turn, recalled, recent, topical
from deskmate.conversation.intent import Intent
from deskmate.conversation.records import Explanation, StoredQuestion
from deskmate.conversation.templates import Template, template
from deskmate.conversation.verdict import verdict
from deskmate.courses.rules import Rules
from deskmate.engine.protocol import Engine, EngineStopped, Generation
from deskmate.knowledge.query import in_documents_words
from deskmate.knowledge.split import with_heading
from deskmate.messages import Answer, Source
from deskmate.models.encoders import Encoders
from deskmate.models.registry import Model, Tuning
from deskmate.text import printable, sentence_ends

GROUNDED_TOKENS = 96
GROUNDED_SENTENCES = 3
GENERAL_TOKENS = 400
_WEAKER_BY = 3.0  # In the reranker's logits.
_OFF_TOPIC_BELOW = -9.0
_SHORTEN = re.compile(r"(?i)\b(short(er|en)|briefer|concise|condense|trim|too long|cut (it|that) down)\b")
_NAMES_A_LENGTH = re.compile(r"(?i)\b(words?|sentences?|lines?|characters)\b")
_REFERS_BACK = re.compile(r"(?i)\b(earlier|before|previous(ly)?|again|back to|(you|I) (said|asked|mentioned|told))\b")


class Explainer:
    """Good for one answer. Iterate `grounded` or `general`, then take `result`."""

    def __init__(
        self,
        engine: Engine,
        encoders: Encoders,
        question: StoredQuestion,
        turns: Sequence[Turn],
        rules: Rules,
        tuning: Tuning,
    ) -> None:
        self._tuning = tuning
        self._adapter: Model | None = None
        self._rules = rules
        self._engine = engine
        self._encoders = encoders
        self._question = question
        self._asked = gist(question.text)
        self._query = standalone(self._asked, [turn.question for turn in topical(turns)])
        self._turns = [turn for turn in turns if turn.reply]
        self.prompt: Prompt | None = None
        self._shown: list[str] = []
        self._prompted_parts: list[int] = []
        self._draft = ""
        self.notes: list[str] = []
        self._first_token_s: float | None = None
        self._cut_short = False
        self._censored = False
        self.dropped: list[str] = []
        """Sentences that failed their check."""

    async def grounded(
        self, queries: Sequence[str], quotes: Sequence[Source], intent: Intent
    ) -> AsyncGenerator[str, None]:
        """Each part of the question gets a prompt of its own, since a small model answers only the first."""
        for number, query in enumerate(queries):
            if not (own := [quote for quote in quotes if quote.part == number]):
                continue
            self._prompted_parts.append(number)
            opens_with_verdict = len(queries) == 1
            async with aclosing(self._statements(query, own, intent)) as statements:
                async for statement in statements:
                    if opens_with_verdict and (word := await verdict(query, statement, True, own, self._encoders)):
                        yield self._show(f"{word} ")
                    opens_with_verdict = False
                    yield self._show(statement)
            opens_with_verdict = opens_with_verdict and wording.QUOTE_DOUBTED not in self.notes
            if opens_with_verdict and (word := await verdict(query, self._draft, False, own, self._encoders)):
                yield self._show(word)

    def _show(self, text: str) -> str:
        self._shown.append(text)
        return text

    async def _statements(self, query: str, quotes: Sequence[Source], intent: Intent) -> AsyncGenerator[str, None]:
        style = template("concept" if intent is Intent.CONCEPT else "grounded", self._rules)
        prompt = self.prompt = await self.grounded_prompt(style, query, quotes)
        if not prompt:
            return
        self._adapter = None if intent is Intent.CONCEPT else self._tuning.adapter  # It was tuned for one prompt.
        passed = 0
        async with aclosing(self._sentences(prompt.generation(GROUNDED_TOKENS))) as sentences:
            async for sentence in sentences:
                if "```" in sentence:
                    return  # Code is shown in the quote, where it is exact.
                statement = as_statement(sentence)
                if statement.startswith(wording.NOT_IN_EXCERPTS.rstrip(".")):
                    self.notes += [] if passed or wording.QUOTE_DOUBTED in self.notes else [wording.QUOTE_DOUBTED]
                    return
                if self._cut_short or not statement or statement in map(str.strip, self._shown):
                    continue
                self._draft = self._draft or statement
                is_supported = (
                    not gives_part_for_whole(statement, query, "\n".join(quote.text for quote in quotes))
                    and (passed > 0 or await self._bears_on(query, statement, quotes))
                    and bool(await supporting_source(statement, query, prompt.sources, self._encoders))
                )
                if not is_supported:  # What follows may lean on it, and others wait for the model.
                    self.dropped.append(statement)
                    return
                yield statement + ("\n" if sentence.endswith("\n") else " ")
                if (passed := passed + 1) == GROUNDED_SENTENCES:
                    return

    async def grounded_prompt(self, style: Template, query: str, quotes: Sequence[Source]) -> Prompt | None:
        # A question that stands alone gets no history: it would cost time, and its facts would leak into the answer.
        turns = self._turns[-1:] if leans_on_thread(self._asked) else []
        turns += recalled(self._asked, self._turns) if _REFERS_BACK.search(self._asked) else []
        # A follow-up that could be rewritten is clearer so; one that could only be appended reads better as it is.
        question = self._asked if query.endswith(self._asked) else query
        tokens = await self._engine.start() - GROUNDED_TOKENS
        return await fit(self._engine, Prompt(style, question, (quotes[0],)), [*turns, *quotes[1:]], tokens)

    async def _bears_on(self, query: str, statement: str, quotes: Sequence[Source]) -> bool:
        """An opening sentence must be about the question, as well as true."""
        [relevance] = await self._encoders.relevance(in_documents_words(query), [statement])
        if relevance >= _OFF_TOPIC_BELOW:
            return True
        [best] = await self._encoders.relevance(
            in_documents_words(query), [with_heading(quotes[0].heading, quotes[0].text)]
        )
        return relevance >= best - _WEAKER_BY

    async def general(self, intent: Intent) -> AsyncGenerator[str, None]:
        context = await self._engine.start()
        reply_tokens = min(GENERAL_TOKENS, context // 4)
        prompt = self.prompt = await self.general_prompt(context - reply_tokens)
        if not prompt:
            return
        said = "\n".join([prompt.question, *(f"{turn.question}\n{turn.reply}" for turn in prompt.turns)])
        seed, self._adapter = self._question.id % 2**31, self._tuning.safety_adapter
        generation = replace(prompt.generation(reply_tokens), temperature=0.3, seed=seed)
        async with aclosing(self._sentences(generation)) as sentences:
            async for sentence in sentences:
                if not is_safe_in_general(sentence, self._query, said, intent):
                    self._censored = True
                    self.dropped.append(sentence.strip())
                    ends_a_line = self._shown and "\n" not in self._shown[-1]
                    sentence = sentence[len(sentence.rstrip()) :].lstrip(" ") if ends_a_line else ""
                if sentence.strip() or (sentence and self._shown):
                    self._shown.append(sentence)
                    yield sentence
        if self._shown:
            self.notes += [wording.SENTENCE_DROPPED] if self._censored else []
            self.notes += [wording.REPLY_CUT_SHORT] if self._cut_short else []

    async def general_prompt(self, tokens: int) -> Prompt | None:
        general, question, latest = template("general", self._rules), self._question.text, recent(self._turns)
        if (
            latest
            and _SHORTEN.search(question)
            and leans_on_thread(self._asked)
            and not _NAMES_A_LENGTH.search(question)
        ):
            question = general.shortening(question, words=max(len(latest[0].reply.split()) // 3, 5))
        extras = [*latest[:1], *recalled(self._asked, self._turns), *latest[1:]]
        prompt = await fit(self._engine, Prompt(general, question), extras, tokens)
        if prompt and prompt.question != question:
            self.notes.append(wording.QUESTION_SHORTENED)
        return prompt

    def result(self, answer: Answer) -> Explanation:
        """If nothing was shown, the quote stands alone; without a quote, we say why."""
        excuse = "" if answer.quote else wording.NOTHING_SAFE if self._censored else wording.MODEL_FAILED
        text = "".join(self._shown).strip() or self._rules.say(excuse)
        if not self.prompt:
            return Explanation(text)
        return Explanation(
            text,
            self.notes,
            self.prompt.template.version,
            self._engine.model_name + (f" with {self._adapter.name}" if self._adapter else ""),
            self._prompted_parts,
            [turn.answer_id for turn in self.prompt.turns],
            self._first_token_s,
        )

    async def _sentences(self, generation: Generation) -> AsyncGenerator[str, None]:
        """Sentences and lines as they complete. `_cut_short` is set before a last one that may be incomplete."""
        pending = ""
        self._cut_short = False
        tokens = 0
        generation = replace(generation, adapter=str(self._adapter.path) if self._adapter else None)
        try:
            async with aclosing(self._engine.generate(generation)) as pieces:
                async for piece in pieces:
                    tokens += 1
                    self._first_token_s = self._first_token_s or self._question.age
                    pending += printable(piece)
                    while ends := sentence_ends(pending) + [m.end() for m in re.finditer(r"\n(?=[^\n])", pending)]:
                        yield pending[: min(ends)]
                        pending = pending[min(ends) :]
            self._cut_short = tokens == generation.max_tokens
        except EngineStopped:
            self._cut_short = True
        if pending:
            yield pending
