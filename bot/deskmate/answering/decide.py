"""The step that decides: from search, the model's verdict and the checks to one confidence, and to what is shown."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from deskmate.answering import wording
from deskmate.answering.case import Case
from deskmate.answering.confidence import ANSWERED_FROM, UNSURE_FROM
from deskmate.answering.evidence import Evidence
from deskmate.answering.follow_up import has_subject
from deskmate.answering.intent import GENERAL_INTENTS, STUDY_INTENTS, Intent
from deskmate.answering.quote import dispute_over, disputed
from deskmate.answering.records import Decision
from deskmate.answering.reward import reward_shift
from deskmate.answering.write import Draft, as_shown
from deskmate.courses.rules import Rules
from deskmate.documents.passages import Line, runs_of
from deskmate.inference.calibration import Features, probability
from deskmate.messages import AnswerSource, Outcome
from deskmate.search.excerpts import QUOTE_CHARACTERS
from deskmate.text import sentences
from deskmate.text.coursework import ITEM, KIND, items, kinds_of_work
from deskmate.text.facts import figures_by_sort

_MOST_CHOICES = 8
_BEST_FIRST = (Outcome.ANSWERED, Outcome.CLARIFY, Outcome.UNSURE, Outcome.NOT_FOUND)
# In the reranker's logits. From the first two on, the documents cover a message, and so it gets no general reply.
_COVERS = {Intent.CONCEPT: -2.0, Intent.CHAT: 1.0}
_UNRELATED_BELOW = -10.5


def refusal(intent: Intent, rules: Rules) -> str:
    if intent is Intent.DISTRESS and rules.support:
        return rules.say(wording.SUPPORT, support=rules.support)
    return rules.say(wording.REFUSED[intent])


def is_worth_reading(evidence: Evidence) -> bool:
    return bool(evidence.lines) and not evidence.is_disputed and evidence.found.relevance >= _UNRELATED_BELOW


def decide(intent: Intent, parts: Sequence[Evidence], rules: Rules) -> Decision:
    """For the whole message, from the evidence for each of its parts, before or after the model has read that."""
    outcome = min((part.outcome for part in parts), key=_BEST_FIRST.index)
    leading = {number: part for number, part in enumerate(parts) if part.outcome is outcome}
    confidence = min(part.confidence for part in leading.values())
    if intent in wording.REFUSED:
        return Decision(intent, Outcome.REFUSED, confidence, _sources(parts, {}), refusal(intent, rules))
    if intent in GENERAL_INTENTS and not any(_covers(part, intent) for part in parts):
        return Decision(intent, Outcome.GENERAL, confidence, _sources(parts, {}), needs_model=True)
    needs_model = intent in STUDY_INTENTS or any(map(is_worth_reading, parts))
    if intent is Intent.QUIZ or not outcome.shows_quote:  # A quote would give the quiz's answer away.
        text = rules.say(wording.NO_QUIZ if outcome.shows_quote else wording.DECLINED[outcome])
        return Decision(intent, Outcome.NOT_FOUND, confidence, _sources(parts, {}), text, needs_model=needs_model)
    text = " ".join(dict.fromkeys(part.text for part in leading.values() if part.text))
    notes = [note for part in leading.values() for note in part.notes]
    notes += [
        wording.PART_MISSING.format(sentences(part.found.query)[-1]) for part in parts if part.outcome is not outcome
    ]
    return Decision(
        *(intent, outcome, confidence, _sources(parts, leading), text or rules.say(wording.DECLINED.get(outcome, ""))),
        notes=[*dict.fromkeys(notes)],
        needs_model=needs_model,
        tool=next((part.tool for part in leading.values() if part.tool), None),
    )


def _covers(evidence: Evidence, intent: Intent) -> bool:
    # The intent is judged in English, so in another language it yields to the documents.
    if not evidence.found.english or (intent is Intent.CONCEPT and evidence.outcome is Outcome.ANSWERED):
        return evidence.outcome.shows_quote
    return evidence.found.relevance >= _COVERS.get(intent, math.inf)


async def after_reading(case: Case, evidence: Evidence, draft: Draft) -> Evidence:
    """The evidence with the final confidence and outcome, the reply, and the lines that the reply rests on."""
    cited = draft.cited
    dated = [line for line in cited if all("date" in figures_by_sort(text) for text in (line.text, draft.text))]
    if not evidence.outdated and (dispute := dispute_over(dated, evidence.found.query, evidence.pages)):
        changed = disputed(replace(evidence, outcome=Outcome.UNSURE), dispute)
        if changed.is_disputed or not changed.outdated.isdisjoint(line.place for line in cited):
            return changed  # The model has read a date that another text contradicts, so both are shown instead.
    confidence = evidence.confidence
    if draft.willing is not None:
        case.signals = await signals_of(case, evidence, draft)
        # The gate tries a reward model on quotes alone, so its opinion of a written reply may only add doubt.
        judge = case.tuning.reward if draft.text and evidence.found.english else None
        shift = await reward_shift(case.encoders, judge, evidence.found.query, as_shown(draft.verdict, draft.text))
        confidence = probability("reply", case.signals, min(shift, 0.0))
    evidence = replace(evidence, confidence=confidence)
    is_backed = confidence >= ANSWERED_FROM or (draft.willing is None and evidence.outcome is Outcome.ANSWERED)
    # A quote can stand alone as the answer, but not to a yes-or-no question that the model could not settle from it.
    has_answer = draft.text or (evidence.outcome is Outcome.ANSWERED and not draft.is_yes_or_no)
    if not (is_backed and has_answer):
        # A quote that has gone out as the answer stays, under another label.
        is_close = confidence >= UNSURE_FROM or evidence.outcome is Outcome.ANSWERED
        return replace(evidence, outcome=Outcome.UNSURE if is_close else Outcome.NOT_FOUND, text="")
    if not draft.text:
        return evidence
    if choices := _choices_left_open(evidence, draft.text):
        return replace(evidence, outcome=Outcome.CLARIFY, text=wording.WHICH_ONE.format(", ".join(choices)))
    sum_ = draft.calculation
    return replace(
        evidence if evidence.outdated else _quoting(evidence, cited),
        outcome=Outcome.CLARIFY if draft.question_back else Outcome.ANSWERED,
        text=" ".join(filter(None, [as_shown(draft.verdict, draft.text), draft.question_back])),
        notes=[
            *evidence.notes,
            *filter(None, [evidence.text]),
            *([wording.WORKED_OUT.format(sum_.text)] if sum_ else []),
        ],
        tool=[sum_.plugin, sum_.tool, sum_.text] if sum_ else None,
    )


async def signals_of(case: Case, evidence: Evidence, draft: Draft) -> Features:
    """What the final confidence is computed from. benchmarks/fit_replies.py fits their weights."""
    lines = draft.cited or evidence.lines
    passages = runs_of([*lines, *(beside for line in lines[:2] for beside in line.passage.lines)])
    text = " ".join([lines[0].heading, *(line.text for run in passages for line in run)])
    # The extractor knows only English, and only questions whose answer can be marked in a text.
    is_extractable = evidence.found.english and not draft.is_yes_or_no
    answerable = await case.encoders.answerability(evidence.found.query, text) if is_extractable else 0.0
    return {
        "search": _log_odds(evidence.confidence),
        "willing": _log_odds(draft.willing or 0.0),
        "stated": 0.0 if draft.stated is None else _log_odds(draft.stated),
        "answerable": answerable / 5,
        "is_yes_or_no": float(draft.is_yes_or_no),
        "has_verdict": float(bool(draft.verdict)),
        "entailed": max((support.entails for support in draft.supports[:2]), default=0.0),
    }


def _log_odds(chance: float) -> float:
    """Within bounds, so that no single opinion can outweigh all others."""
    bounded = min(max(chance, 0.01), 0.99)
    return math.log(bounded / (1 - bounded))


def _choices_left_open(evidence: Evidence, reply: str) -> list[str]:
    """The numbered works of a kind, if the reply picks one of them for a question that names only the kind."""
    question = evidence.found.query
    kinds = kinds_of_work(question) & {kind for kind, _ in items(reply)}
    if len(items(reply)) != 1 or not kinds or items(question) or has_subject(re.sub(rf"(?i)({KIND})s?", "", question)):
        return []
    named = (match for entry in evidence.ranked for match in ITEM.finditer(entry.line.text))
    works = {item: match[0] for match in named for item in items(match[0]) if item[0] in kinds}
    return list(dict.fromkeys(works[item] for item in sorted(works)))[:_MOST_CHOICES] if len(works) > 1 else []


def _quoting(evidence: Evidence, cited: Sequence[Line]) -> Evidence:
    """The first quote, led by any other lines that the reply rests on."""
    needed = {line.place for line in cited}
    if needed <= {line.place for line in evidence.lines}:
        return evidence
    runs = sorted(runs_of([*evidence.lines, *cited]), key=lambda run: -sum(line.place in needed for line in run))
    kept, length = [], 0
    for run in runs:
        length += sum(len(line.text) + 1 for line in run)
        if length <= QUOTE_CHARACTERS or not needed.isdisjoint(line.place for line in run):
            kept.append(run)
    return replace(evidence.quoting(kept), others=[*evidence.quoted, *evidence.others])


def _sources(parts: Sequence[Evidence], shown: dict[int, Evidence]) -> list[AnswerSource]:
    """The quotes, and then each part's other sources in turn."""
    quoted = [replace(source, part=number, cited=True) for number, part in shown.items() for source in part.quoted]
    rests = ([*(() if number in shown else part.quoted), *part.others] for number, part in enumerate(parts))
    sources = []
    given: set[tuple[str, int]] = set()
    for source in [*quoted, *(source for row in zip_longest(*rests) for source in row if source)]:
        places = {(source.document, source.first_line + line) for line in range(len(source.lines))}
        if not places <= given:
            sources.append(source)
            given |= places
    return sources
