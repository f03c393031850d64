"""Cuts a document into half-overlapping windows of whole sentences."""

import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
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
    left_out: list[str]
    """What could not be read on its page or in its section."""


@dataclass(frozen=True)
class Omission:
    """A part of a file that its reader could not read."""

    location: str
    what: str = ""
    """Empty for a page that gave no text, if the reader does not know why."""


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
    blocks = list(blocks)
    unread: dict[tuple[str, str], list[str]] = defaultdict(list)
    for block, heading in _with_headings(blocks):
        if block.left_out:
            unread[block.location or heading, block.staff_only].append(_tidy(block.left_out))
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
            location, left_out = _location(body, window[-1]), _unread_near(window, unread)
            passages.append(NewPassage(start, location, body.heading, text, kinds, body.staff_only, left_out))
            covered = end
        start = end if at_boundary else _halfway(lines, start, end)
    return passages


def omissions(blocks: Iterable[Block]) -> list[Omission]:
    """Each thing that the reader says it left out, once for each page or section."""
    found = (
        Omission(block.location or _section(heading), _tidy(block.left_out))
        for block, heading in _with_headings(blocks)
        if block.left_out
    )
    return list(dict.fromkeys(found))


def _unread_near(window: list[_Line], unread: Mapping[tuple[str, str], list[str]]) -> list[str]:
    # A location may lie within a wider one, as a row does within its sheet.
    places = (
        (place, line.staff_only)
        for line in window
        for place in (line.location or line.heading, line.location.rpartition(", ")[0] or line.heading)
    )
    return list(dict.fromkeys(what for place in places for what in unread.get(place, ())))


def _with_headings(blocks: Iterable[Block]) -> Iterator[tuple[Block, str]]:
    """Each block with the two nearest headings above it."""
    path: dict[int, str] = {}
    for block in blocks:
        if block.heading_level and not block.staff_only and (rows := _rows(block)):
            path = {level: title for level, title in path.items() if level < block.heading_level}
            path[block.heading_level] = " ".join(rows)[:_HEADING_CHARACTERS].rstrip(": ")
        yield block, _BELOW.join(list(path.values())[-2:])


def _rows(block: Block) -> list[str]:
    return [tidied for row in block.text.splitlines() if (tidied := _tidy(row))]


def _lines(blocks: Iterable[Block]) -> Iterator[_Line]:
    for block, heading in _with_headings(blocks):
        for piece, kind in _code(block.text) if block.kind == "code" else _prose(block):
            yield _Line(piece, block.location, heading, kind, block.staff_only)


def _prose(block: Block) -> Iterator[tuple[str, LineKind]]:
    kind = LineKind.HEADING if block.heading_level else LineKind[block.kind.upper()]
    for row in _rows(block):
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
    return first.location or _section(first.heading)


def _section(heading: str) -> str:
    return f"section “{heading.split(_BELOW)[-1]}”" if heading else "opening section"
