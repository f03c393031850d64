"""Undoes the wrapping of text over lines."""

import re
from collections.abc import Iterable
from itertools import chain, pairwise

from deskmate.documents.readers.pdf.page import BULLET, PdfLine, Word

_LEADER = re.compile(r" ?(?:[.…] ?){5,}")
_ADDRESS = re.compile(r"https?://|www\.")
_ADDRESS_END = re.compile(r"[\w.~-]*[/_=%?&#][\w./~=%?&#+-]*|[a-z\d]+([-.][a-z\d]+){2,}")
_OPEN_END = re.compile(r"(,|\s[/&]|\b(the|a|an|of|to|and|or|in|on|at|by|for|with|from|is|are|be|your|than|until))$")


def ends_open(text: str) -> bool:
    """Whether the text breaks off where no sentence or entry could end."""
    return bool(_OPEN_END.search(text, max(len(text) - 6, 0)))


def would_fit(line: PdfLine, room: float) -> bool:
    """Whether the line's first word would have fitted in the room left on the line above, whose end was then meant."""
    first = line.words[0]
    return first.right - first.left + 0.8 * first.style.size < room


class WordJoiner:
    """Joins words. The document's other words tell "make-up" from "assign-ment" at the end of a line."""

    def __init__(self, words: Iterable[Word]) -> None:
        texts = pairwise(chain([""], (word.text for word in words)))
        self._known = {text.strip(".,;:!?()“”\"'").lower() for before, text in texts if not before.endswith("-")}

    def text(self, words: list[Word], *, links: bool = True) -> str:
        pieces = []
        for word, following in zip(words, [*words[1:], None], strict=False):
            if links and word.link:
                bare = word.text.rstrip(".,;:")
                pieces.append(f"{bare} ({word.link}){word.text[len(bare) :]} ")
            elif following and following.baseline - word.baseline > 0.7 * word.style.size:
                pieces.append(self._line_end(word.text, following.text))
            else:
                pieces.append(word.text + " ")
        return _LEADER.sub(" … ", "".join(pieces)).strip()

    def cell(self, lines: list[PdfLine], width: float) -> str:
        """A semicolon stands for a line's end that was meant, so that two entries do not read as one."""
        entries = [list(line.words) for line in lines[:1]]
        for above, line in pairwise(lines):
            is_meant = would_fit(line, width - (above.right - above.left) - 2 * line.style.size)
            is_open = not (above.text[-1].isalnum() or above.text[-1] in ")%") or ends_open(above.text)
            opens_entry = is_meant and line.text[0].isalnum() and not line.text[0].islower()
            if not is_open and (opens_entry or BULLET.match(line.text)):
                entries.append([])
            entries[-1] += line.words
        return "; ".join(map(self.text, entries))

    def _line_end(self, word: str, following: str) -> str:
        if _ADDRESS.search(word):
            return word if word.endswith("-") or _ADDRESS_END.fullmatch(following.rstrip(".,)")) else word + " "
        if word.endswith("\u00ad"):
            return word[:-1]
        if len(word) < 2 or word[-1] not in "-‐" or following in ("and", "or"):
            return word + " "
        start, end = word[:-1].lstrip('(“"').lower(), following.rstrip('.,;:!?)”"').lower()
        if not (start.isalpha() and following[0].islower()):
            return word
        is_two_words = len(end) > 3 and {start, end} <= self._known
        is_compound = is_two_words or f"{start}-{end}" in self._known or start in ("self", "non", "e")
        return word if is_compound and start + end not in self._known else word[:-1]
