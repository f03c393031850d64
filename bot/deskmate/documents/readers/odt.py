"""Converts .odt to .docx, so that the files of all word processors are read by the same rules.

pandoc would drop its page headers, labels and symbols and show its hidden text, so those are rewritten first.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from lxml import etree

from deskmate.plugin import counter, office_file, readable_equations, run_pandoc, symbol_signs

MARGINS = "Page header and footer"
UNREAD = "\ufffc"  # Unicode's stand-in for an object, which the Word reader reports as left out.
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_NAMES = {"text": _TEXT[1:-1]}
_STYLE_NAME = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}name"
_BULLETS = "deskmate-bullets"
_LINK = "{http://www.w3.org/1999/xlink}href"
_UNREAD_PICTURE = "Pictures/unread.png"


def odt_parts(data: bytes) -> tuple[dict[str, bytes], Any, Any]:
    """All parts of the file, and the XML of its content and styles."""
    with office_file(data, ".odt") as file, zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
        parser = etree.XMLParser(resolve_entities=False)
        return parts, etree.fromstring(parts["content.xml"], parser), etree.fromstring(parts["styles.xml"], parser)


def odt_texts(content: Any, styles: Any) -> Iterator[tuple[Any, dict[str, str]]]:
    """Each piece of text, as lxml gives it, with the settings that it gets from its own styles and those around it."""
    named = _named(content, styles, "{*}style")
    for text in content.xpath("//text()"):
        holder, settings = text.getparent() if text.is_text else text.getparent().getparent(), dict[str, str]()
        for element in (holder, *holder.iterancestors()):
            name = element.get(f"{_TEXT}style-name")
            for _ in range(10):  # Styles inherit from each other.
                if name and (style := named.get(name)) is not None:
                    settings = attributes(style.find("{*}text-properties")) | settings
                    name = attributes(style).get("parent-style-name")
            if element.tag == f"{_TEXT}section" and element.get(f"{_TEXT}display", "true") != "true":
                settings["display"] = "none"
        yield text, settings


def _named(content: Any, styles: Any, tag: str) -> dict[str | None, Any]:
    return {style.get(_STYLE_NAME): style for root in (styles, content) for style in root.iter(tag)}


def attributes(element: Any) -> dict[str, str]:
    """An element's attributes by their names without a namespace."""
    return {} if element is None else {name.rpartition("}")[2]: value for name, value in element.items()}


