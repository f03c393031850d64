"""The step that checks: a sentence that the model wrote is shown only if a few lines of the documents support it."""

import math
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from deskmate.answering.claims import Claim
from deskmate.answering.distortions import distorts
from deskmate.documents.passages import Line
from deskmate.documents.split import with_heading
from deskmate.inference.encoders import Encoders
from deskmate.text import STOP_WORDS, keywords, stems_of
from deskmate.text.coursework import ITEM, items, lacks_the_work, names_another_code
from deskmate.text.facts import (
    Fact,
    figures,
    figures_backed_by,
    is_negative,
    links,
    names,
    replaced_figures,
    with_dates_in_words,
    without_dates,
    without_figures,
)

_MOST_LINES = 6
_ENTAILED_FROM = 0.5
# A first sentence that is not entailed still passes if it has this share of its words from the lines and the question,
# and the entailment model neither rules it out nor finds a contradiction.
_COVERED_FROM, _POSSIBLE_FROM, CONTRADICTED_FROM = 0.75, 0.25, 0.5
_SUM_COVERED_FROM = 0.5
_NEW_WORDS = 2
_CONTEXT_LINES, _CONTEXT_CHARACTERS = 3, 1000
MARKER = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_CODE = re.compile(r"`[^`]+`|\b\w{2,}\((?!e?s\))[^()]*\)")
_CLAUSE_END = re.compile(r"\n|; |,? (?:and|but|while|whereas) |(?<=[\d%)]), (?!\d)")
_AFTERTHOUGHT = re.compile(r",? because |, (?:as|since|so|which|who|and (?:he|she|it|they|you|the)|\w+ing) ")
_CONDITION = re.compile(r"(?i)\b(if|unless|but|except|only|provided|when|until|as long|without|not)\b")
_OWN_AMOUNT = re.compile(r", (?:and|but) you (?:are|have) (\w+)\.$")
_EXCLUSIVE = re.compile(r"(?i)\b(only|must|optional)\b")  # Such a line rules out what it does not mention.
_MOST_CUTS = 2
_CALENDAR = {"date", "numeric date", "calendar", "time"}


@dataclass(frozen=True)
class Support:
    """The lines that a sentence draws on, and how well they support it."""

    lines: Sequence[Line]
    unbacked: Set[Fact]
    """The sentence's figures and links that are neither in those lines nor in a tool's result."""
    is_distorted: bool
    entails: float = 0.0
    contradicts: float = 0.0
    coverage: float = 0.0
    """The share of its words that are in the lines or the question."""
    is_worked_out: bool = False
    """It gives a tool's result."""

    @property
    def has_right_facts(self) -> bool:
        return (bool(self.lines) or self.is_worked_out) and not (self.unbacked or self.is_distorted)

    @property
    def is_entailed(self) -> bool:
        return self.has_right_facts and self.entails >= _ENTAILED_FROM

    @property
    def holds(self) -> bool:
        is_possible = self.entails >= _POSSIBLE_FROM and self.contradicts < CONTRADICTED_FROM
        return self.is_entailed or (self.has_right_facts and is_possible and self.coverage >= _COVERED_FROM)


async def support_for(
    sentence: str, question: str, lines: Sequence[Line], encoders: Encoders, worked_out: str = ""
) -> Support:
    """`worked_out` is a tool's result, which counts as one more line."""
    sentence = MARKER.sub("", sentence).strip()
    stated = figures(ITEM.sub(" ", sentence)) | links(sentence)
    cited = _supporting_lines(sentence, stated, question, lines)
    premise = " ".join([*_as_prose(cited), worked_out]).strip()
    backed = figures_backed_by(ITEM.sub(" ", premise)) | links(premise)
    # "Next Friday" meant another day when it was written, so the model may not say it again.
    backed = {fact for fact in backed if fact.kind != "relative"} | _from_asker(sentence, question, stated, backed)
    is_worked_out = not stated.isdisjoint(figures(worked_out.rpartition(" ")[2]))
    operands = figures(worked_out) if is_worked_out else set()
    is_distorted = _is_distorted(sentence, question, cited, lines, operands)
    support = Support(cited, stated - backed, is_distorted, is_worked_out=is_worked_out)
    if not support.has_right_facts:
        return support
    language = lines[0].passage.language
    topic = _topic_of(sentence, language)
    held, asked = topic & stems_of(premise, language), topic & stems_of(question, language)
    # The question's words may frame what the lines add. Without that, the sentence only repeats the question as fact.
    is_echo = not is_worked_out and asked - held and len(held - asked) < _NEW_WORDS
    coverage = 0.0 if is_echo else len(held | asked) / (len(topic) or 1)
    support = replace(support, coverage=coverage)
    if language != "english" or is_worked_out:  # The entailment model knows only English and no sums, so words decide.
        return replace(support, entails=float(coverage >= (_SUM_COVERED_FROM if is_worked_out else _COVERED_FROM)))
    claim = with_dates_in_words(_without_echo(sentence, question))
    inference = await encoders.infer(with_dates_in_words(premise), claim)
    if inference.entails < _ENTAILED_FROM and len(wider := _in_context(cited, lines)) > len(cited):
        second = await encoders.infer(with_dates_in_words(" ".join(_as_prose(wider))), claim)
        inference = max(inference, second, key=lambda one: one.entails)
    return replace(support, entails=inference.entails, contradicts=inference.contradicts)


