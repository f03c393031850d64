"""The step that checks: a sentence of the model's is shown only if a few lines of the documents bear it out."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from deskmate.answering.distortions import distorts
from deskmate.documents.passages import Line
from deskmate.documents.split import with_heading
from deskmate.inference.encoders import Encoders
from deskmate.text import STOP_WORDS, keywords, stems_of
from deskmate.text.coursework import ITEM, items, lacks_the_work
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
_CONTRADICTED_FROM = 0.9  # The entailment model often takes a reworded condition for a contradiction.
_COVERED_FROM = 0.75  # Of a sentence's words. With that many in the lines, it only must not contradict them.
_NEW_WORDS = 2
MARKER = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_CODE = re.compile(r"`[^`]+`|\b\w{2,}\((?!e?s\))[^()]*\)")
_CLAUSE_END = re.compile(r"\n|; |,? (?:and|but|while|whereas) |(?<=[\d%)]), (?!\d)")
_CALENDAR = {"date", "numeric date", "calendar", "time"}


@dataclass(frozen=True)
class Support:
    """The lines that a sentence rests on, and how well they bear it out."""

    lines: Sequence[Line]
    unbacked: Set[Fact]
    """Its figures and links that neither those lines nor a tool give."""
    is_distorted: bool
    entails: float = 0.0
    contradicts: float = 0.0
    coverage: float = 0.0
    is_worked_out: bool = False
    """It gives a tool's result, which no line can entail."""

    @property
    def has_right_facts(self) -> bool:
        return (bool(self.lines) or self.is_worked_out) and not (self.unbacked or self.is_distorted)

    @property
    def holds(self) -> bool:
        is_restated = self.coverage >= _COVERED_FROM and self.contradicts < _CONTRADICTED_FROM
        return self.has_right_facts and (self.entails >= _ENTAILED_FROM or is_restated or self.is_worked_out)


async def support_for(
    sentence: str, question: str, lines: Sequence[Line], encoders: Encoders, worked_out: str = ""
) -> Support:
    """`worked_out` is a tool's result, which counts as one more line."""
    sentence = MARKER.sub("", sentence).strip()
    stated = figures(ITEM.sub(" ", sentence)) | links(sentence)
    cited = _covering(sentence, stated, question, lines)
    premise = " ".join([*_as_prose(cited), worked_out]).strip()
    backed = figures_backed_by(ITEM.sub(" ", premise)) | links(premise)
    # "Next Friday" meant another day when it was written, so the model may not say it again.
    backed = {fact for fact in backed if fact.kind != "relative"} | _from_asker(sentence, question, stated, backed)
    is_worked_out = not stated.isdisjoint(figures(worked_out.rpartition(" ")[2]))
    is_distorted = _is_distorted(sentence, question, cited, lines, is_worked_out=is_worked_out)
    support = Support(cited, stated - backed, is_distorted, is_worked_out=is_worked_out)
    if is_worked_out or not support.has_right_facts:
        return support
    language = cited[0].passage.language
    topic = _topic_of(sentence, language)
    held, asked = topic & stems_of(premise, language), topic & stems_of(question, language)
    # The question's words may frame what the lines add. Without that, the sentence only repeats the question as fact.
    is_echo = asked - held and len(held - asked) < _NEW_WORDS
    coverage = 0.0 if is_echo else len(held | asked) / (len(topic) or 1)
    if language != "english":  # The entailment model knows only English, so there the words decide.
        return Support(cited, set(), False, coverage=coverage)
    inference = await encoders.infer(with_dates_in_words(premise), with_dates_in_words(sentence))
    return Support(cited, set(), False, inference.entails, inference.contradicts, coverage)


def _topic_of(sentence: str, language: str) -> set[str]:
    return keywords(sentence) if language == "english" else set(stems_of(sentence, language) - STOP_WORDS)


def _covering(sentence: str, facts: set[Fact], question: str, lines: Sequence[Line]) -> list[Line]:
    """The few lines that hold most of the sentence's figures and words. Against more, entailment is judged badly."""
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
    """A question is no evidence. Its figures may be denied, or said of the asker beside the rule's own figure."""
    asked = figures_backed_by(question)
    if is_negative(sentence):
        return asked
    if not re.search(r"(?i)\byour?\b", sentence):
        return set()
    displaced = {fact.kind for fact in backed} - {fact.kind for fact in stated & backed}
    return {fact for fact in asked if fact.kind not in _CALENDAR | displaced}


def _is_distorted(
    sentence: str, question: str, cited: Sequence[Line], lines: Sequence[Line], *, is_worked_out: bool
) -> bool:
    """Whether it has the lines' figures and words, and yet says something else with them."""
    text = "\n".join(line.text for line in cited)
    everything = "\n".join(f"{line.passage.document} {line.in_context}" for line in lines)
    if not names(sentence) <= keywords(f"{question} {everything}"):
        return True
    if distorts(sentence, text, "\n".join(line.text for line in lines)):
        return True
    if not all(code.strip("`") in everything for code in _CODE.findall(sentence)):
        return True
    if (figures(sentence) & replaced_figures(text)) - replaced_figures(sentence):
        return True  # It gives the old date of "moved from May 1 to May 8".
    if is_worked_out:
        return False  # Its figure is in no row.
    clauses = [clause for clause in _CLAUSE_END.split(sentence) if keywords(clause)]
    weighed = (clause for clause in clauses if any(fact.kind == "%" for fact in figures(clause)))
    if any(all(lacks_the_work(clause, line.passage.source()) for line in cited) for clause in weighed):
        return True  # A weight for the exams cannot come from a passage that is silent on exams.
    rows = [(line, clause) for line in lines for clause in _CLAUSE_END.split(line.text)]
    return _has_other_work(sentence, question, cited) or any(_is_misattributed(clause, rows) for clause in clauses)


def _has_other_work(sentence: str, question: str, cited: Sequence[Line]) -> bool:
    """Whether a figure of HW4 is given for HW3, by name or in answer to a question on HW3."""
    offered = frozenset().union(*map(_work_of, cited))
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


def _work_of(line: Line) -> frozenset[tuple[str, int]]:
    return items(line.text) or items(line.heading) or items(line.passage.document)


def _is_misattributed(clause: str, rows: Sequence[tuple[Line, str]]) -> bool:
    """Between "Midterm 30%" and "Final 40%", a figure belongs to the row that the clause is closest to."""
    stated = {fact for fact in figures(ITEM.sub(" ", clause)) if fact.kind in {*_CALENDAR, "%", "$"}}
    subject = {word for word in keywords(without_figures(clause)) if not word.isdigit()}
    closeness: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    for line, row in rows if stated else ():
        backed = figures_backed_by(row)
        if {fact.kind for fact in stated} <= {fact.kind for fact in backed}:
            shared = (
                len(items(clause) & (items(row) or _work_of(line))),
                len(subject & keywords(f"{line.heading} {row}")),
            )
            closeness[stated <= backed].append(shared)
    return bool(closeness[True]) and max(closeness[True]) < max(closeness[False], default=(0, 0))


def agrees(is_yes: bool, question: str, sentence: str) -> bool:
    """Whether a yes or no fits the sentence after it: no "Yes. It is not allowed.", nor "No. It is allowed."."""
    if is_negative(re.split(r"[.,;!] ", question)[-1]):
        return False  # After "Is it not allowed?", either word could mean either.
    asked = keywords(question)
    if is_yes:
        return not is_negative(sentence.partition(",")[0])
    return is_negative(sentence) or not asked <= keywords(sentence)
