"""Cuts a document into half-overlapping windows of whole sentences."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from deskmate.plugin import Block
from deskmate.text import printable, sentences

PASSAGE_CHARACTERS = 480
_SECTION_CHARACTERS = 150  # On a page, a shorter section is read together with the next.
_HEADING_CHARACTERS = 100
_BELOW = " › "
_LINE_LOCATION = re.compile(r"line \d+")


@dataclass(frozen=True)
class NewPassage:
    first_line: int
    location: str
    heading: str
    text: str
    kinds: str
    """A letter for each line, from LineKind."""
    staff_only: str


class LineKind(StrEnum):
    HEADING = "h"
    TEXT = "t"
    ITEM = "i"
    ROW = "r"
    CODE = "c"
    MORE = "m"
    """A further sentence of the paragraph, item or row above."""


@dataclass(frozen=True)
class _Line:
    text: str
    location: str
    heading: str
    kind: LineKind
    staff_only: str

    @property
    def is_heading(self) -> bool:
        return self.kind is LineKind.HEADING


def with_heading(heading: str, text: str) -> str:
    """A passage as it is searched and given to the model."""
    return "\n".join([*(title for title in heading.split(_BELOW) if title not in text), text])


def split(blocks: Iterable[Block]) -> list[NewPassage]:
    # Staff-only lines come last, so that they neither interrupt nor share a passage that students see.
    lines = sorted(_lines(blocks), key=lambda line: line.staff_only)
    passages = []
    start = covered = 0
    while start < len(lines):
        end, at_boundary = _window_end(lines, start)
        if end > covered:
            window = lines[start:end]
            body = next((line for line in window if not line.is_heading), window[-1])
            text = "\n".join(line.text for line in window)
            kinds = "".join(line.kind for line in window)
            passages.append(NewPassage(start, _location(body, window[-1]), body.heading, text, kinds, body.staff_only))
            covered = end
        start = end if at_boundary else _halfway(lines, start, end)
    return passages


def _lines(blocks: Iterable[Block]) -> Iterator[_Line]:
    path: dict[int, str] = {}
    for block in blocks:
        rows = [tidied for row in block.text.splitlines() if (tidied := _tidy(row))]
        if block.heading_level and rows and not block.staff_only:
            path = {level: title for level, title in path.items() if level < block.heading_level}
            path[block.heading_level] = " ".join(rows)[:_HEADING_CHARACTERS].rstrip(": ")
        heading = _BELOW.join(list(path.values())[-2:])
        for piece, kind in _code(block.text) if block.kind == "code" else _prose(rows, block):
            yield _Line(piece, block.location, heading, kind, block.staff_only)


def _prose(rows: list[str], block: Block) -> Iterator[tuple[str, LineKind]]:
    kind = LineKind.HEADING if block.heading_level else LineKind[block.kind.upper()]
    for row in rows:
        for piece in (piece for sentence in sentences(row) for piece in _within_limit(sentence)):
            yield piece, kind
            kind = kind if block.heading_level else LineKind.MORE


def _code(text: str) -> Iterator[tuple[str, LineKind]]:
    for row in map(str.rstrip, printable(text).expandtabs(4).split("\n")):
        for start in range(0, len(row), PASSAGE_CHARACTERS):
            yield row[start : start + PASSAGE_CHARACTERS], LineKind.CODE


def _tidy(row: str) -> str:
    # Ligatures are undone one by one, because NFKC would also turn 10² into 102.
    row = re.sub("[\ufb00-\ufb06]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), printable(row))
    row = re.sub("[\ue000-\uf8ff]", "•", row)  # Symbol fonts' bullets.
    row = " ".join(re.sub("[\u00ad\u200b]", "", row).split())
    return row if re.search(r"[^\s•_=.*-]", row) else ""


def _within_limit(sentence: str) -> list[str]:
    if len(sentence) <= PASSAGE_CHARACTERS:
        return [sentence]
    width = PASSAGE_CHARACTERS // 2 - 1
    # textwrap takes quadratic time over one endless word.
    return textwrap.wrap(re.sub(rf"\S{{{width}}}", r"\g<0> ", sentence), width, break_on_hyphens=False)


def _window_end(lines: list[_Line], start: int) -> tuple[int, bool]:
    """Where the window ends, and whether a page or section ends there too."""
    length = len(lines[start].text)
    for end in range(start + 1, len(lines)):
        above, line = lines[end - 1], lines[end]
        if line.staff_only != above.staff_only:
            return end, True
        if line.location != above.location and not _LINE_LOCATION.fullmatch(line.location):
            return end, True
        if line.is_heading and not above.is_heading and (length >= _SECTION_CHARACTERS or not line.location):
            return end, True
        length += 1 + len(line.text)
        if length > PASSAGE_CHARACTERS:
            return end, False
    return len(lines), True


def _halfway(lines: list[_Line], start: int, end: int) -> int:
    passed = 0
    for index in range(start + 1, end):
        passed += len(lines[index - 1].text)
        if passed >= PASSAGE_CHARACTERS * 0.4:
            return index
    return max(start + 1, end - 1)


def _location(first: _Line, last: _Line) -> str:
    if first.location != last.location and _LINE_LOCATION.fullmatch(first.location):
        return f"{first.location.replace('line', 'lines')}–{last.location.removeprefix('line ')}"
    return first.location or (f"section “{first.heading.split(_BELOW)[-1]}”" if first.heading else "opening section")
