"""Decides whether a generated sentence may be shown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.conversation.distortions import distorts, is_garbled, mixes_items
from deskmate.conversation.facts import (
    Fact,
    figures,
    figures_backed_by,
    links,
    names,
    replaced_figures,
    with_dates_in_words,
)
from deskmate.conversation.intent import COURSE_MATTER, Intent
from deskmate.conversation.negation import overlooks_exception
from deskmate.knowledge.items import ITEM, KIND, items, lacks_the_work
from deskmate.knowledge.split import with_heading
from deskmate.messages import Source
from deskmate.models.encoders import Encoders
from deskmate.text import keywords

ENTAILMENT_THRESHOLD = 0.5
_ECHOED_WORDS, _ECHO_THRESHOLD = 2, 0.9  # For a statement with words that only the question has.
_PREMISES_TRIED = 6
_GATHERED_LINES = 4
_SHORT_ROWS_CHARACTERS = 200
_VERDICT = re.compile(
    r"(?i)^\W*(yes|no|yeah|nope|sure|correct|of course|absolutely|unfortunately)\s*([,.!:;–—]|- |$)\s*"
)
_PREAMBLE = re.compile(
    r"(?i)^(answer: |[-*•] |\d{1,2}[.)] |(according to|based on) the [\w ]{1,30}, "
    r"|the (documents?|excerpts?|passages?|text|syllabus) (says?|states?|mentions?) that )"
)
_RULE = re.compile(
    r"(?i)\b(allow\w*|permit\w*|prohibit\w*|forbid\w*|banned|penalt\w*|polic(y|ies)|mandatory|optional|accepted"
    r"|cancell?ed|postponed|extended|worth|(open|closed)[- ]book)\b"
)
_OBLIGATION = re.compile(
    r"(?i)\b(must|required?|requires|is due|are due|you (can|may|cannot|have to|need)|room|there (is|will be))\b"
)
_CLAUSE_END = re.compile(r"\n|; |,? (?:and|but|while) |(?<=[\d%)]), (?!\d)")
_WORK = re.compile(rf"(?i)(?<![a-z])({KIND}|final|participation|attendance)s?(?![a-z])")
_PAST_YEAR = re.compile(
    r"(?i)(\b(in|of)|\d(st|nd|rd|th)?,?|uary|march|april|may|june|july|august|ber) (1\d|20(?=[01]))\d\d\b"
)
_CODE = re.compile(r"`[^`]+`|\b\w{2,}\((?!e?s\))[^()]*\)")
_ROOM = re.compile(r"(?i)\b(?:room|rm\.?|hall|office|building) #?[a-z-]{0,3}\d\S*")
_PAST_TENSE = re.compile(r"\b(\w{2,}ed|was|were|had|began|took|fell|won|lost|became|came)\b")


def as_statement(sentence: str) -> str:
    """Without a leading yes or no, which small models get wrong even before a true statement."""
    bare = sentence.strip()
    while (shorter := _PREAMBLE.sub("", _VERDICT.sub("", bare))) != bare:
        bare = shorter
    is_plain_word = bare != sentence.strip() and bare.partition(" ")[0].isalpha() and bare[1:2].islower()
    return bare[:1].upper() + bare[1:] if is_plain_word else bare


@dataclass(frozen=True)
class _Premise:
    source: Source
    lines: tuple[str, ...]

    @property
    def text(self) -> str:
        return with_heading(self.source.heading, "\n".join(self.lines))


async def supporting_source(
    statement: str, question: str, sources: Sequence[Source], encoders: Encoders
) -> Source | None:
    """The source with a few lines that hold the statement's facts and entail it."""
    topic = keywords(statement)
    if not topic or statement.endswith(("?", ":")) or is_garbled(statement):
        return None
    # A question is no evidence: "Is the exam on May 5?" lends the answer its words, but not its date.
    known_words = keywords(" ".join([question, *(f"{s.document} {s.heading} {s.text}" for s in sources)]))
    if not names(statement) <= known_words or distorts(statement, "\n".join(source.text for source in sources)):
        return None
    agreeing = [source for source in sources if _agrees(source, statement)]
    premises = [
        premise for source in agreeing for premise in _premises(source, topic) if _holds_facts(premise, statement)
    ]
    premises.sort(key=lambda premise: (-len(topic & keywords(premise.text)), len(premise.text)))
    for premise in premises[:_PREMISES_TRIED]:
        pair = map(with_dates_in_words, (_as_prose(premise.text), statement))
        is_echo = len(topic & keywords(question) - keywords(premise.text)) >= _ECHOED_WORDS
        if (await encoders.infer(*pair)).entails >= (_ECHO_THRESHOLD if is_echo else ENTAILMENT_THRESHOLD):
            return premise.source
    return None


