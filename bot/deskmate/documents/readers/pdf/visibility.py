"""Finds the text that a reader of the page would not see, or would see crossed out."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise
from operator import attrgetter

import pypdfium2

from deskmate.documents.readers.pdf.annotations import Annotations, TypedText
from deskmate.documents.readers.pdf.drawing import Drawing
from deskmate.documents.readers.pdf.glyphs import Glyph
from deskmate.documents.readers.pdf.page import Box

_RENDERED_PIXELS = 1_500_000
_CONTRAST = 14  # Of 255.
_DARK = 70
_MAX_SQUARES = 300
_SMALLEST_TYPE = 1.5
_MIDDLE = attrgetter("middle")


def mark_glyphs(
    page: pypdfium2.PdfPage, glyphs: list[Glyph], drawing: Drawing, marks: Annotations, *, is_scan: bool
) -> list[TypedText]:
    """Sets `dropped`, `underlined` and `link`. Returns the drawn check boxes, and any text that is typed over other."""
    width, height = page.get_size()
    for glyph in glyphs:
        pen = glyph.pen
        glyph.dropped = (
            not (glyph.right >= 0 and glyph.left <= width and 0 <= glyph.baseline <= height + pen.style.size / 2)
            or (pen.is_invisible and not drawing.pictures)
            or (pen.style.size < _SMALLEST_TYPE and not is_scan)
            or (not drawing.has_paint and min(pen.colour) > 255 - _CONTRAST)
        )
    if not glyphs:
        return []
    rendering = _Rendering(page)
    additions = list(_typed_over(GlyphIndex(glyphs), drawing))
    _drop_unseen(rendering, glyphs, drawing, is_scan=is_scan)
    index = GlyphIndex(glyphs)
    additions += _check_boxes(rendering, index, drawing.squares, [typed.box for typed in marks.typed])
    for box in marks.removed:
        for glyph in index.inside(box):
            glyph.dropped = True
    for box, address in marks.links:
        for glyph in index.inside(box):
            glyph.link = address
    for rule in drawing.horizontals + marks.strokes:
        near = list(index.between(Box(rule.start, rule.at - 8, rule.end, rule.at + 24)))
        through = [glyph for glyph in near if 0.14 < (glyph.baseline - rule.at) / glyph.pen.style.size < 0.52]
        above = [glyph for glyph in near if -0.3 < (glyph.baseline - rule.at) / glyph.pen.style.size < 0.05]
        # A table's rule or a diagram's line runs on past any text that it touches.
        if _extent(through) > 0.6 * (rule.end - rule.start):
            for glyph in through:
                glyph.dropped = True
        if above and _extent(above) > rule.end - rule.start - 0.8 * above[0].pen.style.size:
            for glyph in above:
                glyph.underlined = True
    return additions


def _typed_over(index: "GlyphIndex", drawing: Drawing) -> Iterator[TypedText]:
    """Drops text that was painted out and typed over. A rendering shows ink there, and cannot tell whose it is."""
    for number, cover in enumerate(drawing.covers):
        old: list[Glyph] = []
        new: list[Glyph] = []
        for glyph in index.inside(cover):
            if not glyph.dropped:
                (new if drawing.covers_before.get(glyph.pen.address, 0) > number else old).append(glyph)
        if any(abs(a.left - b.left) + abs(a.baseline - b.baseline) < a.pen.style.size for a in old for b in new[:80]):
            is_one_line = len({glyph.baseline for glyph in new}) == 1
            for glyph in old + new * is_one_line:
                glyph.dropped = True
            if is_one_line:
                text = "".join(" " * (b.left - a.right > 0.14 * b.pen.style.size) + b.text for a, b in pairwise(new))
                yield TypedText(new[0].text + text, cover)


def _check_boxes(
    rendering: "_Rendering", index: "GlyphIndex", squares: list[Box], fields: list[Box]
) -> Iterator[TypedText]:
    """The small squares that stand beside words. One is ticked if anything shows inside it."""
    for box in squares[:_MAX_SQUARES]:
        x, y, side = (box.left + box.right) / 2, (box.top + box.bottom) / 2, box.right - box.left
        inside = list(index.inside(box))
        is_labelled = len(list(index.inside(box._replace(left=x - 4 * side, right=x + 4 * side)))) > len(inside) + 1
        is_tick = all(glyph.text in "xX×✓✔✗✘•" for glyph in inside)
        if is_labelled and is_tick and not any(other.holds(x, y) for other in fields):
            fields.append(box)  # A box may be drawn twice, for its fill and for its border.
            darkest, lightest = rendering.shades(Box(x - side / 4, y - side / 4, x + side / 4, y + side / 4))
            # A square of one dark colour is a bullet, or the key of a chart.
            if (is_ticked := lightest - darkest > 4 * _CONTRAST) or darkest > 225:
                for glyph in inside:
                    glyph.dropped = True
                yield TypedText("☒" if is_ticked else "☐", box, may_replace=False)


def _extent(glyphs: list[Glyph]) -> float:
    return max(glyph.right for glyph in glyphs) - min(glyph.left for glyph in glyphs) if glyphs else 0


class GlyphIndex:
    """Finds glyphs by their place. Most pages are asked about few lines or none, so it sorts only when it is asked."""

    def __init__(self, glyphs: list[Glyph]) -> None:
        self._glyphs = glyphs
        self._sorted: dict[int, list[Glyph]] = {}

    @cached_property
    def _by_baseline(self) -> dict[int, list[Glyph]]:
        levels: defaultdict[int, list[Glyph]] = defaultdict(list)
        for baseline, run in groupby(self._glyphs, attrgetter("baseline")):
            levels[round(baseline)] += run
        return levels

    @cached_property
    def _baselines(self) -> list[int]:
        return sorted(self._by_baseline)

    def between(self, box: Box) -> Iterator[Glyph]:
        """Those whose baseline is in the box."""
        for baseline in self._baselines[
            bisect_left(self._baselines, box.top) : bisect_right(self._baselines, box.bottom)
        ]:
            if (level := self._sorted.get(baseline)) is None:
                seen = (glyph for glyph in self._by_baseline[baseline] if not glyph.dropped and not glyph.pen.angle)
                level = self._sorted[baseline] = sorted(seen, key=_MIDDLE)
            yield from level[bisect_left(level, box.left, key=_MIDDLE) : bisect_right(level, box.right, key=_MIDDLE)]

    def inside(self, box: Box) -> Iterator[Glyph]:
        for glyph in self.between(box._replace(bottom=box.bottom + 24)):
            if box.top <= glyph.baseline - 0.3 * glyph.pen.style.size <= box.bottom:
                yield glyph


class _Rendering:
    """The page as it is shown: only this settles what boxes, pictures, clipping and transparency leave visible."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.scale = math.sqrt(_RENDERED_PIXELS / (page.get_width() * page.get_height()))
        self._bitmap = page.render(self.scale, rev_byteorder=True, may_draw_forms=False)
        self._pixels = self._bitmap.to_numpy()[:, :, :3]
        self._bands: dict[tuple[int, int], list[tuple[bytes, bytes]]] = {}

    def shades(self, box: Box) -> tuple[int, int]:
        """The darkest and the lightest shade in the box."""
        left, top, right, bottom = (max(round(edge * self.scale), 0) for edge in box)
        patch = self._pixels[top:bottom, left:right].min(2)
        return (int(patch.min()), int(patch.max())) if patch.size else (0, 0)

    def even_colour(self, glyph: Glyph, left: float, right: float) -> list[int] | None:
        """The colour of this stretch of the glyph's line, if nothing shows there."""
        top = max(int((glyph.baseline - 0.5 * glyph.pen.style.size) * self.scale), 0)
        bottom = int((glyph.baseline - 0.05 * glyph.pen.style.size) * self.scale) + 1
        if (channels := self._bands.get((top, bottom))) is None:
            band = self._pixels[top:bottom]
            extremes = zip(band.min(0).T, band.max(0).T, strict=True) if len(band) else ()
            channels = self._bands[top, bottom] = [(low.tobytes(), high.tobytes()) for low, high in extremes]
        stretch = slice(max(round(left * self.scale), 0), max(round(right * self.scale), 0))
        colour = []
        for lows, highs in channels:
            if not lows[stretch] or max(highs[stretch]) - (low := min(lows[stretch])) > _CONTRAST:
                return None
            colour.append(low)
        return colour or None


