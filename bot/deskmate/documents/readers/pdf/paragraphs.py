"""Joins the printed lines of one column into paragraphs, list items and pieces of code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from statistics import median

from deskmate.documents.readers.pdf.page import BULLET, NUMBERING, PdfLine, Style, Word, is_bold, is_marker, usual_style
from deskmate.documents.readers.pdf.wrapping import ends_open, would_fit
from deskmate.text.dates import MONTH_START

_LABEL = re.compile(r"[A-Z][\w #/&'’()-]{1,30}:(\s|$)")
_DATED = re.compile(rf"(?i)(week|{MONTH_START}[a-z]*\.?) \d|\d\d?/\d")
_CODE_SIGNS = re.compile(r"[=(){}\[\];<>_#]")
_MAX_INDENT = 80


@dataclass
class Paragraph:
    lines: list[PdfLine]
    is_spaced: bool
    """Whether more than the usual space is above it."""

    @cached_property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line.words]

    @cached_property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @cached_property
    def style(self) -> Style:
        return usual_style(self.words)


@dataclass
class Code:
    text: str


def paragraphs_of(lines: list[PdfLine], edge: float, body: Style) -> Iterator[Paragraph | Code]:
    """`edge` is where the column's full lines end."""
    prose: list[PdfLine] = []
    for is_monospace, group in groupby(lines, key=lambda line: line.is_monospace):
        stretch = list(group)
        if is_monospace and _is_code(stretch, body):
            yield from _prose(prose, edge)
            yield Code(_code(stretch))
            prose = []
        else:
            prose += stretch
    yield from _prose(prose, edge)


def _is_code(lines: list[PdfLine], body: Style) -> bool:
    if body.monospace:  # It may be a typewritten document.
        return sum(bool(_CODE_SIGNS.search(line.text)) for line in lines) > 0.4 * len(lines)
    return len(lines) > 1 or not re.fullmatch(r"\S+(://|@)\S+|[\w-]+[.,]|o", lines[0].text)


def _code(lines: list[PdfLine]) -> str:
    words = [word for line in lines for word in line.words if word.style.monospace]
    pitch = max(median((word.right - word.left) / len(word.text) for word in words), 0.5)
    margin = min(line.left for line in lines)
    rows = []
    for line in lines:
        row = " " * min(round((line.left - margin) / pitch), _MAX_INDENT) + line.words[0].text
        for before, word in pairwise(line.words):
            row += " " * min(max(round((word.left - before.right) / pitch), 1), _MAX_INDENT) + word.text
        rows.append(row)
    return "\n".join(rows)


def _prose(lines: list[PdfLine], edge: float) -> Iterator[Paragraph]:
    if not lines:
        return
    drops = [(line.baseline - above.baseline) / line.style.size for above, line in pairwise(lines)]
    wrapped = [drop for drop, line in zip(drops, lines[1:], strict=True) if line.starts_in_lower_case and drop > 0.9]
    leading = min(median(wrapped), 2.6) if wrapped else min(max(min(drops, default=0), 1.2), 1.6)
    current, is_spaced = [lines[0]], True
    for line, drop in zip(lines[1:], drops, strict=True):
        if drop < max(leading * 1.22, 1.45) + 0.5 * line.starts_in_lower_case and _continues(current, line, edge):
            current.append(line)
        else:
            yield Paragraph(current, is_spaced)
            current, is_spaced = [line], drop > leading * 1.22
    yield Paragraph(current, is_spaced)


def _continues(paragraph: list[PdfLine], line: PdfLine, edge: float) -> bool:
    above = paragraph[-1]
    is_full = not would_fit(line, edge - above.right)
    is_open = ends_open(above.text)
    is_prose = is_full and len(above.text) > 40
    if BULLET.match(line.text) or line.left > above.right + 4 * line.style.size:
        return False
    if NUMBERING.match(line.text):
        # "… is due on May" / "3. Late work …" is no list.
        follows_word = is_full and above.text[-1].isalpha() and abs(line.left - above.left) < 1
        return follows_word and not NUMBERING.match(paragraph[0].text) and not is_bold(line.words[:2])
    if abs(line.style.size - above.style.size) > 0.15 * line.style.size and not (
        is_prose and line.starts_in_lower_case
    ):
        return False
    if line.starts_in_lower_case:
        return is_full or not (is_bold(above.words) and not is_bold(line.words[:1]))
    if len(above.phrases) > 1 and len(line.phrases) > 1:
        return False
    if is_open and not _LABEL.match(line.text):
        return True
    last, style = above.words[-1], line.words[0].style
    if (
        last.text[-1].isalpha()
        and len(above.text) > 60
        and last.style[:3] == style[:3]
        and not _LABEL.match(above.text)
    ):
        # A book's title runs on in the same type, and "New" / "York: Norton" is no label.
        is_title = style not in (above.words[0].style, line.words[-1].style) and any((style.italic, style.bold))
        if is_title or (is_full and line.left > paragraph[0].left + 5):
            return True
    if _LABEL.match(line.text) or _opens_section(above, line):
        return False
    if _DATED.match(line.text) and (_DATED.match(paragraph[0].text) or len(line.phrases) > 1):
        return False
    first = paragraph[0].words
    if is_marker(first[0].text) and len(first) > 1 and line.left < first[0].left - 2:
        return False
    return is_full and above.right - above.left > 15 * above.style.size


def _opens_section(above: PdfLine, line: PdfLine) -> bool:
    def is_marked(word: Word) -> bool:
        return word.style.bold or word.style.underlined

    lead = list(takewhile(is_marked, line.words))
    if not lead:
        return is_bold(above.words) and len(above.text) < 60
    ends_sentence = above.text[-1] in ".!?)”:" and not is_marked(above.words[-1])
    return ends_sentence and (len(line.text) < 60 if len(lead) == len(line.words) else lead[-1].text[-1] in ":.")
