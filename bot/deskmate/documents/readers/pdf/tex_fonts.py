"""Decodes TeX's bitmap fonts. They have no name and no table of characters, so their codes must show which they are."""

import re
from collections import defaultdict

from deskmate.documents.readers.pdf.glyphs import Glyph

UNREAD_SYMBOLS = "some symbols"
_OT1 = dict(zip(map(chr, range(0x0B, 0x20)), "ﬀﬁﬂﬃﬄıȷ`´ˇ˘¯˚¸ßæœøÆŒØ", strict=True))
_OT1 |= dict(zip('\\"{|\x7f', "“”–—¨", strict=True))
_T1 = dict(zip("\x10\x11\x12\x13\x14\x15\x16\x19\x1b\x1c\x1d\x1e\x1f×÷ÿ", "“”„«»–—ıﬀﬁﬂﬃﬄŒœß", strict=True))
_T1 |= {chr(c): sign for c, sign in enumerate("ĂĄĆČĎĚĘĞĹĽŁŃŇŊŐŔŘŚŠŞŤŢŰŮŸŹŽŻĲİđ§ăąćčďěęğĺľłńňŋőŕřśšşťţűůÿźžżĳ¡¿£", 0x80)}
_TEXT_SYMBOLS = {sign: sign for sign in "£§©®°±µ·¼½¾"} | dict(zip("\x84\x88\x97¿Öö", "†•™€×÷", strict=True))
_MATHS_PUNCTUATION = dict(zip(":;=", ".,/", strict=True))


def decode_tex_fonts(glyphs: list[Glyph]) -> list[str]:
    """Gives the glyphs their characters. Returns what to report as left out, if any of them stay in doubt."""
    texts: dict[int, str] = defaultdict(str)
    for glyph in glyphs:
        texts[glyph.bitmap_font] += " " * glyph.after_space + glyph.text
    # In a formula, the point of 0.5 comes from another font than the digits, where it has the code of a colon.
    maths = {
        glyph.bitmap_font
        for before, glyph, after in zip(glyphs, glyphs[1:], glyphs[2:], strict=False)
        if glyph.text in _MATHS_PUNCTUATION
        and (before.text + after.text).isdigit()
        and before.bitmap_font == after.bitmap_font != glyph.bitmap_font
    }
    tables = {font: _MATHS_PUNCTUATION if font in maths else _table(text) for font, text in texts.items() if font}
    has_doubt = False
    for glyph in (glyph for glyph in glyphs if glyph.bitmap_font):
        table = tables[glyph.bitmap_font]
        has_doubt |= glyph.text not in table and not (glyph.text.isascii() and glyph.text.isalnum())
        glyph.text = table.get(glyph.text, glyph.text if glyph.text.isprintable() else "\ufffd")
    return [UNREAD_SYMBOLS] * has_doubt


def _table(text: str) -> dict[str, str]:
    """The characters that are certain for a font in which this text is set."""
    if not re.search("[A-Za-z\x1b-\x1f\xc0-\xff]{4}", text):
        return _TEXT_SYMBOLS
    plain = {sign: sign for sign in map(chr, (*range(0x21, 0x7F), *range(0xC0, 0x100)))}
    if re.search("[\x0b-\x0f][a-z]", text):  # Only the older encoding has its ligatures there.
        return plain | _OT1
    # Without braces in pairs, as code has them, these three may be the older encoding's dashes and quotation mark.
    return {code: sign for code, sign in (plain | _T1).items() if code not in "{|\\" or "}" in text}
