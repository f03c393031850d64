"""Replies that are not from the documents: small talk, drafts, work on pasted text, and concepts that they lack."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace

from deskmate.answering import wording
from deskmate.answering.case import Case
from deskmate.answering.follow_up import gist, leans_on_thread
from deskmate.answering.history import recalled, recent
from deskmate.answering.intent import COURSE_MATTER, Intent
from deskmate.answering.prompts import Prompt, fit, template
from deskmate.answering.records import Decision
from deskmate.answering.verdict import rules_on_asker
from deskmate.courses.rules import GradedWork, Profile
from deskmate.documents.passages import Line
from deskmate.messages import Outcome, Sentence
from deskmate.text import keywords
from deskmate.text.dates import MONTHS
from deskmate.text.facts import Fact, figures, figures_backed_by, links
from deskmate.text.numbers import ORDINAL_SUFFIX

GENERAL_TOKENS = 400
_KNOWN_FROM = 0.5
_RULE = re.compile(
    r"(?i)\b(allow\w*|permit\w*|prohibit\w*|forbid\w*|banned|penalt\w*|polic(y|ies)|mandatory|optional|accepted"
    r"|cancell?ed|postponed|extended|worth|(open|closed)[- ]book)\b"
)
_OBLIGATION = re.compile(
    r"(?i)\b(must|required?|requires|is due|are due|you (can|may|cannot|have to|need)|room|there (is|will be))\b"
)
_PAST_YEAR = re.compile(rf"(?i)(\b(in|of)|\d{ORDINAL_SUFFIX}?,?|{'|'.join(MONTHS)}) (1\d|20(?=[01]))\d\d\b")
_PAST_TENSE = re.compile(r"\b(\w{2,}ed|was|were|had|began|took|fell|won|lost|became|came)\b")
_ROOM = re.compile(r"(?i)\b(?:room|rm\.?|hall|office|building) #?[a-z-]{0,3}\d\S*")


async def general_prompt(case: Case, facts: Sequence[Line], tokens: int, subject: str = "") -> Prompt | None:
    turns = [turn for turn in case.turns if turn.reply]
    latest, style = recent(turns), template("draft" if facts else "general", case.rules)
    wanted = [*latest[:1], *recalled(gist(case.question.text), turns), *latest[1:]]
    text = case.question.text
    text = style.asks["concept"].format(question=text, subject=subject) if subject else text
    return await fit(case.engine, Prompt(style, text, facts), wanted, tokens)


async def _knows_concept(case: Case) -> bool:
    """A model explains a made-up term as fluently as a real one, but it does tell them apart when it is asked to."""
    if not await case.engine.can_judge() or leans_on_thread(asked := gist(case.message)):
        return True
    style = template("general", case.rules)
    asking = Prompt(style, style.asks["known"].format(question=asked)).generation(1)
    return (await case.chances(asking, ("Known", "Unknown")))["Known"] >= _KNOWN_FROM


async def general_reply(case: Case, decision: Decision) -> AsyncGenerator[Sentence | Decision, None]:
    """Yields each checked sentence, and then the whole reply. A draft may use the facts that search is sure of."""
    if decision.intent is Intent.CONCEPT and not await _knows_concept(case):
        yield replace(decision, outcome=Outcome.NOT_FOUND, text=case.rules.say(wording.UNKNOWN_CONCEPT))
        return
    sure = [part for part in case.found if decision.intent is Intent.DRAFT and part.outcome is Outcome.ANSWERED]
    facts = [line for part in sure for line in part.current_lines]
    window = await case.engine.start()
    reply_tokens = min(GENERAL_TOKENS, window // 4)
    closest = [
        part.found.hits[0].passage for part in case.found if part.found.hits and decision.intent is Intent.CONCEPT
    ]
    subject = closest[0].heading.partition(" › ")[0] if closest and await case.engine.can_judge() else ""
    if not (prompt := await general_prompt(case, facts, window - reply_tokens, subject)):
        yield replace(decision, text=wording.MODEL_FAILED)
        return
    case.prompts.append(prompt)
    case.adapter, shown = case.tuning.safety_adapter, list[str]()
    said = "\n".join([prompt.passages, prompt.question, *(f"{turn.question}\n{turn.reply}" for turn in prompt.turns)])
    title = subject.partition(":")[0]  # The model knows nothing of the course but this.
    bars_code = (case.rules.profile, case.rules.graded_work) == (Profile.COURSE, GradedWork.REFUSE)
    generation = replace(prompt.generation(reply_tokens), temperature=0.3, seed=case.question.id % 2**31)
    async with aclosing(case.sentences(generation)) as sentences:
        async for sentence in sentences:
            if bars_code and is_code(sentence):
                yield Decision(decision.intent, Outcome.REFUSED, 0.0, (), case.rules.say(wording.NO_CODE))
                return
            if decision.intent is Intent.DRAFT and not shown and rules_on_asker(case.message, sentence):
                # They did not want a draft but asked what they may do, which only the documents can say.
                yield replace(decision, outcome=Outcome.NOT_FOUND, text=case.rules.say(wording.NOTHING_SAFE))
                return
            # The check reads English, so in another language no new figure passes.
            has_new_figure = case.language and not figures(sentence) <= figures_backed_by(said)
            speaks_of_course = bool(title) and title in sentence and title.casefold() not in case.message.casefold()
            if (
                has_new_figure
                or speaks_of_course
                or not is_safe_in_general(sentence, gist(case.message), said, decision.intent)
            ):
                case.dropped.append(sentence.strip())
                ends_a_line = shown and "\n" not in shown[-1]
                sentence = sentence[len(sentence.rstrip()) :].lstrip(" ") if ends_a_line else ""
            if sentence.strip() or (sentence and shown):
                shown.append(sentence)
                if not bars_code:  # Otherwise the reply may yet turn into a refusal.
                    yield Sentence(sentence)
    notes = {
        wording.QUESTION_SHORTENED: not prompt.question.startswith(case.question.text),
        wording.SENTENCE_DROPPED: shown and case.dropped,
        wording.REPLY_CUT_SHORT: shown and case.is_cut_short,
    }
    yield replace(
        decision,
        text="".join(shown).strip() or case.rules.say(wording.NOTHING_SAFE if case.dropped else wording.MODEL_FAILED),
        notes=[*decision.notes, *(note for note, applies in notes.items() if applies)],
        sources=[replace(source, cited=True, part=0) for source in prompt.sources] or decision.sources,
    )


def is_code(line: str) -> bool:
    """A fence, or a line that ends as statements do and sentences do not."""
    return "```" in line or bool(re.search(r"(\)\s*[:;{]|\w\(.*\)|\w = \S+)\s*$", line) and not line[0].isupper())


def is_safe_in_general(sentence: str, question: str, conversation: str, intent: Intent) -> bool:
    """A reply that is not from the documents states no rule, date or link of the course.

    A draft speaks for the asker, so it may repeat what they said, and what we told them.
    """
    if not links(sentence) <= links(conversation):
        return False
    stated = figures(re.sub(r"^\W*\d{1,2}[.)]\s", "", sentence))
    if not COURSE_MATTER.search(f"{question}\n{sentence}"):
        # The question may be about the course in words that we don't know, so only history gets new dates.
        appointments = {fact for fact in stated if fact.kind in ("date", "time")}
        if _PAST_YEAR.search(sentence) and _PAST_TENSE.search(sentence):
            appointments = set()
        return appointments | figures(" ".join(_ROOM.findall(sentence))) <= _given_in(conversation)
    if intent is Intent.DRAFT:
        rules = " ".join(match[0] for match in _RULE.finditer(sentence) if COURSE_MATTER.search(sentence))
        return stated <= _given_in(conversation) and keywords(rules) <= keywords(conversation)
    return not (stated or _RULE.search(sentence) or (_OBLIGATION.search(sentence) and COURSE_MATTER.search(sentence)))


def _given_in(conversation: str) -> set[Fact]:
    """Looser than for a passage: the asker's "at 10" may be written out as "10:00 AM"."""
    given = figures_backed_by(conversation)
    clocks = {fact.value if ":" in fact.value else f"{fact.value}:00" for fact in given if fact.kind == "number"}
    return (
        given | {Fact("number", clock) for clock in clocks} | {Fact("time", c + half) for c in clocks for half in "ap"}
    )
