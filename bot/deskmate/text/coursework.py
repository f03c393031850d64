"""Names of coursework, such as "HW3" or "the second exam". Embeddings barely tell HW3 from HW4, so this does."""

import re
from collections.abc import Set
from functools import lru_cache
from itertools import takewhile

from deskmate.messages import AnswerSource
from deskmate.text import STOP_WORDS
from deskmate.text.dates import MONTH_NAME
from deskmate.text.numbers import ORDINAL_SUFFIX, ORDINALS, ROMAN, value_of
from deskmate.text.times import AM_PM

Item = tuple[str, int]

HOMEWORK = "homework|hw|assignment|problem set|pset"
GRADED_WORK = f"{HOMEWORK}|quiz|exam|midterm|lab"
"""The nouns that always mean graded work. Add a new one here, and to `_KINDS` if it is numbered, as in "Lab 2"."""
COURSEWORK = re.compile(
    rf"(?i)\b(?:{GRADED_WORK}|quizze|examination|mid-term|test|project|paper|essay|report|presentation|proposal|draft"
    r"|memo|poster|portfolio|reflection|response|worksheet|milestone|deliverable|thesis|exercise)s?(?![^\W\d])"
)
"""A noun for anything that can have a deadline."""
_KINDS = {
    "homework": f"{HOMEWORK}|home work",
    "exam": r"mid[- ]?term exam|mid[- ]?term|examination|exam|test",
    "quiz": r"quiz(?:ze)?",
    "lab": r"laboratory|lab",
    "project": r"project",
    "paper": r"paper|essay",
    "report": r"report",
    "presentation": r"presentation",
}
# Teaching material is numbered as work is, and is usually one document for each number.
TEACHING = {"lecture": r"lecture|lec|lesson", "chapter": r"chapter", "module": r"module|unit"}
_EXAMS = re.compile(
    r"(?i)\b(?:(?P<midterm>mid[- ]?terms?)"
    r"|(?P<final>finals?(?! (?:course |letter )?(?:grade|project|paper|report|draft|presentation|score|average))))\b"
)
_SIDE_MATTERS = re.compile(
    r"(?i)\b(?:(?P<review>reviews?|revision|study session|help session)|(?P<solutions>solutions?|answer key)"
    r"|(?P<marks>regrades?|grades (?:are|will|for|have)|feedback|returned)|(?P<hours>office hours?)|(?P<late>late)"
    r"|(?P<practice>practice|mock|sample)|(?P<draft>drafts?|proposals?|outlines?)|(?P<second_try>make-?ups?|retakes?)"
    r"|(?P<assistant>(?-i:TAs?)|teaching assistants?)|(?P<extra>extra[ -]credits?|bonus))\b"
)
KIND = "|".join(_KINDS.values())
_NUMBERED = _KINDS | TEACHING
_NUMBERED_KIND = "|".join(_NUMBERED.values())
ORDINAL = rf"{'|'.join(ORDINALS[:10])}|\d{{1,2}}{ORDINAL_SUFFIX}"
# Not a weight, time or date ("Quiz 10%", "Lab 2:30", "Exam 3/14"), nor the pronoun in "the exam I missed".
_NUMBER = (
    rf"\d\d?(?!\d|[.:/]\d|\s*(?:%|points?\b|pts|percent|{AM_PM}|days?\b|hours?\b|weeks?\b|minutes?\b|times\b))"
    rf"|(?<= )(?-i:{'|'.join(ROMAN[:0:-1])}|I(?!['’]| (?!is|on|will be|covers|due)[a-z]))\b"
)
ITEM = re.compile(
    rf"(?i)(?<![a-z])(?:(?P<ordinal>{ORDINAL})[ -](?P<after>{_NUMBERED_KIND})\b"
    rf"|(?P<before>{_NUMBERED_KIND})(?P<plural>s)?[ _-]?(?:#|no\. ?)?(?P<number>{_NUMBER})"
    rf"(?P<more>(?:(?:,| and| &|, and) (?:{_NUMBER}))*)(?(plural)(?:(?: to | through |[-–])(?P<last>{_NUMBER}))?))"
)
NUMBERED_NAME = re.compile(
    rf"(?<![\w@.])(?P<before>(?:[A-Za-z]+ ){{0,2}})(?P<last>[A-Za-z]+)(?P<gap> ?#|: |[ -]?)(?=\d)(?P<number>{_NUMBER})"
    r"(?![\w@])(?: ?(?:[-–]|to|through) ?(?P=last) ?(?P<to>\d\d?)\b|[-–](?P<until>\d\d?)\b)?"
)
"""Up to three words and a number, which may be a course's own name for something: "Concept Check 4", "CC4"."""
_CODE_LETTERS = 4


