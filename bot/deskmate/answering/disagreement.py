"""Finds lines that disagree with the best one, such as an announcement that moves a deadline, and orders them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import permutations

from deskmate.answering.claims import Claim
from deskmate.documents.corrections import repeats_pick
from deskmate.documents.passages import Line, Pages
from deskmate.documents.split import LineKind
from deskmate.search.query_expansion import in_documents_words
from deskmate.text import keywords
from deskmate.text.coursework import is_about_other_work, items
from deskmate.text.facts import is_negative

SHOWN = 3
_ASKING = keywords(
    "due deadline date time day worth held start room located take place allowed use bring policy need meet"
)
_UNDERSTOOD = keywords("homework work assignment exam class course grade")  # An announcement may leave these out.
_CLAUSE_END = re.compile(r"(?i)[,;(!]|\b(?:because|since|due to|so|with|without|to give|in light of)\b")
_DAYS = {"date", "weekday"}
_ALIKE_FROM = 0.5
_AKIN_FROM = 0.2


@dataclass(frozen=True)
class Disagreement:
    claims: Sequence[Claim]
    """Newest first."""
    is_settled: bool
    """Whether the first is known to be newer than the second."""


def disagreement(question: str, best: Line, pages: Pages) -> Disagreement | None:
    leader = Claim.at(best, pages)
    question = in_documents_words(question)
    claims = [leader]
    for line in (line for line in pages if line.kind not in (LineKind.HEADING, LineKind.CODE)):
        rival = Claim.at(line, pages)
        is_new = {line.place for line in rival.lines}.isdisjoint(line.place for claim in claims for line in claim.lines)
        if (
            is_new
            and _may_clash(leader, rival)
            and _shares_subject(question, leader, rival)
            and _differs(leader, rival)
        ):
            claims.append(rival)
    # Another copy of a schedule has the leader's own row too. Its other rows are other days.
    agreeing = {line.place[0] for line in pages if len(claims) > 1 and _agrees(leader, Claim.at(line, pages))}
    claims = [
        c
        for c in claims
        if c is leader or c.announces_change or leader.announces_change or c.lines[0].place[0] not in agreeing
    ]
    if len(claims) == 1:
        return None
    replaced = {date for claim in claims for date in claim.replaced_dates}

    def standing(claim: Claim) -> tuple[bool, datetime, bool]:
        return replaced.isdisjoint(claim.figures.get("date", ())), claim.date, claim.announces_change

    distinct: list[Claim] = []
    for claim in sorted(claims, key=standing, reverse=True):
        if not any(_is_repeat(claim, other) for other in distinct):
            distinct.append(claim)
    if len(distinct) == 1:
        return None
    first, second = distinct[:2]
    # A newer text with the date that a change replaced may be a stale copy, or may undo the change.
    return Disagreement(distinct[:SHOWN], standing(first) > standing(second) and first.date >= second.date)


def _are_one_text(one: Claim, other: Claim) -> bool:
    return one.lines[0].place[0] == other.lines[0].place[0] and one.date == other.date


def _may_clash(leader: Claim, rival: Claim) -> bool:
    """Two dates in one document are for two occasions, unless one of the lines announces a change."""
    if any(repeats_pick(ours.text, theirs.text) for ours, theirs in permutations([*leader.lines, *rival.lines], 2)):
        return False
    return not _are_one_text(leader, rival) or bool(leader.items and leader.announces_change != rival.announces_change)


def _shares_subject(question: str, leader: Claim, rival: Claim) -> bool:
    subject = keywords(question) & keywords(leader.context)
    subject = subject - _ASKING or subject
    is_unnumbered_change = any(claim.announces_change and not claim.items for claim in (leader, rival))
    if items(question) or ((leader.items or rival.items) and not is_unnumbered_change):
        is_shared = bool((items(question) or leader.items) & rival.items)
    else:
        missing = subject - keywords(rival.context)
        is_shared = missing < subject and missing <= (_UNDERSTOOD if is_unnumbered_change else set())
        is_shared = is_shared and all(rival.numbered.get(noun, ours) & ours for noun, ours in leader.numbered.items())
    if not is_shared:
        return False
    # "HW3 is extended, since office hours were cancelled" is about HW3.
    ours, theirs = (_clauses_on(subject, claim) for claim in (leader, rival))
    return not (
        is_about_other_work(f"{question}\n{ours}", theirs) or is_about_other_work(f"{question}\n{theirs}", ours)
    )


def _clauses_on(subject: set[str], claim: Claim) -> str:
    clauses = _CLAUSE_END.split(in_documents_words(claim.text))
    return ", ".join(clause for clause in clauses if subject & keywords(clause)) or claim.text


def _differs(leader: Claim, rival: Claim) -> bool:
    clashing = _clashing(leader, rival)
    if _are_one_text(leader, rival):
        return "date" in clashing
    likeness = _likeness(leader, rival)
    is_opposite = is_negative(leader.text) != is_negative(rival.text)
    if not (leader.announces_change or rival.announces_change):
        are_deadlines = leader.items and all(re.search(r"(?i)\b(due|deadline)\b", c.text) for c in (leader, rival))
        return bool(clashing and are_deadlines) or (likeness >= _ALIKE_FROM and bool(clashing or is_opposite))
    change, other = (rival, leader) if rival.announces_change else (leader, rival)
    # "Extended by two days" and "cancelled" name no new day, and "extended to Friday" no date.
    unsettles_day = _DAYS & other.figures.keys() and not _DAYS & change.figures.keys() & other.figures.keys()
    is_about_days = _DAYS & change.figures.keys() or re.search(
        r"(?i)exten|postpon|delay|cancel|push|days?\b|week", change.text
    )
    return bool(clashing or (unsettles_day and is_about_days) or (likeness >= _AKIN_FROM and not change.figures))


def _likeness(one: Claim, other: Claim) -> float:
    return len(one.wording & other.wording) / (len(one.wording | other.wording) or 1)


def _agrees(one: Claim, other: Claim) -> bool:
    return _likeness(one, other) >= _ALIKE_FROM and _is_repeat(one, other)


def _clashing(one: Claim, other: Claim) -> set[str]:
    """The kinds of figure, such as dates, for which the two claims give different values."""
    return {sort for sort, values in one.figures.items() if values.isdisjoint(other.figures.get(sort, values))}


def _is_repeat(one: Claim, other: Claim) -> bool:
    is_opposite = is_negative(one.text) != is_negative(other.text)
    return one.figures == other.figures and not is_opposite and (bool(one.figures) or one.wording == other.wording)
