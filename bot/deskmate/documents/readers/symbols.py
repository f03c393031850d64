"""Gives the characters of symbol fonts their meaning. Such a font stores µ as "m" and a ticked box as "þ"."""

import re


def _run(first: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first))


_SYMBOL = (
    _run(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
    | _run(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑")
    | _run(0xF1, "⟩∫")
)
# The other characters of these two fonts are ornaments, which serve as bullets.
_WINGDINGS = dict(zip(b"opqr\xa8x\xfd\xfe\xfb\xfc\xdf\xe0\xe7\xe8\xf0", "☐☐❑❒☐☒☒☑✗✓←→←→⇨", strict=True))
_WINGDINGS_2 = dict(zip(b"*\xa3OPQRST", "☐☐✗✓☒☑☒☒", strict=True))
_PRIVATE_USE = range(0xF020, 0xF100)
ORNAMENT_FONT = re.compile(r"(?i)wingdings|dingbats|webdings")


def in_unicode(text: str, font: str) -> str:
    """The text as the font shows it. Office stores a symbol either as its byte or as that byte plus 0xF000."""
    if is_ornament := ORNAMENT_FONT.search(font):
        table = {"": _WINGDINGS, "2": _WINGDINGS_2}.get(re.sub(r"(?i)wingdings|regular|[\W_]", "", font), {})
    elif re.match(r"(?i)symbol", font):
        table = _SYMBOL
    else:
        return text
    codes = (ord(character) & 0xFF if ord(character) in _PRIVATE_USE else ord(character) for character in text)
    return "".join(table.get(code, "•" if is_ornament and 0x20 < code < 0x100 else chr(code)) for code in codes)
