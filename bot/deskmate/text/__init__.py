"""Parses plain text, each thing in one place, with no database or model.

This file has words, stems and sentences. dates.py, times.py, numbers.py and coursework.py have what their names say,
and facts.py gathers what a sentence states so that an answer can be checked.
"""

import re
import unicodedata
from functools import lru_cache

from deskmate.errors import DeskmateError
from deskmate.text.dates import ABBREVIATIONS

# Postgres refuses NUL, UTF-8 refuses lone surrogates, and a terminal obeys the other control characters.
_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-9;:?]*[a-zA-Z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B(?=\x1b\[))")
_SENTENCE_END = re.compile(r"""(?<![.!?])[.!?]+["'”’)\]]*\s+(?=["'“‘(<\[*]*[^\W_a-z])""")
_NOT_AN_END = re.compile(
    r"(?:^\W*\d{1,2}|(?<![\w'’/-])(?:[A-Za-z]|Dr|Mrs?|Ms|Prof|St|vs|No|Ch|Chap|Sec|Rm|Fig|[Vv]ol|ed|pp|al|approx"
    rf"|{'|'.join(ABBREVIATIONS).title()}))\.\s+$"
)
_FUNCTION_WORDS = """
    a about after again all also am an and any anything are as at be been before being both but by can could d did do
    does doing don each else for from get had has have he her here him his how i if in into is it its just ll m many
    me more much my no not now of ok okay on one ones or other our out please re s she should so some such t tell than
    that the their them then there these they this those to too up us ve very was we were what when where whether
    which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def decode(data: bytes) -> str:
    import chardet  # Every command imports this file, and few need chardet or the stemmers.

    data = _TERMINAL_CODE.sub(b"", data)  # With them, chardet takes a terminal's output for a binary file.
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    if encoding is None:
        raise DeskmateError("it is not a text file; save it as UTF-8 text")
    return data.decode(encoding, "replace")


def printable(text: str) -> str:
    """The text with plain line ends and spaces, and without control characters or colour codes."""
    plain = re.sub("\r\n|[\r\v\f]", "\n", text).replace("\xa0", " ")
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub("", plain))


def sentence_ends(text: str) -> list[int]:
    """The offsets at which a new sentence begins. The stop after an initial, "Oct." or a list number ends none."""
    ends: list[int] = []
    for match in _SENTENCE_END.finditer(text):
        start = max(ends[-1] if ends else 0, match.start() - 12)
        if not _NOT_AN_END.search(text[start : match.end()]):
            ends.append(match.end())
    return ends


def sentences(text: str) -> list[str]:
    ends = sentence_ends(text)
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [piece for piece in pieces if piece]


def words(text: str) -> list[str]:
    """Runs of letters or of digits, so that "HW3" and "hw 3" are the same."""
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


@lru_cache(maxsize=100_000)
def stem(word: str, language: str = "english") -> str:
    """A word's stem, from the same Snowball stemmer that Postgres uses for the keyword index."""
    import snowballstemmer

    return word if language == "simple" else str(snowballstemmer.stemmer(language).stemWord(word[:40]))


@lru_cache(maxsize=4096)
def stems_of(text: str, language: str) -> frozenset[str]:
    return frozenset(stem(word, language) for word in words(text))


def keywords(text: str) -> set[str]:
    """The stems of the words that say what a text is about."""
    return {stem(word) for word in words(text) if word not in STOP_WORDS}


def shorten(text: str, characters: int) -> str:
    """Shortens a text by leaving out its middle, since people put their question before or after what they paste."""
    if len(text) <= characters:
        return text
    half = characters // 2
    return f"{text[:half]} […] {text[len(text) - half :]}"
