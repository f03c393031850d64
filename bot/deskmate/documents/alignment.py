"""Matches the lines of two readings of one file, so that dates and citations can move from the old to the new."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from deskmate.documents.split import NewPassage
from deskmate.text import keywords, words

_KEPT_FROM = 0.5  # The share of a quote's words that the new reading must still have.
_MOST_WORDS = 20_000  # A longer stretch that differs throughout is not compared word by word, which takes minutes.

_LIST_LABEL = re.compile(r"^\(?(?:\d{1,2}|[a-zA-Z])[.)] ")

Words = tuple[str, ...]


@dataclass(frozen=True)
class _Match:
    old_line: int
    new_line: int
    words: int


class Alignment:
    def __init__(self, old: Sequence[NewPassage], new: Sequence[NewPassage]) -> None:
        self._old, self._new, self._passages = _words_by_line(old), _words_by_line(new), new
        self._from_old: dict[int, list[_Match]] = defaultdict(list)
        self._from_new: dict[int, list[_Match]] = defaultdict(list)
        for match in _matches(self._old, self._new):
            self._from_old[match.old_line].append(match)
            self._from_new[match.new_line].append(match)
        self._old_texts = {number: text for number, text, _ in _lines(old)}
        self._places = {number: passage.location for number, _, passage in _lines(new)}
        self._news = {
            number: text
            for number, text, passage in _lines(new)
            if not passage.staff_only and self._is_new(number, text)
        }

    def _is_new(self, new_line: int, text: str) -> bool:
        """Whether a line says more than before. Mended accents, other spacing and a list's number say nothing new."""
        before = "".join(self._old_texts[line] for line in sorted(self.origins(new_line)))
        return _signs(_LIST_LABEL.sub("", text)) not in _signs(before)

    def has_news_on(self, old_lines: range) -> bool:
        """Whether students can now read text that may overturn those lines.

        That is any new text on their page or in their section, and any elsewhere that shares a keyword with them.
        """
        places = {self._places[match.new_line] for line in old_lines for match in self._from_old.get(line, ())}
        subject = keywords(" ".join(self._old_texts.get(line, "") for line in old_lines))
        subject = {word for word in subject if not word.isdigit()}
        return any(self._places[line] in places or subject & keywords(text) for line, text in self._news.items())

    def origins(self, new_line: int) -> set[int]:
        """The old lines whose words this line has. Empty if it is new text."""
        return {match.old_line for match in self._from_new.get(new_line, ())}

    def moved(self, old_lines: range) -> list[tuple[int, range]]:
        """Where those lines are now, as the index of each passage with a range of its lines.

        It is empty if most of their words or any of their numbers are gone, since what rested on them was misread.
        """
        matches = [match for line in old_lines for match in self._from_old.get(line, ())]
        lines = sorted({match.new_line for match in matches})
        said = [word for line in old_lines for word in self._old[line]]
        lost = set(said).difference(*(self._new[line] for line in lines))
        if sum(match.words for match in matches) < _KEPT_FROM * len(said) or any(map(str.isdigit, lost)):
            return []
        places = []
        while lines:
            index = max(index for index, one in enumerate(self._passages) if one.first_line <= lines[0])
            passage = self._passages[index]
            inside = [line - passage.first_line for line in lines if line < passage.first_line + len(passage.kinds)]
            places.append((index, range(inside[0], inside[-1] + 1)))
            lines = lines[len(inside) :]
        return places


def _lines(passages: Iterable[NewPassage]) -> Iterator[tuple[int, str, NewPassage]]:
    for passage in passages:
        for number, text in enumerate(passage.text.split("\n"), passage.first_line):
            yield number, text, passage


def _signs(text: str) -> str:
    """The letters, digits and symbols of a text, such as a check box, without accents, spaces or punctuation."""
    plain = unicodedata.normalize("NFKD", text.casefold())
    return "".join(sign for sign in plain if sign.isalnum() or unicodedata.category(sign) in ("Sc", "Sm", "So"))


def _words_by_line(passages: Iterable[NewPassage]) -> list[Words]:
    lines = {number: tuple(words(text)) or (text,) for number, text, _ in _lines(passages)}
    return [lines.get(number, ()) for number in range(max(lines, default=-1) + 1)]


def _matches(old: Sequence[Words], new: Sequence[Words]) -> Iterator[_Match]:
    """Matches whole lines first. What lies between them is matched word by word, unless the line has only moved."""
    changes = SequenceMatcher(None, old, new).get_opcodes()
    inserted = {new[line]: line for tag, _, _, start, stop in changes if tag != "equal" for line in range(start, stop)}
    for tag, old_start, old_stop, new_start, new_stop in changes:
        old_lines, new_lines = range(old_start, old_stop), range(new_start, new_stop)
        if tag == "equal":
            yield from (_Match(line, twin, len(old[line])) for line, twin in zip(old_lines, new_lines, strict=True))
            continue
        ours = [(line, word) for line in old_lines for word in old[line]]
        theirs = [(line, word) for line in new_lines for word in new[line]]
        found = []
        if max(len(ours), len(theirs)) <= _MOST_WORDS:
            matcher = SequenceMatcher(None, [word for _, word in ours], [word for _, word in theirs], len(ours) > 2000)
            runs = matcher.get_matching_blocks()
            found = [_Match(ours[a + n][0], theirs[b + n][0], 1) for a, b, size in runs for n in range(size)]
        in_place = {match.old_line for match in found if old[match.old_line] == new[match.new_line]}
        moved = {line: inserted[old[line]] for line in old_lines if line not in in_place and old[line] in inserted}
        yield from (_Match(line, twin, len(old[line])) for line, twin in moved.items())
        yield from (match for match in found if match.old_line not in moved)