@lru_cache(maxsize=1024)
def items(text: str) -> frozenset[Item]:
    found = set()
    for match in ITEM.finditer(text):
        noun = match["after"] or match["before"]
        kind = next(kind for kind, pattern in _NUMBERED.items() if re.fullmatch(pattern, noun, re.IGNORECASE))
        numbers = [match["ordinal"] or match["number"], *re.findall(r"\d+|[IVX]+", match["more"] or "")]
        found |= {(kind, value_of(number)) for number in numbers}
        found |= {(kind, number) for number in range(value_of(numbers[-1]), value_of(match["last"] or "0") + 1)}
    return frozenset(found)


def name_words(match: re.Match[str]) -> list[str]:
    """The words of a NUMBERED_NAME that can be part of the name. A date, or "in 2", has none."""
    if re.fullmatch(MONTH_NAME, match["last"], re.IGNORECASE):
        return []
    if match["last"].lower() in STOP_WORDS and (match["gap"] or (match["last"].islower() and len(match["last"]) > 1)):
        return []
    before = takewhile(lambda word: word.lower() not in STOP_WORDS, reversed(match["before"].split()))
    return [*reversed(list(before)), match["last"]]


def is_code(match: re.Match[str]) -> bool:
    """Whether a NUMBERED_NAME is written as an abbreviation is: "Q2", "CC 4", "ae-04", "Qz 2"."""
    letters = match["last"]
    is_no_word = letters.isupper() or not re.search("(?i)[aeiouy]", letters)
    if not match["gap"]:
        return len(letters) <= _CODE_LETTERS
    return len(letters) < _CODE_LETTERS and (match["gap"] == "-" or is_no_word)  # "WEEK 12" is no abbreviation.


@lru_cache(maxsize=1024)
def codes(text: str) -> frozenset[Item]:
    """The items that go by a course's own abbreviations. "CC4" and "Concept Check 4" both give ("cc", 4)."""
    found = set()
    for match in NUMBERED_NAME.finditer(text):
        if not (words := name_words(match)) or items(f"{words[-1]} 1"):
            continue
        if is_code(match):
            kinds = [words[-1]]
        else:
            initials = "".join(word[0] for word in words)
            kinds = [initials[-count:] for count in range(2, len(words) + 1) if initials[-count:].isupper()]
        first = int(match["number"])
        numbers = [first, *range(first, int(match["to"] or match["until"] or 0) + 1)]
        found |= {(kind.lower(), number) for kind in kinds for number in numbers}
    return frozenset(found)


def names_another_code(question: str, text: str) -> bool:
    """Whether the text speaks of CC5, and not of CC4, when CC4 was asked about."""
    return bool(codes(question)) and _are_others(codes(question), codes(text)) and not items(question) & items(text)


def _are_others(asked: Set[Item], offered: Set[Item]) -> bool:
    return not asked & offered and bool({kind for kind, _ in asked} & {kind for kind, _ in offered})


def names_another_item(question: str, source: AnswerSource) -> bool:
    """Whether the source speaks of HW4, and not of HW3, when HW3 was asked about."""
    asked = items(question)
    if names_another_code(question, _all_text(source)):
        return True
    if not asked or codes(question) & codes(source.text):
        return False
    # The notes of lecture 7 are not lecture 3's, even where they look back on it.
    own = {item for item in items(f"{source.document}\n{source.heading.partition(' › ')[0]}") if item[0] in TEACHING}
    offered = own if {kind for kind, _ in own} & {kind for kind, _ in asked} else items(_all_text(source))
    return _are_others(asked, offered)


def lacks_the_work(question: str, source: AnswerSource) -> bool:
    """Whether the source is silent on the project, say, when the project was asked about."""
    if codes(question) & codes(source.text):
        return False
    # "Assignment" can mean any graded work, so it rules out no kind.
    asked = kinds_of_work(re.sub(r"(?i)assignment", "", question))
    return bool(asked) and asked.isdisjoint(kinds_of_work(re.sub(r"(?i)\bfinal\b", "exam", _all_text(source))))


def kinds_of_work(text: str) -> set[str]:
    return {kind for kind, nouns in _KINDS.items() if re.search(rf"(?i)(?<![a-z])({nouns})s?(?![a-z])", text)}


def _all_text(source: AnswerSource) -> str:
    return f"{source.document}\n{source.heading}\n{source.text}"


def is_about_other_work(subject: str, text: str) -> bool:
    """Whether the text is on the final when the subject is the midterm, or on its review when it is the exam itself."""
    ours, theirs = (kinds_of_work(part) for part in (subject, text))
    is_other_kind = bool(ours and theirs) and ours.isdisjoint(theirs)
    return is_other_kind or is_other_exam(subject, text) or not side_matters(text) <= side_matters(subject)


def is_other_exam(subject: str, text: str) -> bool:
    ours, theirs = _facets(_EXAMS, subject), _facets(_EXAMS, text)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


@lru_cache(maxsize=1024)
def side_matters(text: str) -> frozenset[str]:
    """The related matters that a text mentions, such as a review or a regrade, which have dates of their own."""
    return _facets(_SIDE_MATTERS, text)


def _facets(pattern: re.Pattern[str], text: str) -> frozenset[str]:
    return frozenset(str(match.lastgroup) for match in pattern.finditer(text))
