"""Converts .odt, .rtf and .doc to .docx, so that the files of all word processors are read by the same rules.

pandoc would drop their page headers, labels and symbols and show their hidden text, so those are rewritten first.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from deskmate.plugin import DeskmateError, office_file, readable_equations, run_libreoffice, run_pandoc, symbol_signs
from deskmate.text.maths import BRACED

_MARGINS = "Page header and footer"
_UNREAD = "\ufffc"  # Unicode's stand-in for an object, which the Word reader reports as left out.
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_RTF_CHARACTER = r"\\u(-?\d+) ?(?:\\'\w\w|\?)?|\\'(\w\w)|\\[a-z]+-?\d* ?|([^\s\\{}])"


def as_word(suffix: str, data: bytes) -> bytes:
    if data.lstrip().startswith(rb"{\rtf"):  # Some programs name such a file .doc.
        return run_pandoc(_prepared_rtf(data.decode("latin-1")).encode("latin-1"), "rtf", "docx").stdout
    if suffix == ".odt":
        return run_pandoc(_prepared_odt(data), "odt", "docx").stdout
    if not data.startswith((b"\xd0\xcf\x11\xe0", b"PK")):
        raise DeskmateError(f"it is damaged or not a {suffix} file; save it again as .docx")
    return data if data.startswith(b"PK") else run_libreoffice(data, ".doc", ".docx")


def _prepared_rtf(text: str) -> str:
    def sign(font: str, character: str) -> str:
        return "{\\uc0" + "".join(rf"\u{ord(c)} " for c in character.translate(symbol_signs(font))) + "}"

    def signs(run: re.Match[str]) -> str:
        def one(found: re.Match[str]) -> str:
            code = int(found[1]) % 2**16 if found[1] else int(found[2], 16) if found[2] else ord(found[3] or "\0")
            return sign(fonts[run[1]], chr(code)) if code else found[0]

        return re.sub(_RTF_CHARACTER, one, run[0]) if symbol_signs(fonts.get(run[1], "")) else run[0]

    table = "".join(re.findall(rf"(?=\{{\\fonttbl)({BRACED})", text)[:1])
    fonts = dict(re.findall(r"\\f(\d+)(?:\\\w+ ?|\{\\\*[^{}]*\})*\s*([^\\{};]+)", table))
    head, _, text = text.rstrip("\0\r\n\t ").removesuffix("}").rpartition(table or "{\\rtf")
    text = re.sub(rf"(?=\{{(?:\\\*)?\\(?:list(?:override)?table|pn\b)){BRACED}|\\ls\d+", "", text)
    text = re.sub(r"\\(?:listtext|pntext)\b|\\\*(?=\\footnote)", "", text)  # Each item's label is then plain text.
    text = re.sub(r"\\f(\d+)\b(?:(?!\\(?:f\d|plain|par\b))[^{}])*", signs, text)
    text = re.sub(
        r'\{\\field[^"]{0,200}?SYMBOL (\d+) \\\\f "([^"]+)"', lambda m: sign(m[2], chr(int(m[1]))) + m[0], text
    )
    text = re.sub(rf"(?=\{{\\(?:mmath|object)\b){BRACED}", lambda _: sign("", _UNREAD), text)
    margins = dict.fromkeys(re.findall(rf"(?=\{{\\(?:header|footer)r?\b)({BRACED})", text))
    text += rf"\par\pard\plain{{\b {_MARGINS}\par}}" * bool(margins)
    return head + (table or "{\\rtf") + text + r"\par".join(re.sub(r"^\{\\\w+", "{", one) for one in margins) + "}"


def odt_parts(data: bytes) -> tuple[dict[str, bytes], Any, Any]:
    """All parts of the file, and the XML of its content and styles."""
    from lxml import etree

    with office_file(data, ".odt") as file, zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
        parser = etree.XMLParser(resolve_entities=False)
        return parts, etree.fromstring(parts["content.xml"], parser), etree.fromstring(parts["styles.xml"], parser)


def odt_texts(content: Any, styles: Any) -> Iterator[tuple[Any, dict[str, str]]]:
    """Each piece of text, as lxml gives it, with the settings that it gets from its own styles and those around it."""
    named = {_settings(style).get("name"): style for root in (styles, content) for style in root.iter("{*}style")}
    for text in content.xpath("//text()"):
        holder, settings = text.getparent() if text.is_text else text.getparent().getparent(), dict[str, str]()
        for element in (holder, *holder.iterancestors()):
            name = element.get(f"{_TEXT}style-name")
            for _ in range(10):  # Styles inherit from each other.
                if name and (style := named.get(name)) is not None:
                    settings = _settings(style.find("{*}text-properties")) | settings
                    name = _settings(style).get("parent-style-name")
            if element.tag == f"{_TEXT}section" and element.get(f"{_TEXT}display", "true") != "true":
                settings["display"] = "none"
        yield text, settings


def _settings(element: Any) -> dict[str, str]:
    return {} if element is None else {name.rpartition("}")[2]: value for name, value in element.items()}


def _prepared_odt(data: bytes) -> bytes:
    from lxml import etree

    parts, content, styles = odt_parts(data)
    etree.strip_elements(styles, "{*}page-number", "{*}page-count", with_tail=False)
    margins = [one for one in styles.iter("{*}header", "{*}footer") if _settings(one).get("display") != "false"]
    if lines := [deepcopy(line) for margin in margins for line in margin if "".join(line.itertext()).strip()]:
        body = content.find("{*}body/{*}text")
        etree.SubElement(body, f"{_TEXT}h", {f"{_TEXT}outline-level": "1"}).text = _MARGINS
        body.extend(lines)
    etree.strip_elements(content, "{*}annotation", "{*}tracked-changes", "{*}hidden-text", with_tail=False)
    for text, settings in list(odt_texts(content, styles)):
        is_hidden = settings.get("display") == "none" or settings.get("text-line-through-style", "none") != "none"
        signs = symbol_signs(re.sub(r"'|(?<=\S)\d$", "", settings.get("font-family") or settings.get("font-name", "")))
        setattr(text.getparent(), "text" if text.is_text else "tail", "" if is_hidden else text.translate(signs))
    objects = {
        one.getparent(): etree.fromstring(
            parts.get(f"{_settings(one).get('href', '').strip('./')}/content.xml", b"<a/>")
        )
        for one in content.iter("{*}object", "{*}object-ole")
    }
    formulas = [root for root in objects.values() if root.tag.endswith("}math")]
    texts = dict(zip(formulas, readable_equations(formulas), strict=True))
    for frame, root in objects.items():
        frame.clear(keep_tail=True)
        frame.tag, frame.text = f"{_TEXT}span", texts.get(root) or _UNREAD
    _write_labels(content, styles)
    with zipfile.ZipFile(prepared := io.BytesIO(), "w") as archive:
        for name, part in (parts | {"content.xml": etree.tostring(content)}).items():
            archive.writestr(name, part)
    return prepared.getvalue()


def _write_labels(content: Any, styles: Any) -> None:
    """Turns a list that pandoc would number wrongly, such as "Week 4", into paragraphs that start with the labels."""
    for style in (*styles.iter("{*}list-style"), *content.iter("{*}list-style")):
        rule = _settings(style.find("*"))
        lists = content.xpath("//*[local-name()='list'][@*=$name]", name=_settings(style)["name"])
        is_restarted = any("start-value" in _settings(item) for one in lists for item in (one, *one))
        number = first = int(rule.get("start-value", 1))
        for one in lists if rule.get("num-format") == "1" and (is_restarted or rule.get("num-prefix")) else []:
            number = (
                number
                if {"continue-numbering", "continue-list"} & set(_settings(one))
                else int(_settings(one).get("start-value", first))
            )
            one.tag = f"{_TEXT}section"
            for item in one.findall("{*}list-item[{*}p]"):
                number, line = int(_settings(item).get("start-value", number)), item.find("{*}p")
                line.text = f"{rule.get('num-prefix', '')}{number}{rule.get('num-suffix', '')} {line.text or ''}"
                item.tag, number = one.tag, number + 1
