"""Judges whether two statements contradict each other.

The entailment model calls almost any two sentences with different figures contradictory, even on different subjects.
So it is asked a second question: does one follow from the other once their figures are made the same? Only then is
the figure all that they differ in.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

from deskmate.conflicts.statements import WHEN, Figure, Statement
from deskmate.documents.split import LineKind
from deskmate.inference.encoders import PARAPHRASE, Encoders
from deskmate.text import keywords
from deskmate.text.coursework import is_other_exam, kinds_of_work, side_matters
from deskmate.text.facts import is_negative

_EMBEDDED, _RIVALS = 20, 2  # For each statement. It may have that many rivals on figures, and as many on rules.
# These are cosines of the two subjects. A document's own lines are often alike, and seldom in conflict.
_ALIKE_FROM, _CLOSE_FROM = 0.4, 0.6
_RULES_ALIKE_FROM, _RULES_ALIKE_WITHIN_FROM = 0.45, 0.75
# These are probabilities from the entailment model.
_ENTAILED_FROM, _CONTRADICTED_FROM, _UNLIKELY_BELOW = 0.6, 0.85, 0.1
_PLAINLY_FROM = 0.95  # For two rules of which neither is the negative one.
_ONCE = re.compile(r"(?i)\b(mid-?term|final)\b")
_DEADLINE = re.compile(r"(?i)\b(due|deadline|submit|upload|(hand|turn)(ed)? (\w+ ){0,3}in)\b")

Swaps = dict[Figure, Figure]


class Matter(StrEnum):
    DATE = "date"
    FIGURE = "figure"
    RULE = "rule"


@dataclass(frozen=True)
class Clash:
    matter: Matter
    figures: Swaps
    """Each disputed figure of the first statement, with the second's. A clash over a rule has none."""


async def rivals_of(encoders: Encoders, one: Statement, near: Iterable[Statement]) -> list[tuple[float, Statement]]:
    """Those of the statements that are worth the entailment model's time, each with how alike its subject is."""
    related = (other for other in near if other.can_clash and other.line.place != one.line.place)
    candidates = (other for other in related if _agree(one, other) or _may_clash(one, other))
    scored = [(await _likeness(encoders, one, other), other) for other in islice(candidates, _EMBEDDED)]
    rivals, agreeing = [], set()
    for alike, other in sorted(scored, key=lambda pair: (pair[0], _agree(one, pair[1])), reverse=True):
        # A document that says the same, such as a copy, means other things by its less similar lines.
        if _agree(one, other):
            agreeing.add(other.line.place[0])
        elif other.line.place[0] not in agreeing and alike >= _least_likeness(one, other):
            rivals.append((alike, other))
    on_figures = [pair for pair in rivals if _differing(one, pair[1])]
    return on_figures[:_RIVALS] + [pair for pair in rivals if pair not in on_figures][:_RIVALS]


def _agree(one: Statement, other: Statement) -> bool:
    if _differing(one, other) or is_negative(one.text) != is_negative(other.text) or _are_on_other_things(one, other):
        return False
    ours, theirs = ({(figure.sort, figure.values) for figure in each.figures} for each in (one, other))
    return bool(ours and ours == theirs) or keywords(one.text) == keywords(other.text)


def _may_clash(one: Statement, other: Statement) -> bool:
    """What can be told without a model. It rules out things that rightly differ, such as HW1 and HW2."""
    swaps = _differing(one, other)
    if not (one.is_on_course or other.is_on_course):
        return False
    if not (swaps or (one.is_sentence and other.is_sentence)) or _are_on_other_things(one, other):
        return False
    is_on_dates = any(figure.sort in WHEN for figure in swaps)
    ours, theirs = side_matters(one.premise), side_matters(other.premise)
    if (is_on_dates and ours != theirs) or (ours and theirs and ours.isdisjoint(theirs)):
        return False  # An exam's review has a date of its own.
    if not _share_a_document(one, other):
        return True
    if is_on_dates:  # Within a document, two dates are for two occasions unless the thing happens only once.
        are_rows = one.line.kind is other.line.kind is LineKind.ROW
        return not are_rows and bool(one.work & other.work or all(_ONCE.search(s.text) for s in (one, other)))
    # One section holds the rows of a table, or a rule with its exceptions.
    return one.line.section != other.line.section and bool(swaps or is_negative(one.text) != is_negative(other.text))


async def _likeness(encoders: Encoders, one: Statement, other: Statement) -> float:
    embedder = encoders.embedder(PARAPHRASE)
    [ours], [theirs] = [await embedder.lines([statement.subject]) for statement in (one, other)]
    # The embedder makes little of a table's row, or of the 3 in "HW3".
    return max(float(ours @ theirs), _CLOSE_FROM if one.work & other.work else 0.0)


