"""Splits a message that asks two things, so that each is searched and judged alone."""

import re

from deskmate.answering.follow_up import has_subject, standalone
from deskmate.text import sentences
from deskmate.text.coursework import ITEM

MAX_PARTS = 3
_WH = r"when|where|what|which|who|how"
_AUXILIARY = r"is|are|do|does|can|could|will|should|may|must"
_ASKS = re.compile(rf"(?i)^\W*(?:(?:hi|hello|hey|also|and|so)\W+)*(?:{_WH}|why|{_AUXILIARY})\b")
_SECOND_QUESTION = re.compile(
    rf"(?i)(?:[,;]? and(?: also)?,?|; ?|, also,?)(?: if so,?)? (?=(?:{_WH})\b"
    rf"|(?:{_AUXILIARY}) (?:I|we|you|it|they|there|the|our|my|students|\w+s) \w)"
)
_TWO_OPENERS = re.compile(r"(?i)^\W*(when|where|what time|what day) and (when|where|what time|what day) (.+)")
_TWO_ITEMS = re.compile(r"(?i)(?:,? and|,) (?:the )?")


def parts_of(question: str) -> list[str]:
    """Questions that each stand alone. Most messages are one."""
    asked = [
        sentence for sentence in sentences(re.sub(r"\? ?(?=[a-z])", "? ", question)) for sentence in _at_marks(sentence)
    ]
    if not all(_ASKS.match(sentence) for sentence in asked):
        return [question]  # What it says besides may be what the question is about.
    pieces = [piece for sentence in asked for piece in _clauses(sentence)]
    parts: list[str] = []
    for piece in pieces:
        parts.append(standalone(f"{piece.strip(' ,;?.')}?", parts))
    return parts if 1 < len(parts) <= MAX_PARTS and all(map(has_subject, parts)) else [question]


def _at_marks(sentence: str) -> list[str]:
    return re.split(r"(?<=\?) +(?=\w)", sentence)


def _clauses(sentence: str) -> list[str]:
    if openers := _TWO_OPENERS.match(sentence):
        return [f"{openers[1]} {openers[3]}", f"{openers[2].capitalize()} {openers[3]}"]
    clauses = _SECOND_QUESTION.split(sentence)
    if len(clauses) > 1:
        # In "Where and how do I submit?" the first has no subject of its own.
        return [clause[:1].upper() + clause[1:] for clause in clauses] if has_subject(clauses[0]) else [sentence]
    named = list(ITEM.finditer(sentence))
    if (
        len(named) == 2
        and _TWO_ITEMS.fullmatch(sentence, named[0].end(), named[1].start())
        and "between" not in sentence
    ):
        before, after = re.sub(r"\bare\b", "is", sentence[: named[0].start()]), sentence[named[1].end() :]
        return [before + item[0] + after for item in named]
    return [sentence]
