"""Runs the model for one answer, and lets through only the sentences that pass their check."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from deskmate.conversation import wording
from deskmate.conversation.budget import Prompt, fit
from deskmate.conversation.check import as_statement, is_safe_in_general, supporting_source
from deskmate.conversation.follow_up import gist, leans_on_thread, standalone
from deskmate.conversation.history import Turn, recalled, recent, topical
from deskmate.conversation.intent import Intent
from deskmate.conversation.records import Explanation, StoredQuestion
from deskmate.conversation.templates import template
from deskmate.engine.protocol import Engine, EngineStopped, Generation
from deskmate.knowledge.query import in_documents_words
from deskmate.knowledge.split import with_heading
from deskmate.messages import Source
from deskmate.models.encoders import Encoders
from deskmate.text import printable, sentence_ends

GROUNDED_TOKENS = 96
GROUNDED_SENTENCES = 3
GROUNDED_PASSAGES = 2
GENERAL_TOKENS = 400
_WEAKER_BY = 3.0  # In the reranker's logits.
_OFF_TOPIC_BELOW = -9.0
_SHORTEN = re.compile(r"(?i)\b(short(er|en)|briefer|concise|condense|trim|too long|cut (it|that) down)\b")
_NAMES_A_LENGTH = re.compile(r"(?i)\b(words?|sentences?|lines?|characters)\b")
_REFERS_BACK = re.compile(r"(?i)\b(earlier|before|previous(ly)?|again|back to|(you|I) (said|asked|mentioned|told))\b")
_NEEDS_THE_LAST = re.compile(
    r"(?i)(it|its|they|this|that|these|those|he|she|however|otherwise|instead|also|but|then)\b"
)


class Explainer:
    """Good for one answer. Iterate `grounded` or `general`, then take `result`."""

    def __init__(self, engine: Engine, encoders: Encoders, question: StoredQuestion, turns: Sequence[Turn]) -> None:
        self._engine = engine
        self._encoders = encoders
        self._question = question
        self._earlier = [turn.question for turn in topical(turns)]
        self._turns = [turn for turn in turns if turn.reply]
        self._prompt: Prompt | None = None
        self._shown: list[str] = []
        self._cited: list[int] = []
        self._notes: list[str] = []
        self._first_token_s: float | None = None
        self._cut_short = False
        self._fallback = ""

    async def grounded(self, sources: Sequence[Source]) -> AsyncGenerator[str, None]:
        asked = gist(self._question.text)
        query = standalone(asked, self._earlier)
        # A question that stands alone gets no history: it would cost time, and its facts would leak into the answer.
        turns = self._turns[-1:] if leans_on_thread(asked) else []
        turns += recalled(asked, self._turns) if _REFERS_BACK.search(asked) else []
        core = Prompt(template("grounded"), asked if query.endswith(asked) else query, tuple(sources[:1]))
        tokens = await self._engine.start() - GROUNDED_TOKENS
        searched = in_documents_words(query)
        leaders = sources[:GROUNDED_PASSAGES]
        best, *others = await self._encoders.relevance(searched, [with_heading(s.heading, s.text) for s in leaders])
        # A weak passage costs seconds, and the model may answer from it.
        strong = [source for source, score in zip(leaders[1:], others, strict=True) if score > best - _WEAKER_BY]
        self._prompt = await fit(self._engine, core, [*turns, *strong], tokens)
        if not self._prompt:
            return
        generation = Generation(
            self._prompt.messages, GROUNDED_TOKENS, len(core.template.fixed), banned_openings=("Yes", "No")
        )
        written = 0
        dropped_last = False
        async with aclosing(self._sentences(generation)) as sentences:
            async for sentence in sentences:
                statement = as_statement(sentence)
                if self._cut_short or not statement or statement in map(str.strip, self._shown):
                    continue
                orphaned = dropped_last and _NEEDS_THE_LAST.match(statement)
                source = (
                    None
                    if orphaned
                    else await supporting_source(statement, query, self._prompt.sources, self._encoders)
                )
                if source and not self._shown:
                    # True, but is it about what was asked?
                    [relevance] = await self._encoders.relevance(searched, [statement])
                    source = None if relevance < min(_OFF_TOPIC_BELOW, best - _WEAKER_BY) else source
                dropped_last = source is None
                if source:
                    self._cited.append(source.passage_id)
                    self._shown.append(statement + ("\n" if sentence.endswith("\n") else " "))
                    yield self._shown[-1]
                if (written := written + 1) == GROUNDED_SENTENCES:
                    return

    async def general(self, intent: Intent) -> AsyncGenerator[str, None]:
        context = await self._engine.start()
        reply_tokens = min(GENERAL_TOKENS, context // 4)
        asked = gist(self._question.text)
        latest = recent(self._turns)
        extras = [*latest[:1], *recalled(asked, self._turns), *latest[1:]]
        self._fallback = wording.MODEL_FAILED
        core = Prompt(template("general"), self._question.text)
        if latest and leans_on_thread(asked) and _SHORTEN.search(asked) and not _NAMES_A_LENGTH.search(asked):
            length = max(len(latest[0].reply.split()) // 3, 5)
            core = Prompt(core.template, core.template.shortening(core.question, length))
        self._prompt = await fit(self._engine, core, extras, context - reply_tokens)
        if not self._prompt:
            return
        if self._prompt.question != core.question:
            self._notes.append(wording.QUESTION_SHORTENED)
        said = "\n".join([self._prompt.question, *(f"{turn.question}\n{turn.reply}" for turn in self._prompt.turns)])
        subject = standalone(asked, self._earlier)
        generation = Generation(
            self._prompt.messages,
            reply_tokens,
            len(core.template.fixed),
            temperature=0.3,
            seed=self._question.id % 2**31,
        )
        async with aclosing(self._sentences(generation)) as sentences:
            async for sentence in sentences:
                if not is_safe_in_general(sentence, subject, said, intent):
                    self._fallback = wording.NOTHING_SAFE
                    sentence = sentence[len(sentence.rstrip()) :] if self._shown and "\n" not in self._shown[-1] else ""
                if sentence.strip() or (sentence and self._shown):
                    self._shown.append(sentence)
                    yield sentence
        if self._cut_short and self._shown:
            self._notes.append(wording.REPLY_CUT_SHORT)

    @property
    def result(self) -> Explanation:
        text = "".join(self._shown).strip() or self._fallback
        if not self._prompt:
            return Explanation(text)
        return Explanation(
            text,
            self._notes,
            self._prompt.template.version,
            self._engine.model_name,
            [source.passage_id for source in self._prompt.sources],
            self._cited,
            [turn.answer_id for turn in self._prompt.turns],
            self._first_token_s,
        )

    async def _sentences(self, generation: Generation) -> AsyncGenerator[str, None]:
        """Sentences and lines as they complete. `_cut_short` is set before a last one that may be incomplete."""
        pending = ""
        tokens = 0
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