def _least_likeness(one: Statement, other: Statement) -> float:
    if _differing(one, other):
        return _CLOSE_FROM if _share_a_document(one, other) else _ALIKE_FROM
    return _RULES_ALIKE_WITHIN_FROM if _share_a_document(one, other) else _RULES_ALIKE_FROM


async def clash_between(encoders: Encoders, one: Statement, other: Statement, alike: float) -> Clash | None:
    """It calls the entailment model six times at most."""
    if not (swaps := _differing(one, other)):
        return Clash(Matter.RULE, {}) if await _are_opposed(encoders, one, other) else None
    matter = Matter.DATE if any(figure.sort in WHEN for figure in swaps) else Matter.FIGURE
    if _are_two_deadlines(one, other):
        return Clash(matter, swaps)
    is_close = alike >= _CLOSE_FROM and not _share_a_document(one, other)
    if await _differ_only_in(encoders, one, swaps, other, is_close=is_close):
        return Clash(matter, swaps)
    back = _differing(other, one)
    if back and await _differ_only_in(encoders, other, back, one, is_close=is_close):
        return Clash(matter, {ours: theirs for theirs, ours in back.items()})
    # The figures may be beside the point: one line allows what the other forbids, and each has a number.
    is_opposite = is_close and is_negative(one.text) != is_negative(other.text) and matter is Matter.FIGURE
    return Clash(Matter.RULE, {}) if is_opposite and await _are_opposed(encoders, one, other) else None


async def _differ_only_in(
    encoders: Encoders, one: Statement, swaps: Swaps, other: Statement, *, is_close: bool
) -> bool:
    """Whether `other` supports `one` with the figures swapped, and not as it is written.

    For statements that are close in subject, it is enough that the swap ends the contradiction.
    """
    swapped = await encoders.infer(other.premise, one.hypothesis(swaps))
    is_entailed = swapped.entails >= _ENTAILED_FROM
    if not (is_entailed or (is_close and swapped.contradicts < _UNLIKELY_BELOW)):
        return False
    written = await encoders.infer(other.premise, one.hypothesis())
    if is_entailed:
        return written.entails < max(_UNLIKELY_BELOW, written.contradicts)
    return written.contradicts >= _CONTRADICTED_FROM


async def _are_opposed(encoders: Encoders, one: Statement, other: Statement) -> bool:
    if not (one.is_sentence and other.is_sentence):
        return False
    least = _CONTRADICTED_FROM if is_negative(one.text) != is_negative(other.text) else _PLAINLY_FROM
    for premise, hypothesis in ((one, other), (other, one)):
        if (await encoders.infer(premise.premise, hypothesis.hypothesis())).contradicts < least:
            return False
    return True


def _differing(one: Statement, other: Statement) -> Swaps:
    """Pairs each figure of `one` with that of `other` on the same thing, and keeps those that differ."""

    def counterpart(figure: Figure, among: Statement) -> Figure | None:
        alike = (theirs for theirs in among.figures if theirs.sort == figure.sort)
        return max(alike, key=lambda f: (f.nearness_to(figure), bool(f.values & figure.values)), default=None)

    pairs = {ours: theirs for ours in one.figures if (theirs := counterpart(ours, other))}
    return {
        ours: theirs
        for ours, theirs in pairs.items()
        if ours.values.isdisjoint(theirs.values) and counterpart(theirs, one) == ours
    }


def _are_two_deadlines(one: Statement, other: Statement) -> bool:
    """Whether both give one piece of work a deadline, and have no date in common."""
    ours, theirs = ({v for f in s.figures if f.sort == "date" for v in f.values} for s in (one, other))
    is_one_work = len(one.work) == 1 and one.work == other.work and side_matters(one.text) == side_matters(other.text)
    are_deadlines = all(_DEADLINE.search(statement.text) for statement in (one, other))
    return is_one_work and are_deadlines and bool(ours and theirs) and ours.isdisjoint(theirs)


def _are_on_other_things(one: Statement, other: Statement) -> bool:
    ours, theirs = one.place_in_course, other.place_in_course
    if (ours and theirs and ours.isdisjoint(theirs)) or (one.work and not theirs) or (other.work and not ours):
        return True
    # "Section A" against "Section B", or week3.md against week4.md.
    labels = one.claim.numbered.items()
    if not ours & theirs and any(
        numbers.isdisjoint(other.claim.numbered.get(noun, numbers)) for noun, numbers in labels
    ):
        return True
    our_kinds, their_kinds = (kinds_of_work(each.text) or kinds_of_work(each.title) for each in (one, other))
    is_other_kind = bool(our_kinds and their_kinds) and our_kinds.isdisjoint(their_kinds)
    return is_other_kind or is_other_exam(one.premise, other.premise)


def _share_a_document(one: Statement, other: Statement) -> bool:
    return one.line.place[0] == other.line.place[0]
