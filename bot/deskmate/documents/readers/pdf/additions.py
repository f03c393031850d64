"""Puts typed corrections, filled fields and drawn check boxes where a reader of the page takes them to belong."""

from collections.abc import Iterator
from itertools import groupby

from deskmate.documents.readers.pdf.annotations import TypedText
from deskmate.documents.readers.pdf.glyphs import Glyph, Pen
from deskmate.documents.readers.pdf.page import Box, Style

_USUAL_SIZE = 11
_LONGEST_REPLACEMENT = 45  # In characters. Longer text is a sentence of its own.
_REACH = 1.2, 8  # How far a correction may be from what it replaces, down and across, in type sizes.


def with_additions(glyphs: list[Glyph], additions: list[TypedText]) -> list[Glyph]:
    glyphs = list(glyphs)
    for addition in additions:
        if replaced := _replaced(glyphs, addition):
            first, last = glyphs[replaced[0]], glyphs[replaced[-1]]
            new = list(_line(addition.text, first.left, last.right, first.baseline, first.pen.style.size, fills=True))
            new[0].after_space = first.after_space
            glyphs[replaced[0] : replaced[-1] + 1] = new
        else:
            box = addition.box
            # The line of underscores that a form is filled in on would be read as part of its value.
            glyphs = [glyph for glyph in glyphs if glyph.text != "_" or not _is_on(glyph, box)]
            new, before = list(_in_its_box(addition, glyphs)), -1
            for index, glyph in enumerate(glyphs):
                if glyph.baseline == new[0].baseline and glyph.left < box.left:
                    before = index
            place = before + 1 if before >= 0 else len(glyphs)
            glyphs[place:place] = new
    return glyphs


def _in_its_box(addition: TypedText, printed: list[Glyph]) -> Iterator[Glyph]:
    """Sets the text in its box, starting on the line of any words beside it. A long line is squeezed, not wrapped."""
    box = addition.box
    first = min(box.top + _USUAL_SIZE, box.bottom) if box.bottom - box.top > 30 else (box.top + box.bottom) / 2 + 3
    level = [glyph for glyph in printed if not glyph.dropped and abs(glyph.baseline - first) < 7]
    beside = min(level, key=lambda glyph: abs(glyph.left - box.left), default=None)
    baseline, size = (beside.baseline, beside.pen.style.size) if beside else (first, _USUAL_SIZE)
    right = min([box.right, *(glyph.left - size / 4 for glyph in level if glyph.left > box.left + size)])
    if any(box.left + size < glyph.right and glyph.left < box.left + size for glyph in level):
        baseline, right = baseline + 0.6 * size, box.right  # It is written across other words, and follows their line.
    for number, line in enumerate(filter(str.strip, addition.text.splitlines())):
        yield from _line(line, box.left, right, baseline + 1.2 * size * number, size)


def _line(
    text: str, left: float, right: float, baseline: float, size: float, *, fills: bool = False
) -> Iterator[Glyph]:
    text, pen = " ".join(text.split()), Pen(Style(size), is_added=True)
    pitch = (right - left) / len(text)
    pitch = pitch if fills or len(text) == 1 else min(pitch, size / 2)
    for index, character in enumerate(text):
        if character != " ":
            start = left + index * pitch
            yield Glyph(character, start, start + pitch, baseline, pen, index == 0 or text[index - 1] == " ")


def _is_on(glyph: Glyph, box: Box) -> bool:
    return box._replace(left=box.left - 20, right=box.right + 20, bottom=box.bottom + 4).holds(
        glyph.left, glyph.baseline
    )


def _replaced(glyphs: list[Glyph], addition: TypedText) -> list[int]:
    """The indexes of the struck or covered words that lie nearest to a short addition, if any are near."""
    box, nearest = addition.box, []
    runs = groupby(enumerate(glyphs), lambda pair: pair[1].dropped and pair[1].baseline)
    for baseline, group in runs if addition.may_replace and len(addition.text) <= _LONGEST_REPLACEMENT else ():
        if baseline:
            indexes, run = zip(*group, strict=True)
            size = run[0].pen.style.size
            down = max(box.top - (baseline - size / 3), baseline - size / 3 - box.bottom, 0) / size
            across = max(box.left - run[-1].right, run[0].left - box.right, 0) / size
            if down < _REACH[0] and across < _REACH[1]:
                nearest.append((4 * down + across, list(indexes)))
    return min(nearest)[1] if nearest else []