def _without_echo(sentence: str, question: str) -> str:
    """Drops a clause that only repeats the student's purpose or amount, since no line can entail that.

    Examples are "To get full credit, …" and "…, and you are four".
    """
    opening, comma, rest = sentence.partition(", ")
    if comma and opening.startswith("To ") and keywords(opening) <= keywords(question):
        return rest[:1].upper() + rest[1:]
    own = _OWN_AMOUNT.search(sentence)
    is_echo = own and figures(own[1]) and figures(own[1]) <= figures_backed_by(question)
    return f"{sentence[: own.start()]}." if own and is_echo else sentence


def _in_context(cited: Sequence[Line], lines: Sequence[Line]) -> list[Line]:
    """Adds the nearest lines of the same passages, which say who "he" is and what came before."""

    def distance(line: Line) -> float:
        gaps = (one.place[1] - line.place[1] for one in cited if one.place[0] == line.place[0])
        return min((gap if gap >= 0 else 0.5 - gap for gap in gaps), default=math.inf)

    near, length = [], 0
    for line in sorted((line for line in lines if distance(line) <= _CONTEXT_LINES), key=distance):
        if (length := length + len(line.text)) <= _CONTEXT_CHARACTERS or line in cited:
            near.append(line)
    return sorted(near, key=lambda line: line.place)


def _topic_of(sentence: str, language: str) -> set[str]:
    return keywords(sentence) if language == "english" else set(stems_of(sentence, language) - STOP_WORDS)


def _supporting_lines(sentence: str, facts: set[Fact], question: str, lines: Sequence[Line]) -> list[Line]:
    """The few lines that hold most of the sentence's figures and words. A longer premise blurs entailment."""
    language = lines[0].passage.language if lines else "english"
    words = _topic_of(sentence, language)
    # The asker's "four of us" is not borne out by some line on "four pages", so their amounts bring in no line.
    theirs = {
        fact for fact in figures_backed_by(without_dates(ITEM.sub(" ", question))) if fact.kind in ("number", "count")
    }
    words, facts = {word for word in words if not figures(word) & theirs}, facts - theirs
    offers = {
        line: (stems_of(line.text, language), figures_backed_by(ITEM.sub(" ", line.text)) | links(line.text))
        for line in lines
    }

    def gain(line: Line) -> float:
        own, its_facts = offers[line]
        return len(words & own) + len(words & stems_of(line.heading, language) - own) / 3 + 2 * len(facts & its_facts)

    chosen: list[Line] = []
    while lines and len(chosen) < _MOST_LINES and gain(best := max(lines, key=gain)) >= 1:
        chosen.append(best)
        words, facts = words - stems_of(best.in_context, language), facts - offers[best][1]
    return sorted(chosen, key=lambda line: line.place)


def _as_prose(lines: Sequence[Line]) -> list[str]:
    rows = dict.fromkeys(row for line in lines for row in with_heading(line.heading, line.text).split("\n"))
    return [row.lstrip("•●○◦▪ ") + ("" if row.endswith((".", ":", "?", "!", ",")) else ".") for row in rows]


def _from_asker(sentence: str, question: str, stated: Set[Fact], backed: Set[Fact]) -> set[Fact]:
    """The figures of the question that the sentence may repeat, although a question is no evidence.

    It may deny them ("not on May 5"), or say them of the student beside the rule's own figure ("you are four").
    """
    asked = {fact for fact in figures_backed_by(question) if fact.kind != "relative"}
    denied = asked & figures(" ; ".join(filter(is_negative, _CLAUSE_END.split(sentence.replace(", not", "; not")))))
    if not re.search(r"(?i)\byour?\b", sentence):
        return denied
    displaced = {fact.kind for fact in backed} - {fact.kind for fact in stated & backed}
    return denied | {fact for fact in asked if fact.kind not in _CALENDAR | displaced}


