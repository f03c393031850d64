"""Converts .rtf and .doc to .docx, so that the files of all word processors are read by the same rules.

pandoc would drop the page headers, list labels, symbols and equations of RTF, so those are rewritten as text first.
"""

import re

from lxml import etree

from deskmate.documents.readers.odt import MARGINS, UNREAD
from deskmate.plugin import DeskmateError, readable_equations, run_libreoffice, run_pandoc, symbol_signs
from deskmate.text.maths import BRACED

_CHARACTER = r"\\u(-?\d+) ?(?:\\'\w\w|\?)?|\\'(\w\w)|\\[a-z]+-?\d* ?|([^\s\\{}])"
_OMML = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def as_docx(suffix: str, data: bytes) -> bytes:
    if data.lstrip().startswith(rb"{\rtf"):  # Some programs name such a file .doc.
        return run_pandoc(_prepared(data.decode("latin-1")).encode("latin-1"), "rtf", "docx").stdout
    if not data.startswith((b"\xd0\xcf\x11\xe0", b"PK")):
        raise DeskmateError(f"it is damaged or not a {suffix} file; save it again as .docx")
    return data if data.startswith(b"PK") else run_libreoffice(data, ".doc", ".docx")


def _prepared(text: str) -> str:
    def sign(font: str, characters: str) -> str:
        return _escaped(characters.translate(symbol_signs(font)))

    def signs(run: re.Match[str]) -> str:
        if not symbol_signs(font := fonts.get(run[1], "")):
            return run[0]
        return re.sub(_CHARACTER, lambda one: sign(font, _character(one)) if _character(one) else one[0], run[0])

    table = "".join(re.findall(rf"(?=\{{\\fonttbl)({BRACED})", text)[:1])
    fonts = dict(re.findall(r"\\f(\d+)(?:\\\w+ ?|\{\\\*[^{}]*\})*\s*([^\\{};]+)", table))
    head, _, text = text.rstrip("\0\r\n\t ").removesuffix("}").rpartition(table or "{\\rtf")
    text = re.sub(rf"(?=\{{(?:\\\*)?\\(?:list(?:override)?table|pn\b)){BRACED}|\\ls\d+", "", text)
    text = re.sub(r"\\(?:listtext|pntext)\b|\\\*(?=\\footnote)", "", text)  # Each item's label is then plain text.
    text = re.sub(r"\\f(\d+)\b(?:(?!\\(?:f\d|plain|par\b))[^{}])*", signs, text)
    text = re.sub(
        r'\{\\field[^"]{0,200}?SYMBOL (\d+) \\\\f "([^"]+)"', lambda m: sign(m[2], chr(int(m[1]))) + m[0], text
    )
    text = re.sub(rf"(?=\{{\\nonshppict\b){BRACED}", "", text)  # It is a second copy of a picture.
    # pandoc drops a picture in Windows' own formats, which is often an old equation.
    objects = re.compile(rf"(?=\{{\\(?:mmath|object|pict(?:{BRACED}|[^{{}}])*?\\(?:wmetafile\d|emfblip))\b){BRACED}")
    equations = iter(readable_equations([_as_omml(group) for group in objects.findall(text)]))
    text = objects.sub(lambda _: _escaped(next(equations) or UNREAD), text)
    margins = dict.fromkeys(re.findall(rf"(?=\{{\\(?:header|footer)r?\b)({BRACED})", text))
    text += rf"\par\pard\plain{{\b {MARGINS}\par}}" * bool(margins)
    return head + (table or "{\\rtf") + text + r"\par".join(re.sub(r"^\{\\\w+", "{", one) for one in margins) + "}"


def _character(found: re.Match[str]) -> str:
    """The character that a match of _CHARACTER stands for. It is empty for a command."""
    if found[2]:
        return bytes.fromhex(found[2]).decode("latin-1")
    return chr(int(found[1]) % 2**16) if found[1] else found[3] or ""


def _escaped(text: str) -> str:
    return "{\\uc0" + "".join(rf"\u{ord(character)} " for character in text) + "}"


def _as_omml(group: str) -> etree._Element:
    r"""RTF has Word's notation for equations in groups: {\mnum …} is <m:num>. Any other object comes out empty."""
    open_elements = [root := etree.Element(f"{_OMML}oMath", nsmap={"m": _OMML[1:-1]})]
    if not group.startswith(r"{\mmath") or re.search(r"\\(?:v|strike|deleted)\b", group):
        return root
    group = re.sub(rf"(?=\{{(?:\\\*)?\\m(?:mathPict|ctrlPr|oMathParaPr)\b){BRACED}", "", group)
    for opening, name, text in re.findall(r"(\{)(?:(?:\\\*)?\\m([a-zA-Z]+))?((?:\\.|[^{}\\])*)|\}", group):
        if not opening:
            open_elements.pop()
            continue
        is_wrapper = name in ("", "math", "oMath", "oMathPara")
        open_elements.append(
            element := open_elements[-1] if is_wrapper else etree.SubElement(open_elements[-1], _OMML + name)
        )
        written = "".join(
            map(_character, re.finditer(_CHARACTER, re.sub(r"\\([{}])", lambda m: rf"\u{ord(m[1])}?", text)))
        )
        written = written.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if element.tag == f"{_OMML}r":
            etree.SubElement(element, f"{_OMML}t").text = written
        else:
            element.set(f"{_OMML}val", written)
    return root
