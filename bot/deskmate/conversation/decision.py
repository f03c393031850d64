"""From the intent and the evidence for each part of a question, the outcome and what is shown."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from deskmate.conversation import wording
from deskmate.conversation.evidence import Evidence
from deskmate.conversation.intent import Intent
from deskmate.conversation.records import Decision
from deskmate.courses.rules import Rules
from deskmate.messages import Outcome, Source
from deskmate.text import sentences

_OUTWEIGHS_CHAT_FROM = 0.8
_BEST_FIRST = (Outcome.ANSWERED, Outcome.UNSURE, Outcome.NOT_FOUND)


def refusal(intent: Intent, rules: Rules) -> str:
    if intent is Intent.DISTRESS and rules.support:
        return rules.say(wording.SUPPORT).format(rules.support)
    return rules.say(wording.REFUSED[intent])


def decide(intent: Intent, parts: Sequence[Evidence], rules: Rules) -> Decision:
    outcome = min((part.outcome for part in parts), key=_BEST_FIRST.index)
    leading = {number: part for number, part in enumerate(parts) if part.outcome is outcome}
    confidence = min(part.confidence for part in leading.values())
    if intent in wording.REFUSED:
        return Decision(intent, Outcome.REFUSED, confidence, _sources(parts, {}), refusal(intent, rules))
    # The intent is judged in English, so in another language it yields to the documents.
    is_foreign = outcome.shows_quote and not all(part.found.english for part in parts)
    is_covered = outcome is Outcome.ANSWERED and (
        intent is Intent.CONCEPT or (intent is Intent.CHAT and confidence >= _OUTWEIGHS_CHAT_FROM)
    )
    if not (intent is Intent.COURSE or is_foreign or is_covered):
        return Decision(intent, Outcome.GENERAL, confidence, _sources(parts, {}), needs_model=True)
    if not outcome.shows_quote:
        return Decision(intent, outcome, confidence, _sources(parts, {}), rules.say(wording.DECLINED[outcome]))
    text = rules.say(next((part.text for part in leading.values() if part.text), wording.DECLINED.get(outcome, "")))
    notes = [note for part in leading.values() for note in part.notes]
    notes += [
        wording.PART_MISSING.format(sentences(part.found.query)[-1]) for part in parts if part.outcome is not outcome
    ]
    needs_model = outcome is Outcome.ANSWERED and not any(part.stands_alone for part in leading.values())
    return Decision(intent, outcome, confidence, _sources(parts, leading), text, [*dict.fromkeys(notes)], needs_model)


def _sources(parts: Sequence[Evidence], shown: dict[int, Evidence]) -> list[Source]:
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
