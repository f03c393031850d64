"""Replaces names, addresses and ids by placeholders, unless every student can read them in the documents."""

import calendar
import math
import re
from collections.abc import Mapping

NAME = "[name]"
_STREET = r"street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|court|ct|way|place|terrace"
_PATTERNS = [
    ("[email]", r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
    (NAME, r"<@[!&]?\w+(?:\|[^>]*)?>|(?<![\w@])@\w[\w.-]*\w(?: [A-Z][a-z]+)?|\b\w{2,32}#\d{4}\b"),
    ("[link]", r"(?i:\b(?:https?://|www\.)[^\s<>]*[^\s<>.,;:!?)])"),
    ("[address]", rf"\b\d{{1,5}}[A-Za-z]? (?:[A-Z][\w.]* ){{1,3}}(?i:{_STREET})\b(?:,? (?i:apt|unit)\.? ?#?\w+)?"),
    ("[address]", rf"(?i:(?<=live at )|(?<=address is ))\d{{1,5}}\w? (?:\w+ ){{1,3}}(?i:{_STREET})\b"),
    ("[address]", r"\b\d{1,3}(?:\.\d{1,3}){3}\b"),
    (
        "[phone]",
        r"(?<![\w.])(?:\+\d[\d ()-]{7,16}\d|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d{2,4}[ -]\d{3,4}[ -]?\d{3,4})\b",
    ),
    (
        "[id]",
        r"\b(?:[A-Za-z]{0,3}\d{7,20}[A-Za-z]?|[A-Za-z]{1,3}\d{5,6}|\d{3}-\d\d-\d{4}|U(?=[A-Z]*\d)[A-Z0-9]{8,12})\b",
    ),
]
_FOUND = [(placeholder, re.compile(pattern)) for placeholder, pattern in _PATTERNS]
PLACEHOLDERS = {NAME, *(placeholder for placeholder, _ in _PATTERNS)}
_LABELLED_ID = re.compile(
    r"(?i)(\b(?:(?:net|user ?|student )?id|user ?name|login|(?:student|matric\w*) (?:number|no\.?))(?: is |:? ?#?))"
    r"\b(?=[a-z._-]{0,30}\d)[\w.-]*\w"
)
_WORD = r"[^\W\d_]+(?:['’-](?!s\b)[^\W\d_]{2,})*"
_INTRODUCED = re.compile(
    rf"(?i)(\bmy name(?: is|['’]s) |\bname: ?)({_WORD})((?: {_WORD}){{0,2}})"
    rf"|(\b(?:I['’]?m|I am|this is|it['’]s|with|partner|teammate|classmate|friend|roommate|from|and|thanks|regards),? )"
    rf"(?=({_WORD}))"
)
_WORDS = re.compile(rf"(?<![\w\[]){_WORD}(?![\w\]])")
_OPENS = re.compile(r"(?:^|[.!?:\n•*\"“(-])\s*$")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|Professor)\.? $")
_CALENDAR = {name.lower() for names in (calendar.day_name, calendar.month_name) for name in names}
_CALENDAR |= {name[:length] for name in _CALENDAR for length in (3, 4, 5)}
_NOT_NAMES = _CALENDAR | {"mr", "mrs", "ms", "dr", "prof", "professor", "i", "hi", "ok", "i'll", "i've", "i’ll", "i’ve"}


class Scrubber:
    def __init__(self, ranks: Mapping[str, int], public: str) -> None:
        """`ranks` is a cased byte-pair vocabulary, in which a word that is more common comes sooner."""
        self._ranks = ranks
        self._public = public
        self._public_words = set(_WORDS.findall(public.lower()))

    def scrub(self, text: str, passages: str = "") -> str:
        """`passages` came with an imported line. They count as public, like the course's documents."""
        for placeholder, pattern in _FOUND:
            private = {found for found in pattern.findall(text) if found not in self._public and found not in passages}
            text = pattern.sub(lambda found, p=placeholder, v=private: p if found[0] in v else found[0], text)  # type: ignore[misc]
        text = _LABELLED_ID.sub(r"\1[id]", text)
        given = set(_WORDS.findall(passages.lower()))
        names = self._introduced(text) | self._capitalized(text)
        names = {name for name in names - given - _NOT_NAMES if name not in self._public_words}
        text = _WORDS.sub(lambda word: NAME if word[0].lower() in names else word[0], text)
        return re.sub(rf"{re.escape(NAME)}(?: (?:[A-Z]\.? )?{re.escape(NAME)})+", NAME, text)

    def _introduced(self, text: str) -> set[str]:
        """Finds names by what precedes them, as in "my name is", since in chat they often have no capitals."""
        names: set[str] = set()
        for found in _INTRODUCED.finditer(text):
            if found[2]:
                names.add(found[2].lower())
                rest = found[3].split()
            else:
                rest = _WORDS.findall(text[found.end() : found.end() + 60])[:2] if self._is_name(found[5]) else []
            for word in rest:
                if self._rank(word.lower()) < self._rank(word.title()):
                    break
                names.add(word.lower())
        return names

    def _capitalized(self, text: str) -> set[str]:
        names: set[str] = set()
        words = [word for word in _WORDS.finditer(text) if word[0][0].isupper() and not word[0].isupper()]
        starts = {word.start() for word in words}
        name_ends = -2
        for word in words:
            before = text[max(word.start() - 12, 0) : word.start()]
            is_ordinary = all(self._rank(part) < self._rank(part.title()) for part in word[0].lower().split("-"))
            is_alone = _OPENS.search(before) and word.end() + 1 not in starts
            is_named = word.start() == name_ends + 1 or _TITLE.search(before)  # As in Jane Baker, or Dr. Young.
            if word[0].lower() not in _NOT_NAMES and (
                is_named or self._is_name(word[0]) or not (is_ordinary or is_alone)
            ):
                names.add(word[0].lower())
                name_ends = word.end() if text[word.end() : word.end() + 1] == " " else -2
        return names

    def _is_name(self, word: str) -> bool:
        return self._rank(word.title()) < self._rank(word.lower()) and word.lower() not in _NOT_NAMES

    def _rank(self, word: str) -> float:
        return self._ranks.get(f"Ġ{word}", math.inf)