def _is_distorted(
    sentence: str, question: str, cited: Sequence[Line], lines: Sequence[Line], operands: Set[Fact]
) -> bool:
    """Whether the sentence uses the lines' figures and words, and yet says something else with them."""
    text = "\n".join(line.text for line in cited)
    everything = "\n".join(f"{line.passage.document} {line.in_context}" for line in lines)
    if not names(sentence) <= keywords(f"{question} {everything}"):
        return True
    # The entailment model accepts "It is not graded on a curve" from lines that never mention a curve.
    unmentioned = keywords(without_figures(question)) & keywords(sentence) - keywords(everything)
    is_own_denial = is_negative(sentence) and not is_negative(question)
    if unmentioned and is_own_denial and not (is_negative(text) or _EXCLUSIVE.search(text)):
        return True
    if distorts(sentence, text, "\n".join(line.text for line in lines)):
        return True
    if not all(code.strip("`") in everything for code in _CODE.findall(sentence)):
        return True
    if (figures(sentence) & replaced_figures(text)) - replaced_figures(sentence):
        return True  # It gives the old date of "moved from May 1 to May 8".
    if operands:  # The result of a sum is in no row, so it is the rows of its operands that must be on the right work.
        used = [line for line in cited if operands & figures(without_dates(ITEM.sub(" ", line.text)))]
        return _has_other_work(sentence, question, used)
    clauses = [clause for clause in _CLAUSE_END.split(sentence) if keywords(clause)]
    weighed = (clause for clause in clauses if any(fact.kind == "%" for fact in figures(clause)))
    if any(all(lacks_the_work(clause, line.passage.source()) for line in cited) for clause in weighed):
        return True  # A weight for the exams cannot come from a passage that is silent on exams.
    rows = [(line, clause) for line in lines for clause in _CLAUSE_END.split(line.text)]
    return _has_other_work(sentence, question, cited) or any(_is_misattributed(clause, rows) for clause in clauses)


def _has_other_work(sentence: str, question: str, cited: Sequence[Line]) -> bool:
    """Whether a figure of HW4 is given for HW3, by name or in answer to a question on HW3."""
    if cited and all(names_another_code(question, line.in_context) for line in cited):
        return True
    offered = frozenset().union(*(Claim([line]).items for line in cited))
    meant = items(sentence) or items(question)
    if not figures(ITEM.sub(" ", sentence)):
        said = keywords(ITEM.sub(" ", sentence))
        closest = items(max(cited, key=lambda line: len(said & keywords(line.text))).text) if cited else frozenset()
        is_of_others = items(sentence) and closest and closest.isdisjoint(items(sentence)) and not is_negative(sentence)
        return bool(is_of_others) or not items(sentence) <= offered | items(question)
    rivals = {kind for kind, _ in offered}
    is_beside = bool(items(question)) and items(question).isdisjoint(meant) and items(question).isdisjoint(offered)
    is_beside = is_beside and not rivals.isdisjoint(kind for kind, _ in items(question))
    return is_beside or any(
        item not in offered and (item[0] in rivals or item not in items(question)) for item in meant
    )


def _is_misattributed(clause: str, rows: Sequence[tuple[Line, str]]) -> bool:
    """Between "Midterm 30%" and "Final 40%", a figure belongs to the row that the clause is closest to."""
    stated = {fact for fact in figures(ITEM.sub(" ", clause)) if fact.kind in {*_CALENDAR, "%", "$"}}
    subject = {word for word in keywords(without_figures(clause)) if not word.isdigit()}
    closeness: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    for line, row in rows if stated else ():
        backed = figures_backed_by(row)
        if {fact.kind for fact in stated} <= {fact.kind for fact in backed}:
            shared = (
                len(items(clause) & (items(row) or Claim([line]).items)),
                len(subject & keywords(f"{line.heading} {row}")),
            )
            closeness[stated <= backed].append(shared)
    return bool(closeness[True]) and max(closeness[True]) < max(closeness[False], default=(0, 0))


def shorter_forms(sentence: str) -> list[str]:
    """The sentence without its last clauses, longest first. A model often adds a reason of its own to a right answer.

    No condition or exception is ever cut off, since the rest would then promise too much.
    """
    cuts = [match.start() for match in _AFTERTHOUGHT.finditer(sentence)][::-1][:_MOST_CUTS]
    return [f"{sentence[:cut]}." for cut in cuts if not _CONDITION.search(sentence[cut:])]
