"""Corrects a misspelt word to one that the course's documents use."""

import asyncio
import re
from bisect import bisect_left

from rapidfuzz import process
from rapidfuzz.distance import OSA

from deskmate.db.pool import Pool
from deskmate.documents.scope import Scope
from deskmate.documents.versions import WORD, WORD_LENGTHS
from deskmate.inference.encoders import Encoders
from deskmate.search import sql
from deskmate.text import STOP_WORDS, stem

_PREFIX = re.compile(r"^(un|non|re)(?=\w{5})")
_TWO_TYPOS_FROM = 8  # Letters.
_SCOPES_KEPT = 32
_CHAT_SPELLINGS = {
    "wat": "what", "wen": "when", "wher": "where", "whats": "what is", "whens": "when is", "teh": "the",
    **{f"{verb}nt": f"{verb}n't" for verb in ("do", "does", "did", "is", "are", "was", "ca", "wo", "have", "should")},
}  # fmt: skip
# Students use these words whether or not the documents do, and the confidence checks look for them.
_COURSE_WORDS = "homework assignment exam midterm final quiz project deadline textbook professor attendance grade"


class Speller:
    def __init__(self, pool: Pool, encoders: Encoders) -> None:
        self._pool = pool
        self._encoders = encoders
        self._english: list[str] = []
        self._vocabularies: dict[tuple[int, ...], list[str]] = {}

    async def corrected(self, scope: Scope, text: str) -> str:
        """Corrects typos. A real word stays even if the documents lack it: "curve" is no typo for "course"."""
        text = WORD.sub(lambda word: _CHAT_SPELLINGS.get(word[0].lower(), word[0]), text)
        if not self._english:
            self._english = await asyncio.to_thread(lambda: sorted(self._encoders.english_words()))
        found = (
            word.lower() for word in WORD.findall(text) if 3 < len(word) < WORD_LENGTHS.stop and word[1:].islower()
        )
        doubtful = [
            word for word in set(found) if not (self._is_english(word) or self._is_english(_PREFIX.sub("", word)))
        ]
        if not doubtful:
            return text
        async with self._pool.connection() as connection:
            unused = [row["word"] for row in await sql.unused_words(connection, **vars(scope), words=doubtful)]
        known = await self._vocabulary(scope) if unused else []
        corrections = {word: _closest(word, known) for word in unused}
        return WORD.sub(lambda word: corrections.get(word[0].lower()) or word[0], text)

    def _is_english(self, word: str) -> bool:
        """Whether the dictionary has a word with this stem. It would start with all but the stem's last letter."""
        root = stem(word)
        start, end = (bisect_left(self._english, root[:-1] + last) for last in ("", "~"))
        return any(stem(other) == root for other in self._english[start:end])

    async def _vocabulary(self, scope: Scope) -> list[str]:
        async with self._pool.connection() as connection:
            versions = tuple(await sql.versions_in_scope(connection, **vars(scope)) or ())
            if not (known := self._vocabularies.get(versions)):
                used = await sql.vocabulary(connection, version_ids=list(versions)) or []
                known = list(dict.fromkeys([*_COURSE_WORDS.split(), *sorted(STOP_WORDS), *used]))
                self._vocabularies = dict([*self._vocabularies.items(), (versions, known)][-_SCOPES_KEPT:])
        return known


def _closest(word: str, known: list[str]) -> str | None:
    typos = 2 if len(word) >= _TWO_TYPOS_FROM else 1
    # Typos seldom hit the first letter, and a prefix, as in "asynchronous", can reverse the meaning.
    near = [
        (distance, sorted(other) != sorted(word), place, other)
        for other, distance, place in process.extract(word, known, scorer=OSA.distance, score_cutoff=typos, limit=None)
        if other[0] == word[0] or (distance == 1 and sorted(other) == sorted(word))
    ]
    return min(near)[-1] if near else None
