"""Joins what TeX and equation editors print in pieces: letters with their accents, fractions and roots."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from deskmate.documents.readers.pdf.glyphs import Glyph
from deskmate.documents.readers.pdf.page import Box, Rule
from deskmate.documents.readers.pdf.visibility import GlyphIndex

_ACCENTS = dict(
    zip(
        "´`ˆ^˜~¨ˇ˘˙˚˝¯ˉ¸˛",
        "\u0301\u0300\u0302\u0302\u0303\u0303\u0308\u030c\u0306\u0307\u030a\u030b\u0304\u0304\u0327\u0328",
        strict=True,
    )
)
_LONGEST_BAR = 300
_REACH = 22


def with_accents(glyphs: list[Glyph]) -> list[Glyph]:
    """Puts each accent on the letter that it is printed over or under, wherever the file stores the two."""
    signs = {text for text in {glyph.text for glyph in glyphs} if text in _ACCENTS or unicodedata.combining(text[0])}
    if not signs:
        return glyphs
    index, joined = GlyphIndex(glyphs), set()
    for accent in [glyph for glyph in glyphs if glyph.text in signs]:
        size, middle = accent.pen.style.size, accent.middle
        near = index.between(
            Box(middle - size, accent.baseline - 0.3 * size, middle + size, accent.baseline + size / 2)
        )
        under = [g for g in near if g.left < middle < g.right and g.text.isalpha() and g.text not in _ACCENTS]
        if under and accent.right > accent.left:
            base = under[0].text.translate(str.maketrans("ıȷ", "ij"))
            under[0].text = unicodedata.normalize("NFC", base + _ACCENTS.get(accent.text, accent.text))
            joined.add(id(accent))
    kept: list[Glyph] = []
    since_accent = 3
    for glyph in glyphs:
        since_accent = 0 if id(glyph) in joined else since_accent + 1
        if since_accent and kept and since_accent <= 2:  # PDFium takes the steps to and from an accent for spaces.
            glyph.after_space = abs(glyph.left - kept[-1].right) > 0.14 * glyph.pen.style.size
        kept += [glyph] * bool(since_accent)
    return kept


def with_fractions(glyphs: list[Glyph], bars: list[Rule], spell: Callable[[list[Glyph]], str]) -> list[Glyph]:
    """Makes one glyph of each stacked fraction and of each root. `spell` gives the text of a numerator, say."""
    index = GlyphIndex(glyphs)
    # An inner fraction has the shorter bar, and is joined first.
    for bar in sorted((bar for bar in bars if bar.end - bar.start < _LONGEST_BAR), key=lambda bar: bar.end - bar.start):
        near = list(index.between(Box(bar.start - _REACH, bar.at - 2 * _REACH, bar.end + _REACH, bar.at + 2 * _REACH)))
        upper, lower = _level(near, bar, -1), _level(near, bar, 1)
        if not lower:
            continue
        main = max(lower, key=lambda glyph: glyph.pen.style.size)
        beside = [glyph for glyph in near if not bar.start < glyph.middle < bar.end]
        signs = [
            g for g in beside if g.text == "√" and abs(g.right - bar.start) < 2 and -3 < g.baseline - bar.at < _REACH
        ]
        # The words on a fraction's own line stand a little lower than its bar. None do beside an underline.
        axis = [glyph for glyph in beside if 0.12 < (glyph.baseline - bar.at) / glyph.pen.style.size < 0.42]
        # Words that go on past the end of the bar are lines of prose, unless they are part of the next fraction.
        others = [other for other in bars if abs(other.at - bar.at) < 1]
        lines = {round(g.baseline, 1) for g in beside if not any(o.start < g.middle < o.end for o in others)}
        if signs:
            parts, text = [signs[0], *lower], f"√{_grouped(spell(lower))}"
        elif not upper or lines & {round(upper[0].baseline, 1), round(lower[0].baseline, 1)}:
            continue
        elif _is_stacked(upper, lower, bar) and (axis or _is_terse(upper + lower)):
            parts, text = upper + lower, f"{_grouped(spell(upper))}/{_grouped(spell(lower))}"
            alone = replace(main, baseline=bar.at + main.pen.style.size / 4)
            main = min(axis, key=lambda glyph: abs(glyph.left - bar.start), default=alone)
        else:
            continue
        joined = replace(main, text=text, left=min(bar.start, parts[0].left), right=bar.end, after_space=not signs)
        used = set(map(id, parts))
        place = next(place for place, glyph in enumerate(glyphs) if id(glyph) in used)
        rest = [glyph for glyph in glyphs[place:] if id(glyph) not in used]
        for glyph in rest[:1]:  # Without a space, a half of mv would read as 1/2mv.
            glyph.after_space = glyph.text not in ".,;:)]?"
        index = GlyphIndex(glyphs := [*glyphs[:place], joined, *rest])
    return glyphs


def _level(glyphs: list[Glyph], bar: Rule, side: int) -> list[Glyph]:
    """The line next to the bar on one side, with its powers and indices, from left to right."""
    found = [glyph for glyph in glyphs if bar.start < glyph.middle < bar.end and side * (glyph.baseline - bar.at) > 0]
    nearest = min((abs(glyph.baseline - bar.at) for glyph in found), default=0)
    level = [
        g for g in found if abs(g.baseline - bar.at) < min(nearest + 0.7 * g.pen.style.size, 1.6 * g.pen.style.size)
    ]
    return sorted(level, key=lambda glyph: glyph.left)


def _is_stacked(upper: list[Glyph], lower: list[Glyph], bar: Rule) -> bool:
    """Whether both parts are centred on the bar, the wider fills it, and it is too far down to be an underline."""
    first = upper[0]
    margins = [(part[0].left - bar.start, bar.end - part[-1].right) for part in (upper, lower)]
    is_centred = all(abs(left - right) < 0.3 * first.pen.style.size for left, right in margins)
    is_clear = bar.at - first.baseline > 0.17 * first.pen.style.size
    return is_centred and is_clear and -1 < min(margins)[0] < 0.3 * first.pen.style.size


def _is_terse(glyphs: list[Glyph]) -> bool:
    """A fraction with nothing beside it is short or in figures. Longer words over a rule are the heads of a table."""
    return len(glyphs) <= 4 or all(glyph.text.isdigit() for glyph in glyphs)


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"√?(?:[\d.,]+|[^\W\d]+)[⁰¹²³⁴⁵⁶⁷⁸⁹!]*", text) else f"({text})"
