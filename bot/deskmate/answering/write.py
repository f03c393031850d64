"""The step that reads and writes: the model says whether the passages answer the question, and then how."""

import re
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from deskmate.answering import wording
from deskmate.answering.case import Case
from deskmate.answering.check import MARKER, Support, shorter_forms, support_for
from deskmate.answering.plugin_hooks import PluginHooks, ToolResult
from deskmate.answering.prompts import Prompt
from deskmate.answering.reward import rewards
from deskmate.answering.verdict import (
    ANSWER,
    DEPENDS,
    MISSING,
    NO,
    VERDICTS,
    YES,
    has_told_us,
    is_yes_or_no,
    verdict_on,
)
from deskmate.answering.work_out import worked_out
from deskmate.documents.passages import Line
from deskmate.text import keywords, sentences
from deskmate.text.facts import has_condition

GROUNDED_TOKENS = 160
GROUNDED_SENTENCES = 3  # Besides the items of a list. After that many, a model mostly copies whatever comes next.
_HOPELESS_BELOW = 0.15  # If the model is less willing than this, nothing is written.
_LEANING_FROM = 0.45  # The chance of its favourite verdict.
_QUESTION_TOKENS = 40
_DRAFTS, _DRAFT_TEMPERATURE = 3, 0.7
_ASKED_COVERED_FROM = 0.5  # The share of its words that a question back must have from the documents.
_OPENING = re.compile(rf"(?i)^\s*(?:{'|'.join(VERDICTS)}|it depends)\s*(?:[,.!:;–—]|- |$)\s*")


@dataclass
class Draft:
    """What the model made of the passages. It holds only sentences that passed their check."""

    willing: float | None = None
    """The chance that the model begins an answer instead of saying "Missing". None if it is too small to judge."""
    is_yes_or_no: bool = False
    stated: float | None = None
    """The model's chance that the passages state the answer, when it is asked just that.

    It is not asked so for a yes-or-no question, because it says "missing" whenever the answer is no.
    """
    sentences: list[str] = field(default_factory=list)
    supports: list[Support] = field(default_factory=list)
    verdict: str = ""
    """YES, NO or DEPENDS, where the question asks for one and the sentences settle it."""
    question_back: str = ""
    calculation: ToolResult | None = None

    @property
    def cited(self) -> list[Line]:
        return [line for support in self.supports for line in support.lines]

    @property
    def text(self) -> str:
        return "".join(self.sentences).strip()


def as_statement(sentence: str) -> str:
    """The sentence without a leading "Yes" or "No", which verdict.py decides separately."""
    bare = sentence.strip()
    while (shorter := _OPENING.sub("", bare)) != bare:
        bare = shorter
    is_plain_word = bare.partition(" ")[0].isalpha() and bare[1:2].islower()
    return bare[:1].upper() + bare[1:] if is_plain_word or len(bare.partition(" ")[0]) == 1 else bare


def as_shown(verdict: str, text: str) -> str:
    """The reply as a student reads it, led by its verdict if that is a yes, a no or "it depends"."""
    opening = {YES: f"{YES}.", NO: f"{NO}.", DEPENDS: wording.DEPENDS}.get(verdict, "")
    return f"{opening} {text}".strip()


async def write(case: Case, prompt: Prompt, plugins: PluginHooks) -> Draft:
    case.prompts.append(prompt)
    draft, chances = Draft(), dict[str, float]()
    if await case.engine.can_judge():
        chances = await case.chances(prompt.generation(GROUNDED_TOKENS), VERDICTS)
        draft.willing = 1 - chances[MISSING]
        if draft.willing < _HOPELESS_BELOW:
            return draft
        draft.is_yes_or_no = is_yes_or_no(prompt.question, chances)
        if not draft.is_yes_or_no:
            asking = replace(prompt, question=prompt.template.asks["stated"].format(question=prompt.question))
            draft.stated = (await case.chances(asking.generation(1), ("Stated", MISSING)))["Stated"]
    if not draft.is_yes_or_no:
        return await _best_answer(case, prompt, draft, plugins)
    favourite, second, _ = sorted((YES, NO, DEPENDS), key=lambda word: -chances[word])
    await _write_sentences(case, prompt, draft, favourite, plugins)
    if is_refuted := not draft.text:
        await _write_sentences(case, prompt, draft, second, plugins)
    if draft.text:
        left = {**chances, favourite: 0.0} if is_refuted else chances
        draft.verdict = await verdict_on(prompt.question, draft.text, left, case.encoders)
    # A model that had made up its mind missed no fact, so a condition in its second try is that of some other rule.
    if draft.verdict == DEPENDS and not is_refuted:
        await _ask_back(case, prompt, draft, favourite)
    # Sentences that settle nothing, from a model that favours no verdict, are true but beside the point.
    is_aimless = not draft.verdict and chances[favourite] < _LEANING_FROM
    if is_aimless or (draft.verdict == DEPENDS and not draft.question_back):
        return replace(draft, sentences=[], supports=[], verdict="")
    return draft