def _premises(source: Source, topic: set[str]) -> list[_Premise]:
    """Neighbouring lines, and the few that say most of what the statement does.

    Against a whole passage, the entailment model rejects true statements too.
    """
    lines = tuple(source.text.split("\n"))
    runs = [lines[start:end] for start in range(len(lines)) for end in range(start + 1, len(lines) + 1)]
    runs = [run for run in runs if len(run) <= 2 or sum(map(len, run)) <= _SHORT_ROWS_CHARACTERS]
    chosen: set[str] = set()
    for _ in range(_GATHERED_LINES):
        best = max(lines, key=lambda line: len(topic & keywords(line)))
        if topic & keywords(best):
            chosen.add(best)
            topic = topic - keywords(best)
    gathered = tuple(line for line in lines if line in chosen)
    return [_Premise(source, run) for run in dict.fromkeys([*runs, gathered]) if run]


def _as_prose(text: str) -> str:
    rows = [row.lstrip("•●○◦▪ ") for row in text.split("\n")]
    return " ".join(row if row.endswith((".", ":", "?", "!", ",")) else f"{row}." for row in rows)


def _holds_facts(premise: _Premise, statement: str) -> bool:
    source, body = premise.source, "\n".join(premise.lines)
    stated = figures(ITEM.sub(" ", statement))
    if not (stated <= figures_backed_by(body) and links(statement) <= links(body)):
        return False
    if (stated & replaced_figures(body)) - replaced_figures(statement) or overlooks_exception(statement, body):
        return False
    if mixes_items(statement, premise.lines):
        return False
    # An item may be named by the heading or the file alone, unless these lines name others.
    return items(statement) <= (items(body) or items(source.heading) or items(source.document))


def _agrees(source: Source, statement: str) -> bool:
    """The tests that take the whole passage, and so come out alike for all its premises."""
    if not _digits(statement) <= _digits(f"{source.document} {source.text}"):
        return False
    # A weight for the exams cannot come from a passage that is silent on exams.
    weighed = (clause for clause in _clauses_on_work(statement) if any(fact.kind == "%" for fact in figures(clause)))
    if any(lacks_the_work(clause, source) for clause in weighed):
        return False
    # Code is right only to the letter.
    if not all(code.strip("`") in source.text for code in _CODE.findall(statement)):
        return False
    if _is_misattributed(statement, source.text.split("\n")):
        return False
    rows = _clauses_on_work(source.text)
    return not any(_is_misattributed(clause, rows) for clause in _clauses_on_work(statement))


def _is_misattributed(claim: str, rows: list[str]) -> bool:
    """Between "Midterm 30%" and "Final 40%", a figure belongs to the row that the claim is closest to."""
    stated, named = figures(ITEM.sub(" ", claim)), items(claim)
    subject = {word for word in keywords(claim) if not word.isdigit()} - keywords(" ".join(f.value for f in stated))
    kinds = {fact.kind for fact in stated}
    backed = {row: figures_backed_by(row) for row in rows}
    rivals = [row for row in rows if kinds <= {fact.kind for fact in backed[row]}]
    closeness = {row: (len(named & items(row)), len(subject & keywords(row))) for row in rivals}
    holders = [row for row in rivals if stated <= backed[row]]
    return bool(holders) and max(closeness[row] for row in holders) < max(closeness.values())


def _clauses_on_work(text: str) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(text) if _WORK.search(clause)]


def _digits(text: str) -> set[str]:
    return {run.lstrip("0") for run in re.findall(r"\d+", text)}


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
