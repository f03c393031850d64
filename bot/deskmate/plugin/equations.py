"""Writes Office's equations and symbol characters, and MathML, as plain text. pandoc knows all of their notation."""

import io
import json
import zipfile
from collections.abc import Sequence
from functools import cache
from typing import Any

from deskmate.plugin.programs import run_pandoc
from deskmate.text import printable
from deskmate.text.maths import readable_formula

_RELATIONSHIPS = """<Relationships><Relationship Id="a" Target="word/document.xml"
Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>"""
_SYMBOL_FONTS = ("Symbol", "Wingdings", "Wingdings 2", "Wingdings 3", "Webdings")
_BOXES = str.maketrans("◻□❑❒🞎🞏🗹🗷⌧", "☐☐☐☐☐☐☑☒☒")
_W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_DOCUMENT = f"""<w:document xmlns:w="{_W}"
xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"><w:body>{{}}</w:body></w:document>"""


def readable_equations(elements: Sequence[Any]) -> list[str]:
    """The text of each lxml element, or "" if it cannot be read. They are all `math`, or all `m:oMath` and `w:sym`."""
    from lxml import etree

    if not elements:
        return []
    written = [etree.tostring(element, with_tail=False).decode() for element in elements]
    # Each element follows a dot in a paragraph of its own, so that pandoc drops no paragraph as empty.
    if elements[0].tag.endswith("math"):
        result = run_pandoc("".join(f"<p>.{xml}</p>" for xml in written).encode(), "html", "json")
    else:
        runs = (
            f"<w:r>{xml}</w:r>" if e.tag.endswith("}sym") else xml for e, xml in zip(elements, written, strict=True)
        )
        body = "".join(f"<w:p><w:r><w:t>.</w:t></w:r>{run}</w:p>" for run in runs)
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            archive.writestr("_rels/.rels", _RELATIONSHIPS)
            archive.writestr("word/document.xml", _DOCUMENT.format(body))
        result = run_pandoc(file.getvalue(), "docx", "json")
    return ["".join(map(_text, paragraph["c"]))[1:] for paragraph in json.loads(result.stdout)["blocks"]]


@cache
def symbol_signs(font: str) -> dict[int, str]:
    """A table for `str.translate` of what a font such as Symbol shows. It is empty for an ordinary font."""
    from lxml import etree

    codes = range(0xF021, 0xF100) if font in _SYMBOL_FONTS else range(0)
    symbols = [etree.Element(f"{{{_W}}}sym", {f"{{{_W}}}font": font, f"{{{_W}}}char": f"{code:X}"}) for code in codes]
    signs = [printable(sign or "\ufffd").translate(_BOXES) for sign in readable_equations(symbols)]
    return {code - base: sign for code, sign in zip(codes, signs, strict=True) for base in (0, 0xF000)}


def _text(inline: dict[str, Any]) -> str:
    return readable_formula(inline["c"][1]) if inline["t"] == "Math" else inline["c"] if inline["t"] == "Str" else ""
