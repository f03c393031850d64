"""Reads the visible words of a PDF page's text layer."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise

import pypdfium2

from deskmate.documents.readers.pdf.additions import with_additions
from deskmate.documents.readers.pdf.annotations import read_annotations
from deskmate.documents.readers.pdf.drawing import Drawing, read_drawing
from deskmate.documents.readers.pdf.formulas import with_accents, with_fractions
from deskmate.documents.readers.pdf.glyphs import Glyph, read_glyphs, turn_upright
from deskmate.documents.readers.pdf.page import Page, Word
from deskmate.documents.readers.pdf.tex_fonts import decode_tex_fonts
from deskmate.documents.readers.pdf.visibility import mark_glyphs

_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_MATHS_LETTERS = re.compile("[ℎ\U0001d400-\U0001d7ff]")


def read_text_layer(page: pypdfium2.PdfPage) -> tuple[Page, Drawing]:
    text = page.get_textpage()
    if turn_upright(page, text):
        text = page.get_textpage()
    unread = decode_tex_fonts(glyphs := list(read_glyphs(page, text)))
    glyphs, drawing, marks = with_accents(glyphs), read_drawing(page), read_annotations(page)
    width, height = page.get_size()
    additions = mark_glyphs(page, glyphs, drawing, marks, is_scan=pictured_share(drawing, width, height) > 0.5)
    glyphs = with_additions(with_fractions(glyphs, drawing.bars, _spell), additions + marks.typed)
    words = [_word(letters, order) for order, letters in enumerate(_unspaced(_spellings(glyphs)))]
    _keep_useful_links(words)
    rules = drawing.horizontals, drawing.verticals
    return Page(width, height, words, *rules, comments=marks.comments, left_out=marks.left_out + unread), drawing


def pictured_share(drawing: Drawing, width: float, height: float) -> float:
    return sum(
        max(min(box.right, width) - max(box.left, 0), 0) * max(min(box.bottom, height) - max(box.top, 0), 0)
        for box in drawing.pictures
    ) / (width * height)


def _spell(glyphs: list[Glyph]) -> str:
    return " ".join(_word(letters, 0).text for letters in _spellings(glyphs))


def _spellings(glyphs: list[Glyph]) -> Iterator[list[Glyph]]:
    word: list[Glyph] = []
    for glyph in glyphs:
        if word and (glyph.dropped or not _adjoins(word[-1], glyph)):
            yield word
            word = []
        if not glyph.dropped:
            word.append(glyph)
    if word:
        yield word


def _unspaced(spellings: Iterator[list[Glyph]]) -> Iterator[list[Glyph]]:
    """Makes words again of a heading that is  s p a c e d  o u t."""
    for (is_letter, _), group in groupby(spellings, key=lambda word: (len(word) <= 2, word[0].baseline)):
        run = list(group)
        gaps = [after[0].left - before[-1].right for before, after in pairwise(run)]
        is_spelt = is_letter and sum(len(word) == 1 and word[0].text.isalpha() for word in run) > max(6, 0.8 * len(run))
        if is_spelt and not run[0][0].pen.style.italic and 0 < min(gaps) < 0.45 * run[0][0].pen.style.size:
            limit, letters, run = 1.5 * min(gaps), run[1:], run[:1]
            for letter, gap in zip(letters, gaps, strict=True):
                if gap > limit:
                    run.append([])
                run[-1] += letter
        yield from run


def _adjoins(before: Glyph, glyph: Glyph) -> bool:
    size = max(before.pen.style.size, glyph.pen.style.size)
    if before.pen.angle or glyph.pen.angle:
        # A turned line is kept whole, as one word.
        distance = abs(complex(glyph.left - before.left, glyph.baseline - before.baseline))
        return before.pen.angle == glyph.pen.angle and distance < 2 * size
    return (
        not glyph.after_space
        and abs(glyph.baseline - before.baseline) < 0.6 * size
        and before.left - 0.5 * size < glyph.left < before.right + (0.4 if glyph.pen is before.pen else 0.14) * size
    )


def _word(glyphs: list[Glyph], order: int) -> Word:
    main = next((glyph for glyph in glyphs if glyph.text.isalnum()), glyphs[0])
    style, is_turned = main.pen.style, bool(main.pen.angle)
    letters = [glyph.text for glyph in glyphs]
    for place, glyph in enumerate(glyphs[1:], 1):
        if is_turned:
            letters[place] = " " * glyph.after_space + glyph.text
        elif glyph.baseline < main.baseline - 0.2 * style.size and glyph.pen.style.size < style.size:
            # Otherwise a footnote's mark would turn May 3 into May 31.
            letters[place] = glyph.text.translate(_RAISED)
    if not (text := "".join(letters)).isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = _MATHS_LETTERS.sub(lambda letter: unicodedata.normalize("NFKC", letter[0]), text)
    if is_turned:
        middle = glyphs[len(glyphs) // 2]
        return Word(text, middle.left, middle.right, middle.baseline, style, order, turned=True)
    if main.underlined:
        style = style._replace(underlined=True)
    right = max(glyph.right for glyph in glyphs)
    return Word(text, glyphs[0].left, right, main.baseline, style, order, main.link, is_added=main.pen.is_added)


def _keep_useful_links(words: list[Word]) -> None:
    """Leaves the address on a link's last word, unless the words already spell an address."""
    for address, group in groupby(words, key=lambda word: word.link):
        if address:
            linked = list(group)
            shown = "".join(word.text for word in linked).lower()
            host = address.split("/")[2].removeprefix("www.").lower()
            for word in linked:
                # A link's colour and underline do not make it a heading.
                word.link, word.style = "", word.style._replace(underlined=False, coloured=False)
            if host not in shown and "://" not in shown and "www." not in shown:
                linked[-1].link = address