def _drop_unseen(rendering: _Rendering, glyphs: list[Glyph], drawing: Drawing, *, is_scan: bool) -> None:
    for word in _words(glyphs):
        first = word[0]
        if first.pen.is_invisible and not is_scan and not _is_on_picture(first, drawing):
            hidden = word
        elif is_scan or first.pen.is_invisible:
            # A scan's text layer is not placed exactly enough to judge single letters.
            hidden = word if _is_hidden(rendering, first, word[-1].right) and _has_letters(word) else []
        else:
            hidden = _hidden_part(rendering, word)
        for glyph in hidden:
            glyph.dropped = True


def _hidden_part(rendering: _Rendering, word: list[Glyph]) -> list[Glyph]:
    # A narrow letter can be all ink and a comma lies below the band, so these follow their neighbours.
    judged = [
        place
        for place, glyph in enumerate(word)
        if glyph.text.isalnum() and glyph.right - glyph.left > 0.4 * glyph.pen.style.size
    ]
    if not judged:
        colour = rendering.even_colour(word[0], word[0].left - 1, word[-1].right + 1)
        is_latin = any(glyph.text.isascii() and glyph.text.isalnum() for glyph in word)
        return word if colour and (is_latin or _is_same(colour, word[0].pen.colour)) else []
    hidden = [place for place in judged if _is_hidden(rendering, word[place], word[place].right)]
    if not hidden or len(hidden) > 0.6 * len(judged):
        return word if hidden else []
    return word[0 if hidden[0] == judged[0] else hidden[0] : len(word) if hidden[-1] == judged[-1] else hidden[-1] + 1]


def _is_hidden(rendering: _Rendering, glyph: Glyph, right: float) -> bool:
    pen = glyph.pen
    if pen.style.size * rendering.scale < 6:
        return False  # Too small to leave a sure mark.
    margin = 0.08 * pen.style.size
    if not (colour := rendering.even_colour(glyph, glyph.left + margin, right - margin)):
        return False
    if pen.is_invisible:
        return max(colour) < _DARK
    # A font that the file does not bring may be missing here, though not on a student's screen.
    return pen.is_embedded or glyph.text < "\u0100" or max(colour) < _DARK or _is_same(colour, pen.colour)


def _is_same(colour: list[int], other: tuple[int, int, int]) -> bool:
    return all(abs(one - two) <= _CONTRAST for one, two in zip(colour, other, strict=True))


def _has_letters(word: list[Glyph]) -> bool:
    return any(glyph.text.isalnum() for glyph in word)


def _is_on_picture(glyph: Glyph, drawing: Drawing) -> bool:
    return any(picture.holds(glyph.middle, glyph.baseline) for picture in drawing.pictures[:100])


def _words(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    word: list[Glyph] = []
    for glyph in (glyph for glyph in glyphs if not glyph.dropped and not glyph.pen.angle):
        if word and (glyph.after_space or glyph.baseline != word[-1].baseline or glyph.left > word[-1].right + 2):
            yield word
            word = []
        word.append(glyph)
    if word:
        yield word
