"""The step that reads and writes: the model says whether the passages answer the question, and then how."""

import re
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from deskmate.answering import wording
from deskmate.answering.case import Case
from deskmate.answering.check import MARKER, Support, agrees, support_for
from deskmate.answering.plugin_hooks import PluginHooks, ToolResult
from deskmate.answering.prompts import Prompt
from deskmate.answering.work_out import worked_out
from deskmate.text import keywords, sentences

GROUNDED_TOKENS = 160
GROUNDED_SENTENCES = 3  # Besides the items of a list. After that many, a model mostly copies whatever comes next.
MISSING, ANSWER, YES, NO, DEPENDS = VERDICTS = ("Missing", "Answer", "Yes", "No", "Depends")
"""The words with which prompts/grounded.toml has a reply begin."""
_HOPELESS_BELOW = 0.15  # If the model is less willing than this, nothing is written.
_QUESTION_TOKENS = 40
_CLOSED_FROM = 0.6  # The chance that the question wants a yes or a no.
_SURE_FROM, _DEPENDS_FROM = 0.6, 0.5
_OPEN = re.compile(r"(?i)\W*(who|whom|whose|what|which|where|why|how|when(?![^,]*,))\b")
_OPENING = re.compile(rf"(?i)^\s*(?:{'|'.join(VERDICTS)}|it depends)\s*(?:[,.!:;–—]|- |$)\s*")


@dataclass
class Draft:
    """What the model made of the passages. It holds only sentences that passed their check."""

    willing: float | None = None
    """The chance that it begins an answer, when it may also say that one is missing. None if it cannot judge."""
    stated: float | None = None
    """Its chance that the passages state the answer, when it is asked just that.

    A yes-or-no question is not put to it so, because it says "missing" whenever the answer is no.
    """
    sentences: list[str] = field(default_factory=list)
    supports: list[Support] = field(default_factory=list)
    verdict: str = ""
    """YES, NO or DEPENDS, where the question asks for one and the model is sure enough."""
    question_back: str = ""
    calculation: ToolResult | None = None

    @property
    def text(self) -> str:
        return "".join(self.sentences).strip()


def as_statement(sentence: str) -> str:
    """Without a leading verdict, which is weighed apart."""
    bare = sentence.strip()
    while (shorter := _OPENING.sub("", bare)) != bare:
        bare = shorter
    is_plain_word = bare.partition(" ")[0].isalpha() and bare[1:2].islower()
    return bare[:1].upper() + bare[1:] if is_plain_word or len(bare.partition(" ")[0]) == 1 else bare


async def write(case: Case, prompt: Prompt, plugins: PluginHooks) -> Draft:
    case.prompts.append(prompt)
    generation, draft, chances = prompt.generation(GROUNDED_TOKENS), Draft(), {ANSWER: 1.0}
    if await case.engine.can_judge():
        chances = await case.chances(generation, VERDICTS)
        draft.willing = 1 - chances.pop(MISSING)
    if draft.willing is not None and draft.willing < _HOPELESS_BELOW:
        return draft
    is_closed = _may_be_closed(prompt.question) and chances[ANSWER] <= (1 - _CLOSED_FROM) * sum(chances.values())
    if not is_closed and draft.willing is not None:
        asking = replace(prompt, question=prompt.template.asks["stated"].format(question=prompt.question))
        draft.stated = (await case.chances(asking.generation(1), ("Stated", MISSING)))["Stated"]
    opening = max(chances, key=chances.__getitem__) if is_closed else ANSWER
    async with aclosing(case.sentences(replace(generation, begun=f"{opening}:"))) as written:
        async for sentence in written:
            if case.is_cut_short or not await _add(case, prompt, draft, sentence, opening, plugins):
                break  # What follows may lean on that sentence, and others wait for the model.
            if sum(not MARKER.match(text) for text in draft.sentences) == GROUNDED_SENTENCES:
                break
    if draft.text and is_closed:
        await _give_verdict(case, prompt, draft, opening, chances)
    return draft


def _may_be_closed(question: str) -> bool:
    """A question that opens with "who" or "how" takes no yes or no, whatever the model would begin with."""
    asked = [sentence for sentence in sentences(question) if "?" in sentence] or sentences(question)
    return not (asked and _OPEN.match(asked[-1]))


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
    if not (support.holds or is_lead_in):
        case.dropped.append(statement)
        return False
    draft.sentences.append(statement + ending)
    draft.supports.append(support)
    return True


async def _give_verdict(case: Case, prompt: Prompt, draft: Draft, opening: str, before: dict[str, float]) -> None:
    """The model is asked again once it has stated the rule, and both of its opinions count."""
    reply = f"{opening}: {draft.text}"
    after = await case.chances(prompt.followed_by(reply, "verdict", 1), (YES, NO, DEPENDS))
    total = sum(before[word] for word in after)
    chances = {word: (before[word] / total + chance) / 2 for word, chance in after.items()}
    word = max(chances, key=chances.__getitem__)
    if word == DEPENDS and chances[word] >= _DEPENDS_FROM:
        asked = await case.text(prompt.followed_by(reply, "missing_fact", _QUESTION_TOKENS))
        asked = next((sentence for sentence in sentences(as_statement(asked)) if sentence.endswith("?")), "")
        is_sound = asked and (await support_for(asked, prompt.question, prompt.lines, case.encoders)).has_right_facts
        draft.verdict, draft.question_back = word, asked if is_sound else wording.DOES_IT_APPLY
    elif word != DEPENDS and chances[word] >= _SURE_FROM and agrees(word == YES, prompt.question, draft.sentences[0]):
        draft.verdict = word
