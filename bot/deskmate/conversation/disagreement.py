"""Finds lines that disagree with the best one, such as an announcement that moves a deadline, and orders them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from deskmate.conversation.facts import Fact, figures, figures_backed_by, replaced_figures
from deskmate.conversation.negation import is_negative
from deskmate.knowledge.items import ITEM, is_about_other_work, items
from deskmate.knowledge.passages import Line, Pages
from deskmate.knowledge.query import in_documents_words
from deskmate.knowledge.split import LineKind
from deskmate.text import keywords

_CHANGE = re.compile(
    r"(?i)(?<!\bbe )(?<!\bnot )(?<!\bnot been )\b(extended|moved|postponed|rescheduled|pushed|delayed|changed"
    r"|cancell?ed|brought forward|relocated|reduced|increased|extending|moving|postponing|pushing|cancell?ing)\b"
    r"|\b(will|has to|had to) be (extended|moved|postponed|rescheduled|pushed)\b|\b(is|are|will|may|can) now\b"
    r"|\bnow (due|on|at|in|worth|counts?|meets?|have|has|loses?|allowed)\b|\bno longer\b|\binstead\b|\bfrom now on\b"
    r"|\bnew (due date|deadline|date|time|room|location|policy)\b|^\W*(update|correction)\b"
    r"|\bextension (until|to|till)\b|\b(more|extra) (days?|weeks?|hours)\b"
)
_CONDITIONAL = re.compile(r"(?i)\b(if|unless|in case|in the event|when(ever)?)\b")
_CARRIES_ON = re.compile(r"(?i)\W*(it|they|this|the (new|deadline|due date)|new|you (now )?have)\b")
_ASKING = keywords("due deadline date time day worth held start room located take place allowed use bring policy need")
_SORTS = {"numeric date": "date", "relative": "date", "calendar": "date", "count": "number"}
_ALIKE_FROM = 0.5
SHOWN = 3


@dataclass(frozen=True)
class Claim:
    """A line, with the next one if that carries on: "HW3 is extended. It is now due on Friday."."""

    lines: Sequence[Line]

    @cached_property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @cached_property
    def context(self) -> str:
        """An item is named by the line itself, or else by its heading, or else by its file."""
        first = self.lines[0]
        if items(self.text):
            return in_documents_words(self.text)
        return in_documents_words(
            f"{first.passage.document if not items(first.heading) else ''}\n{first.heading}\n{self.text}"
        )

    @cached_property
    def figures(self) -> set[Fact]:
        return figures(ITEM.sub(" ", self.text))

    @cached_property
    def announces_change(self) -> bool:
        return bool(_CHANGE.search(self.text)) and not _CONDITIONAL.match(self.text.lstrip("•-* "))


@dataclass(frozen=True)
class Disagreement:
    claims: Sequence[Claim]
    """Newest first."""
    is_settled: bool
    """Whether the first is known to be newer than the second."""


def disagreement(question: str, best: Line, pages: Pages) -> Disagreement | None:
    leader = _claim(best, pages)
    subject = keywords(in_documents_words(question)) & keywords(leader.context)
    claims = [leader]
    for line in pages:
        is_apart = line.place[0] != best.place[0] or abs(line.place[1] - best.place[1]) > 1
        if is_apart and line.kind not in (LineKind.HEADING, LineKind.CODE):
            rival = _claim(line, pages)
            if _are_one_text(leader, rival) and not (
                items(leader.context) and leader.announces_change != rival.announces_change
            ):
                continue  # One text may well give two dates for two occasions, unless it says that one has changed.
            is_new = not any(line.place == other.place for claim in claims for other in claim.lines)
            if is_new and _shares_subject(question, subject, leader, rival) and _differs(leader, rival):
                claims.append(rival)
    if len(claims) == 1:
        return None
    # A change that names what it replaces is the later text, whichever file was added first.
    order = {
        id(claim): (not _is_replaced(claim, claims), max(line.date for line in claim.lines), claim.announces_change)
        for claim in claims
    }
    claims.sort(key=lambda claim: order[id(claim)], reverse=True)
    distinct = list({(frozenset(c.figures), is_negative(c.text)): c for c in reversed(claims)}.values())
    distinct.sort(key=lambda claim: order[id(claim)], reverse=True)
    if len(distinct) == 1:
        distinct = claims
    return Disagreement(distinct[:SHOWN], order[id(distinct[0])] > order[id(distinct[1])])


def _claim(line: Line, pages: Pages) -> Claim:
    below = pages.beside(line, 1)
    carries_on = below and _CARRIES_ON.match(below.text) and _CHANGE.search(f"{line.text} {below.text}")
    return Claim([line, below] if below and carries_on else [line])


def _shares_subject(question: str, subject: set[str], leader: Claim, rival: Claim) -> bool:
    asked, theirs = items(question) or items(leader.context), items(rival.context)
    if asked or theirs:
        return bool(asked & theirs) and not is_about_other_work(f"{question}\n{leader.text}", rival.text)
    subject = subject - _ASKING or subject
    has_subject = bool(subject) and 2 * len(subject & keywords(rival.context)) >= len(subject)
    return has_subject and not is_about_other_work(f"{question}\n{leader.text}", rival.text)


def _are_one_text(one: Claim, other: Claim) -> bool:
    first, second = one.lines[0], other.lines[0]
    return first.place[0] == second.place[0] and first.date == second.date


def _differs(leader: Claim, rival: Claim) -> bool:
    clash = _clashing(leader, rival)
    if _are_one_text(leader, rival):
        return "date" in clash
    if leader.announces_change or rival.announces_change:
        change, other = (rival, leader) if rival.announces_change else (leader, rival)
        is_called_off = bool(re.search(r"(?i)cancel|no longer", change.text)) and (
            _alike(leader, rival) > 0.2 or bool(other.figures)
        )
        is_vague = not change.figures or _sorts(change.figures) == {"number"}
        return bool(clash) or is_called_off or (is_vague and _alike(leader, rival) >= 0.2)
    is_alike = _alike(leader, rival) >= _ALIKE_FROM or _are_both_deadlines(leader, rival)
    return is_alike and (bool(clash) or is_negative(leader.text) != is_negative(rival.text))


def _clashing(one: Claim, other: Claim) -> set[str]:
    """The sorts of figure that both give, and give differently."""
    ours, theirs = one.figures - figures_backed_by(other.text), other.figures - figures_backed_by(one.text)
    shared = _sorts(one.figures) & _sorts(other.figures)
    if len(shared) > 1 or len(_sorts(one.figures) | _sorts(other.figures)) > 1:
        shared -= {"number"} if "date" in _sorts(one.figures) ^ _sorts(other.figures) else set()
    # "Moved from May 1 to May 8" repeats the old date. Without such words, one may just say more than the other.
    extra = (_sorts(ours) if one.announces_change else set()) | (_sorts(theirs) if other.announces_change else set())
    return shared & (extra | (_sorts(ours) & _sorts(theirs)))


def _sorts(facts: Iterable[Fact]) -> set[str]:
    return {_SORTS.get(fact.kind, fact.kind) for fact in facts}


def _is_replaced(claim: Claim, claims: Sequence[Claim]) -> bool:
    current = figures_backed_by(claim.text) - replaced_figures(claim.text)
    replaced = {fact for other in claims if other is not claim for fact in replaced_figures(other.text)}
    return any(fact.kind not in ("number", "count", "calendar") for fact in current & replaced)


def _alike(one: Claim, other: Claim) -> float:
    ours, theirs = (
        {word for word in keywords(in_documents_words(claim.text)) if not word.isdigit()}
        - keywords(
            " ".join(re.findall(r"(?i)\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\w+day)\w*", claim.text))
        )
        for claim in (one, other)
    )
    return len(ours & theirs) / (len(ours | theirs) or 1)


def _are_both_deadlines(one: Claim, other: Claim) -> bool:
    return bool(items(one.context)) and all(re.search(r"(?i)\b(due|deadline)\b", claim.text) for claim in (one, other))
