"""Help with studying: a summary of a document, a quiz question on it, and the marking of the student's answer."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from deskmate.answering import wording
from deskmate.answering.case import Case
from deskmate.answering.check import CONTRADICTED_FROM, support_for
from deskmate.answering.intent import Intent
from deskmate.answering.prompts import Prompt, fit, template
from deskmate.answering.records import Decision
from deskmate.documents.passages import Line, sources_of
from deskmate.messages import Outcome
from deskmate.text import keywords
from deskmate.text.coursework import kinds_of_work
from deskmate.text.facts import figures_by_sort

_SUMMARY_TOKENS, _QUIZ_TOKENS = 200, 60
_QUESTIONS_REMEMBERED = 5
_MOST_TOPICS = 10
_COVERED_FROM = 0.55  # A summary joins many lines in its own words, and the entailment model rejects most of those.
_RIGHT_FROM, _WRONG_BELOW = 0.8, 0.2


async def summary(case: Case, decision: Decision, asked: str, lines: Sequence[Line]) -> Decision:
    """A sentence that fails its check is left out and the rest go on, since a summary's sentences stand alone."""
    room = await case.engine.start() - _SUMMARY_TOKENS
    if not (prompt := await fit(case.engine, Prompt(template("summary", case.rules), asked, lines), (), room)):
        return decision
    case.prompts.append(prompt)
    passed, cited = [], list[Line]()
    async with aclosing(case.sentences(prompt.generation(_SUMMARY_TOKENS))) as sentences:
        async for sentence in sentences:
            support = await support_for(sentence, asked, prompt.lines, case.encoders)
            is_close = support.coverage >= _COVERED_FROM and support.contradicts < CONTRADICTED_FROM
            is_faithful = support.holds or (support.has_right_facts and is_close)
            if sentence.strip() in prompt.passages.split("\n") and not sentence.strip().endswith("."):
                continue  # It has copied a heading.
            # Only this document was read, and another may have moved the date.
            gives_deadline = kinds_of_work(sentence) and "date" in figures_by_sort(sentence)
            if is_faithful and not (gives_deadline or case.is_cut_short):
                passed.append(sentence)
                cited += support.lines
            elif keywords(sentence):
                case.dropped.append(sentence.strip())
    topics = list(dict.fromkeys(line.heading.rpartition(" › ")[2] for line in lines if " › " in line.heading))
    contents = wording.COVERS.format("; ".join(topics)) if 1 < len(topics) <= _MOST_TOPICS else ""
    return _resting_on(decision, cited, f"{contents}\n{''.join(passed)}".strip()) if passed else decision


async def quiz_question(case: Case, decision: Decision, asked: str, lines: Sequence[Line]) -> Decision:
    earlier = [turn for turn in reversed(case.turns) if turn.intent is Intent.QUIZ][:_QUESTIONS_REMEMBERED]
    room = await case.engine.start() - _QUIZ_TOKENS
    if not (prompt := await fit(case.engine, Prompt(template("quiz", case.rules), asked, lines), earlier, room)):
        return decision
    case.prompts.append(prompt)
    generation = replace(prompt.generation(_QUIZ_TOKENS), temperature=0.7, seed=case.question.id % 2**31)
    async with aclosing(case.sentences(generation)) as sentences:
        question = await anext((text.strip() async for text in sentences if text.strip().endswith("?")), "")
    support = await support_for(question, asked, prompt.lines, case.encoders)
    return _resting_on(decision, support.lines, question) if support.has_right_facts else decision


async def marked(case: Case, attempt: str, answer: str) -> str:
    """The right answer to the quiz question, led by whether the student had it, if the model is sure."""
    asking = case.prompts[-1].followed_by(f"Answer: {answer}", "marking", 1, attempt=attempt)
    chance = (await case.chances(asking, ("Right", "Wrong")))["Right"]
    mark = wording.RIGHT if chance >= _RIGHT_FROM else wording.WRONG if chance < _WRONG_BELOW else wording.COMPARE
    return f"{mark} {answer}"


def _resting_on(decision: Decision, lines: Sequence[Line], text: str) -> Decision:
    """The lines are cited and not quoted: they would repeat a summary, and give away a quiz's answer."""
    sources = [replace(source, cited=True) for source in sources_of(lines)]
    note = wording.BASED_ON.format(", ".join(dict.fromkeys(source.document for source in sources)))
    return replace(decision, outcome=Outcome.ANSWERED, text=text, sources=sources, notes=[note])