async def _best_answer(case: Case, prompt: Prompt, blank: Draft, plugins: PluginHooks) -> Draft:
    """Writes the likeliest reply. With a reward model and time to spare, it writes several and takes the best."""

    async def drafted(seed: int) -> Draft:
        draft = replace(blank, sentences=[], supports=[])
        await _write_sentences(case, prompt, draft, ANSWER, plugins, seed)
        return draft

    likeliest, reward = await drafted(0), case.tuning.reward
    # If the likeliest reply fails its check, one that passes by luck is not to be trusted.
    if not (reward and likeliest.text):
        return likeliest
    # Only a GPU, a server or a great many cores can read a whole context window without keeping a student waiting.
    if await case.engine.reading_tokens() < await case.engine.start():
        return likeliest
    if not (others := [draft for seed in range(1, _DRAFTS) if (draft := await drafted(seed)).text]):
        return likeliest
    written = [likeliest, *others]
    scores = await rewards(case.encoders, reward, prompt.question, [draft.text for draft in written])
    return written[scores.index(max(scores))]


async def _write_sentences(
    case: Case, prompt: Prompt, draft: Draft, opening: str, plugins: PluginHooks, seed: int = 0
) -> None:
    """Seed 0 gives the likeliest reply, and any other a sampled one."""
    generation = replace(prompt.generation(GROUNDED_TOKENS), begun=f"{opening}:")
    generation = replace(generation, temperature=_DRAFT_TEMPERATURE, seed=seed) if seed else generation
    async with aclosing(case.sentences(generation)) as written:
        async for sentence in written:
            if case.is_cut_short or not await _add(case, prompt, draft, sentence, opening, plugins):
                break  # What follows may lean on that sentence, and others wait for the model.
            if sum(not MARKER.match(text) for text in draft.sentences) == GROUNDED_SENTENCES:
                break


async def _add(case: Case, prompt: Prompt, draft: Draft, sentence: str, opening: str, plugins: PluginHooks) -> bool:
    """Adds the sentence to the draft if it passes its check, and says whether it did."""
    statement = sentence.strip() if draft.sentences else as_statement(sentence)
    ending = "\n" if sentence.rstrip(" ").endswith("\n") else " "
    if not keywords(statement) or statement.startswith("```"):
        return True
    if statement in map(str.strip, draft.sentences) or statement.endswith("?"):
        return False

    async def checked() -> Support:
        result = draft.calculation.text if draft.calculation else ""
        return await support_for(statement, prompt.question, prompt.lines, case.encoders, result)

    support = await checked()
    if support.unbacked and not draft.calculation and draft.willing is not None:
        reply = f"{opening}: {draft.text} {statement}".replace(":  ", ": ")
        draft.calculation = await worked_out(case, prompt, reply, support.unbacked, plugins)
        support = await checked() if draft.calculation else support
    is_lead_in = statement.endswith(":") and not (support.unbacked or support.is_distorted)
    # The first sentence may echo the question, which no line entails. Later ones are where a model starts to invent.
    if not ((support.is_entailed if draft.sentences else support.holds) or is_lead_in):
        case.dropped.append(statement)
        await _add_shortened(case, prompt, draft, statement)
        return False
    draft.sentences.append(statement + ending)
    draft.supports.append(support)
    return True


async def _add_shortened(case: Case, prompt: Prompt, draft: Draft, rejected: str) -> None:
    """Adds the start of a rejected sentence, if the lines entail it and it says more than the question did."""
    asked = keywords(prompt.question)
    for shorter in (form for form in shorter_forms(rejected) if keywords(form) - asked):
        support = await support_for(shorter, prompt.question, prompt.lines, case.encoders)
        if support.is_entailed:
            draft.sentences.append(shorter)
            draft.supports.append(support)
            return


async def _ask_back(case: Case, prompt: Prompt, draft: Draft, opening: str) -> None:
    """Adds the model's question for the fact that would decide, unless the student has already given that fact."""
    written = await case.text(prompt.followed_by(f"{opening}: {draft.text}", "missing_fact", _QUESTION_TOKENS))
    asked = next((sentence for sentence in sentences(as_statement(written)) if sentence.endswith("?")), "")
    if asked and await has_told_us(prompt.question, asked, case.encoders):
        return
    support = await support_for(asked, prompt.question, prompt.lines, case.encoders)
    is_from_text = support.has_right_facts and support.coverage >= _ASKED_COVERED_FROM
    draft.question_back = asked if is_from_text else wording.DOES_IT_APPLY
    # Whatever else the model says of the student's case is a guess at that very fact.
    draft.sentences[1:] = [text for text in draft.sentences[1:] if has_condition(text) or MARKER.match(text)]
