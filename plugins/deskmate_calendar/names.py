"""Matches names of coursework as sets of normalized words, so that "HW 04" equals "the fourth homework"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from deskmate.plugin import CARDINALS, ORDINALS

EXAMS = frozenset({"exam", "midterm", "final", "test", "quiz"})
_ROMAN = {"ii": "2", "iii": "3", "iv": "4", "vi": "6", "vii": "7", "viii": "8"}
_NUMBERS = {word: str(number) for words in (ORDINALS, CARDINALS) for number, word in enumerate(words, 1)} | _ROMAN
_SPELLINGS = [
    (r"\bmid[- ]term", "midterm"),
    (r"\bexamination", "exam"),
    (r"\b(midterm|final) exam(s?)\b", r"\1\2"),
    (r"\b(?:hw|hwk|home work)(?=s?(?![^\W\d]))", "homework"),
    (r"\b(?:problem set|p-set|ps(?= ?\d))", "pset"),
    (r"\b(?:number|no\.) ?(?=\d)", ""),
    (r"\b(\d+)(?:st|nd|rd|th)\b", r"\1"),
]
_FUNCTION_WORDS = frozenset({"the", "a", "an", "of", "and", "for", "in", "on", "to", "your", "due", "is", "s"})


def tokens_of(text: str) -> list[str]:
    """The words and numbers of a text, with one spelling for each kind of work."""
    text = re.sub(r"(?<=\w )I(?=\s*(?:$|[:(?]|due\b|is\b))", "1", text).lower().replace("’", "'")
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    return re.findall(r"\d+(?:\.\d+)?(?:[a-z]\b)?|[^\W\d_]+", text)


def plain(token: str) -> str:
    """A word in the singular, or a number in digits."""
    if token[0].isdigit():
        return token.lstrip("0") or "0"
    return _NUMBERS.get(token) or re.sub(r"(?<=quiz)zes$|(?<=\w\w[^siu])s$", "", token)


def _words(text: str) -> tuple[str, ...]:
    return tuple(plain(token) for token in tokens_of(text) if token not in _FUNCTION_WORDS)


@dataclass(frozen=True)
class Name:
    """In "Lab 1: Sockets", "lab 1" is the work and "sockets" is its topic."""

    work: tuple[str, ...]
    topic: tuple[str, ...]

    @classmethod
    def of(cls, title: str) -> "Name":
        front, *rest = re.split(r": | \(| [-–—] ", title, maxsplit=1)
        has_topic = "(" in title or any(word[0].isdigit() for word in _words(front))
        work, topic = (_words(front), _words("".join(rest))) if has_topic else (_words(title), ())
        return cls(work or tuple(tokens_of(title)), topic)

    @cached_property
    def identity(self) -> frozenset[str]:
        return frozenset(self.work)

    @cached_property
    def words(self) -> frozenset[str]:
        return self.identity.union(self.topic)

    @cached_property
    def number(self) -> str:
        return next((word for word in self.work if word[0].isdigit()), "")

    @cached_property
    def kind(self) -> str:
        """The noun that says what the work is: the last word that is no number."""
        return next((word for word in reversed(self.work) if not word[0].isdigit()), "")

    def is_called(self, words: frozenset[str]) -> bool:
        """Whether the words single out this work, by its whole name, its kind and number, or its topic."""
        by_number = bool(self.number) and {self.kind, self.number} <= words
        by_topic = bool(words.intersection(self.topic)) and (self.kind in words or words.issuperset(self.topic))
        return words <= self.words and (words >= self.identity or by_number or by_topic)


def names_in(tokens: Sequence[str], names: Sequence[Name]) -> Iterator[tuple[int, int, list[Name]]]:
    """The start and end of each longest run of tokens that names work, and the work that it could be."""
    words, start = [plain(token) for token in tokens], 0
    known = frozenset[str]().union(*(name.words for name in names))
    while start < len(words):
        ends = range(min(len(words), start + 8), start, -1) if words[start] in known else ()
        for end in (end for end in ends if words[end - 1] in known):
            run = frozenset(words[start:end]) - (_FUNCTION_WORDS - {"is", "due"}) or frozenset(words[start:end])
            if called := [name for name in names if name.is_called(run)]:
                yield start, end, [name for name in called if name.identity == run] or called
                start = end - 1
                break
        start += 1
