"""Turns a message into a question that stands alone, for search."""

import re
from collections.abc import Sequence

from deskmate.text import keywords, sentences, shorten
from deskmate.text.coursework import ITEM, KIND, ORDINAL, items, kinds_of_work
from deskmate.text.numbers import value_of

GIST_CHARACTERS = 600
_CHAIN = 4  # Follow-ups of follow-ups that are traced back.
_OPENER = re.compile(
    r"(?i)^\W*(?:(?:ok(?:ay)?|thanks|now|but|so|also)\W+)*(?:(?:and )?(?:what|how) about|and|same for)\b\s*"
)
_PRONOUN = re.compile(
    r"(?i)\b(?:it|its|they|them|their|those|these|he|she|him|his|her|ones?(?=\s*(?:[?.!,]|$|due|is|are|worth))"
    r"|(?:that|this)(?=\s*(?:[?.!,]|$|one|due|worth|mean|be|apply|include|count|a |an |in |the |for |more ))"
    r"|(?<=is )that)\b"
)
_EMPTY_IT = re.compile(r"(?i)\b(?:is it|it is|it's|would it be|will it be) (?:\w+ ){1,3}(?:to|if|that|for)\b")
_REWORK = re.compile(r"(?i)\b(?:another|again|shorter|longer|simpler|more|else|instead|continue|go on|examples?)\b")
_THING = re.compile(
    rf"(?i)\b(?:(?:the|my|our) )?(?:(?:{ORDINAL}|final|last) )?(?:{KIND}|final|lecture)s?"
    r"(?: ?#?\d{1,2}\b|(?-i: I{1,3})(?= due|\W*$))?(?![a-z])"
)
_WHICH = re.compile(rf"(?i)(?:(?:for|of) )?(?:the )?(?:({ORDINAL})(?: one)?|(?:number |#)?(\d{{1,2}}))")
_ASKING_WORDS = keywords(
    "due worth held start end long time date room cover count located take place mean really need give detail elaborate"
)


def gist(text: str) -> str:
    """The part of a long message that asks something. A short message is returned whole."""
    text = " ".join(text.split())
    if len(text) <= GIST_CHARACTERS:
        return text
    parts = sentences(text)
    asked = [shorten(part, GIST_CHARACTERS // 2) for part in parts if "?" in part]
    if not has_subject(" ".join(asked)):  # "What does this mean?" says nothing without what was pasted.
        return shorten(text, GIST_CHARACTERS)
    return shorten(" ".join(dict.fromkeys([asked[0], asked[-1]])), GIST_CHARACTERS)


def bare_question(text: str) -> str:
    """The question without greetings and circumstances, which mislead search. Empty if it cannot stand alone."""
    asked = " ".join(part for part in sentences(text) if "?" in part)
    keeps_work = all(named(asked) or not named(text) for named in (items, kinds_of_work))
    return asked if asked != text and keeps_work and len(keywords(asked)) > 1 and not leans_on_thread(asked) else ""


def has_subject(text: str) -> bool:
    return any(not word.isdigit() for word in keywords(re.sub(rf"(?i)\b({ORDINAL})\b", "", text)) - _ASKING_WORDS)


def leans_on_thread(text: str) -> bool:
    """Whether the message can only be understood with the turns before it, as "and the second one?" can."""
    *asides, last = re.split(r"(?<=[.!])\s+", text)
    if asides and len(keywords(" ".join(asides))) <= 1 and not _THING.search(" ".join(asides)):
        text = last  # A word of thanks before the question gives it no subject.
    if opener := _OPENER.match(text):
        rest = text[opener.end() :]
        if len(rest.split()) <= 4 and not re.match(r"(?i)(when|where|who|what|how|is|are|do|does|can)\b", rest):
            return True
    if not has_subject(text) or (_REWORK.search(text) and len(text.split()) <= 5):
        return True
    pronoun = _PRONOUN.search(_EMPTY_IT.sub(lambda match: " " * len(match[0]), text))
    if not pronoun or re.search(r"(?i)\b(class|course)\W*$", text):
        return False
    # In "When is the exam and how long is it?", as in most longer questions, the subject is in the message itself.
    before, whole = (keywords(part) - _ASKING_WORDS for part in (text[: pronoun.start()], text))
    return len(before) <= 1 and len(whole) <= 3 and not _THING.search(text[: pronoun.start()])


def standalone(text: str, earlier: Sequence[str]) -> str:
    """Rewrites a follow-up as a whole question. `earlier` holds the thread's questions, oldest first."""
    *before, query = [gist(question) for question in (*earlier[-_CHAIN:], text)]
    if not before or not leans_on_thread(query):
        return query
    return shorten(_joined(standalone(before[-1], before[:-1]), query), GIST_CHARACTERS)


def _joined(previous: str, text: str) -> str:
    subject = ITEM.search(previous)
    thing = _THING.search(previous)
    rest = _OPENER.sub("", text).strip("?.! ")
    if thing and (which := _WHICH.fullmatch(rest)):
        if subject and subject["number"]:
            return f"{previous[: subject.start('number')]}{value_of(which[1] or which[2])}{previous[subject.end() :]}"
        noun = re.sub(rf"(?i)^(the |my |our )?(({ORDINAL}|last) )?", "", thing[0])
        rest = f"the {which[1]} {noun}" if which[1] else f"{noun} {which[2]}"
    if thing and _THING.fullmatch(rest := re.sub(r"(?i)^(for|of) ", "", rest)):
        return f"{previous[: thing.start()]}{rest}{previous[thing.end() :]}"
    if thing and (which := re.search(rf"(?i)\b(?:the )?({ORDINAL}) one\b", text)):
        kind = re.search(rf"(?i){KIND}", thing[0])
        return f"{text[: which.start()]}the {which[1]} {(kind or thing)[0]}{text[which.end() :]}"
    if thing and (pronoun := re.search(r"(?i)\b(it|(that|this)( one)?|they|them)\b", text)):
        return f"{text[: pronoun.start()]}{thing[0]}{text[pronoun.end() :]}"
    return f"{previous} {text}"