def odt_as_docx(data: bytes) -> bytes:
    parts, content, styles = odt_parts(data)
    etree.strip_elements(styles, "{*}page-number", "{*}page-count", with_tail=False)
    margins = [one for one in styles.iter("{*}header", "{*}footer") if attributes(one).get("display") != "false"]
    if lines := [deepcopy(line) for margin in margins for line in margin if "".join(line.itertext()).strip()]:
        body = content.find("{*}body/{*}text")
        etree.SubElement(
            body, f"{_TEXT}h", {f"{_TEXT}outline-level": "1", f"{_TEXT}is-list-header": "true"}
        ).text = MARGINS
        body.extend(lines)
    etree.strip_elements(content, "{*}annotation", "{*}tracked-changes", "{*}hidden-text", with_tail=False)
    for text, settings in list(odt_texts(content, styles)):
        is_hidden = settings.get("display") == "none" or settings.get("text-line-through-style", "none") != "none"
        signs = symbol_signs(re.sub(r"'|(?<=\S)\d$", "", settings.get("font-family") or settings.get("font-name", "")))
        setattr(text.getparent(), "text" if text.is_text else "tail", "" if is_hidden else text.translate(signs))
    objects = {
        one.getparent(): etree.fromstring(
            parts.get(f"{attributes(one).get('href', '').strip('./')}/content.xml", b"<a/>")
        )
        for one in content.iter("{*}object", "{*}object-ole")
    }
    formulas = [root for root in objects.values() if root.tag.endswith("}math")]
    texts = dict(zip(formulas, readable_equations(formulas), strict=True))
    for frame, root in objects.items():
        frame.clear(keep_tail=True)
        frame.tag, frame.text = f"{_TEXT}span", texts.get(root) or UNREAD
    # A linked picture is never fetched. With an empty file in its place, the Word reader reports it as left out.
    for picture in (one for one in content.iter("{*}image") if one.get(_LINK) not in parts):
        picture.set(_LINK, _UNREAD_PICTURE)
        parts[_UNREAD_PICTURE] = b""
    _write_labels(content, styles)
    parts |= {"content.xml": etree.tostring(content), "styles.xml": etree.tostring(styles)}
    with zipfile.ZipFile(prepared := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return run_pandoc(prepared.getvalue(), "odt", "docx").stdout


def _write_labels(content: Any, styles: Any) -> None:
    """Writes out the labels of headings and list items, such as "2.1" and "Week 4". The file holds only rules."""
    named = _named(content, styles, "{*}style")
    schemes, outline = _named(content, styles, "{*}list-style"), styles.find(".//{*}outline-style")
    counts: dict[Any, dict[int, int]] = {}  # Each level's count, by a list's scheme and also by its id.
    for element in content.xpath(
        "//text:*[self::text:list or self::text:h][not(ancestor::text:list)]", namespaces=_NAMES
    ):
        own = attributes(element)
        if element.tag == f"{_TEXT}list":
            scheme = schemes.get(own.get("style-name"), outline)
            earlier = scheme if own.get("continue-numbering") == "true" else own.get("continue-list", "")
            counts[scheme] = counts[own.get("id")] = counts.get(earlier, {})
            _label_list(element, scheme, schemes, counts[scheme], 1)
        elif (
            own.get("is-list-header") != "true"
            and attributes(named.get(own.get("style-name"))).get("list-style-name") != ""
        ):
            start = own.get("start-value") if own.get("restart-numbering") == "true" else None
            _label(element, outline, counts.setdefault(outline, {}), int(own.get("outline-level", 1)), start)
    bullets = etree.SubElement(styles.find("{*}styles"), f"{_TEXT}list-style", {_STYLE_NAME: _BULLETS})
    etree.SubElement(bullets, f"{_TEXT}list-level-style-bullet", {f"{_TEXT}level": "1"})


def _label_list(items: Any, scheme: Any, schemes: Any, counts: dict[int, int], level: int) -> None:
    scheme, start = schemes.get(attributes(items).get("style-name"), scheme), attributes(items).get("start-value")
    items.set(f"{_TEXT}style-name", _BULLETS)  # Otherwise pandoc would number it a second time.
    for item in items:
        if item.tag == f"{_TEXT}list-item" and len(item) and item[0].tag != items.tag:
            _label(item[0], scheme, counts, level, attributes(item).get("start-value", start))
            start = None
        for inner in item.iterfind(f".//{_TEXT}list"):
            if inner.get(f"{_TEXT}style-name") != _BULLETS:
                _label_list(inner, scheme, schemes, counts, level + 1)
    if items.find(f".//{_TEXT}h") is not None:  # Within a list, a heading would be read as an item.
        for element in (items, *items):
            element.tag = f"{_TEXT}section"


def _label(line: Any, scheme: Any, counts: dict[int, int], level: int, start: str | None) -> None:
    rules = {int(rule.get(f"{_TEXT}level", 1)): attributes(rule) for rule in (() if scheme is None else scheme)}
    rule = rules.get(level, {})
    for deeper in [one for one in counts if one > level]:
        del counts[deeper]
    counts[level] = int(start or (counts[level] + 1 if level in counts else rule.get("start-value", "1")))
    shown = range(level + 1 - int(rule.get("display-levels", 1)), level + 1)
    numbers = [counter(counts.get(one, 1), style) for one in shown if (style := rules.get(one, {}).get("num-format"))]
    if numbers and ("".join(line.itertext()).strip() or rule.get("num-prefix")):  # A cell may hold only "Week 4".
        line.text = f"{rule.get('num-prefix', '')}{'.'.join(numbers)}{rule.get('num-suffix', '')} {line.text or ''}"
