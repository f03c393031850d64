"""Reads Word documents as they print: with notes, labels and pictures, and no comments or hidden or struck-out text.

pandoc is used only for equations and symbols, because it drops page headers, list labels, fonts and hidden marks.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from time import monotonic
from typing import Any

from deskmate.plugin import Block, Reader, hookimpl, office_file, readable_equations, symbol_signs, table_rows
from deskmate_word.drawings import RELATIONSHIPS, drawing_blocks
from deskmate_word.numbering import ListLabels, value
from deskmate_word.numbering import W as _W

_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"  # A second copy of a text box.
_SKIPPED = {f"{_W}del", f"{_W}moveFrom", f"{_W}pPr", _FALLBACK}
_CHARACTERS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_MONOSPACE = re.compile(r"(?i)courier|consol|menlo|monaco|\bmono\b|\bcode\b|typewriter")
_RUN_IN = re.compile(
    r"(?i)(?!(?:please )?(?:note|nb|important|warning|example|hint|tip|reminder)\b)([^:%@\n]{2,60}):\s+"
)
_HIDDEN_IN_EQUATION = ".//*[local-name()='r'][*/*[local-name()='vanish' or local-name()='strike'][not(@*='0')]]"
_PAGE_NUMBER = (
    ".//w:fldSimple[contains(@w:instr, 'PAGE')] | .//w:r[preceding-sibling::w:r[w:fldChar][1]/w:fldChar/@w:fldCharType="
    "'separate'][contains(preceding-sibling::w:r[w:instrText[normalize-space()]][1], 'PAGE')][not(w:fldChar)]"
)
_UNREAD = "\ufffc"  # Unicode's stand-in for an object.
_OCR_SECONDS = 60  # Pictures that come later are reported as left out.
_HEADING_CHARACTERS = 70
_SHORT_VALUE = 70  # In characters. "Office: Room 12" is a fact, not a section.
_REPEATED_CHARACTERS = 150  # A merged cell is repeated in each of its rows, unless it is too long to be a label.
_MARKED_LINE_LEVEL = 11  # Below the title and all nine heading styles.


@hookimpl
def deskmate_readers() -> list[Reader]:
    return [Reader((".docx",), read_word)]


def read_word(data: bytes) -> Iterator[Block]:
    import docx

    with office_file(data, ".docx") as file:
        document = docx.Document(file)
        walker = _Walker(document)
    body = [
        b for b in walker.blocks(document.element.body) if not re.fullmatch(r"Page(?: +\d*)?(?: *of *\d*)?", b.text)
    ]
    margins = [replace(block, heading_level=0) for block in dict.fromkeys(walker.margins(document))]
    # The first lines decide whether a document is held, so only a header such as "Answer key" goes before them.
    yield from (block for block in margins if re.search(r"(?i)solution|answer|\bkey\b|confidential", block.text))
    yield from body
    yield from [Block("Page header and footer", heading_level=1), *margins] if margins else []


class _Walker:
    """Walks the XML itself, since python-docx's paragraphs omit tracked insertions and include hidden text."""

    def __init__(self, document: Any) -> None:
        from docx.oxml import parse_xml

        self._parts = {document.element: document.part}  # By the root of each part's XML.
        for link in document.part.rels.values():
            if link.reltype.endswith(("notes", "/numbering", "/header", "/footer")):
                self._parts[parse_xml(link.target_part.blob)] = link.target_part
        notes = (note for root in self._parts for note in root.iterchildren(f"{_W}footnote", f"{_W}endnote"))
        self._notes = {(f"{note.tag}Reference", note.get(f"{_W}id")): note for note in notes}
        equations = [equation for root in self._parts for equation in root.iter("{*}oMath")]
        for hidden in [run for equation in equations for run in equation.xpath(_HIDDEN_IN_EQUATION)]:
            hidden.getparent().remove(hidden)
        self._equations = dict(zip(equations, readable_equations(equations), strict=True))
        self._labels = ListLabels(next((r for r in self._parts if r.tag == f"{_W}numbering"), document.element))
        self._ocr_until = monotonic() + _OCR_SECONDS
        self._styles = {style.get(f"{_W}styleId"): style for style in document.styles.element.findall(f"{_W}style")}
        # Each run is looked at several times, and following its styles is most of the work.
        self._text, self._format = cache(self._text_of), cache(self._format_of)
        self._is_typewritten = self._is_monospace(document.element.body, share=0.8)

    def blocks(self, container: Any) -> Iterator[Block]:
        for element in container:
            if element.tag == f"{_W}p":
                yield from self._with_run_in_heading(element, self._paragraph(element))
                yield from self._drawings(element)
            elif element.tag == f"{_W}tbl":
                yield from self._table(element)
            elif element.tag not in _SKIPPED:
                yield from self.blocks(element)

    def margins(self, document: Any) -> Iterator[Block]:
        """The page headers and footers that print, without their page numbers and logos."""
        from lxml import etree

        self._ocr_until = 0
        roots = {part: root for root, part in self._parts.items()}
        for reference in document.element.iter(f"{_W}headerReference", f"{_W}footerReference"):
            switches = {"first": reference.getparent().find(f"{_W}titlePg")}
            switches["even"] = document.settings.element.find(f"{_W}evenAndOddHeaders")
            if _is_on(switches.get(reference.get(f"{_W}type"), reference)):
                root = roots[document.part.related_parts[reference.get(f"{RELATIONSHIPS}id")]]
                for number in etree.XPath(_PAGE_NUMBER, namespaces={"w": _W[1:-1]})(root):
                    number.getparent().remove(number)
                yield from (b for b in self.blocks(root) if not re.fullmatch(r"(?i)(?:\W|\d|page|of)*", b.text))

    def _drawings(self, paragraph: Any) -> Iterator[Block]:
        for drawing in paragraph.iter(f"{_W}drawing", f"{_W}pict", f"{_W}object"):
            if not any(self._is_unseen(above) or above.tag == f"{_W}txbxContent" for above in drawing.iterancestors()):
                part = self._parts[drawing.getroottree().getroot()]
                yield from drawing_blocks(drawing, part, may_read=monotonic() < self._ocr_until)
        if _UNREAD in self._text(paragraph):
            yield Block("", left_out="an equation or object")

    def _paragraph(self, paragraph: Any) -> Block:
        text = self._text(paragraph).replace(_UNREAD, "[…]")
        level = self._heading_level(paragraph, text.strip())
        if all(paragraph.find(f"{_W}pPr/{_W}rPr/{_W}{gone}") is None for gone in ("del", "moveFrom", "vanish")):
            label = self._labels.next_label([paragraph, *self._style_chain(paragraph, "pPr", "pStyle")])
            if label and (text.strip() or paragraph.getparent().tag == f"{_W}tc"):  # A cell may hold only "Week 4".
                text = f"{label} {text}"
        # Where a whole document is set in Courier, the font alone does not mean code.
        is_prose = self._is_typewritten and not re.search(r"[=;{}]|\w\(|^\s", text)
        if not is_prose and level in (0, _MARKED_LINE_LEVEL) and self._is_monospace(paragraph, share=0.9):
            return Block(text.rstrip(), kind="code")
        is_item = not level and self._is_listed(paragraph)
        return Block(text.strip(), heading_level=level, kind="item" if is_item else "text")

    def _with_run_in_heading(self, paragraph: Any, block: Block) -> list[Block]:
        """A bold "Late work:" at the start of a paragraph heads it and those that follow."""
        label = _RUN_IN.match(block.text)
        if not label or block.heading_level or block.kind != "text" or paragraph.getparent().tag == f"{_W}tc":
            return [block]
        runs, read = [], 0
        for run in (run for run in paragraph.iter(f"{_W}r") if self._text(run).strip()):
            if read < len("".join(label[1].split())):
                runs.append(run)
                read += len("".join(self._text(run).split()))
        rest = block.text[label.end() :]
        is_set_off = all(self._has(run, "b", "u") for run in runs) and not self._is_all(paragraph, "b", "u")
        if not is_set_off or (len(rest) < _SHORT_VALUE and not (rest.endswith(".") and rest.count(" ") > 1)):
            return [block]
        # A date or a weight must not be quoted without what it is for.
        needs_label = len(rest) < _SHORT_VALUE or rest[0].islower() or re.search(r"\d", rest[:_SHORT_VALUE])
        return [Block(f"{label[1]}:", heading_level=_MARKED_LINE_LEVEL), block if needs_label else Block(rest)]

    def _is_listed(self, paragraph: Any) -> bool:
        sources = [paragraph, *self._style_chain(paragraph, "pPr", "pStyle")]
        lists = (source.find(f"{_W}pPr/{_W}numPr/{_W}numId") for source in sources)
        return _is_on(next((found for found in lists if found is not None), None))

    def _is_monospace(self, element: Any, share: float) -> bool:
        lengths = {True: 0, False: 0}
        for run in element.iter(f"{_W}r"):
            length = sum(len((t.text or "").strip()) for t in run.findall(f"{_W}t"))
            lengths[bool(_MONOSPACE.search(self._font(run)))] += length
        return lengths[True] > share * sum(lengths.values())

    def _font(self, run: Any) -> str:
        return str(self._format(run).get(f"{_W}rFonts", {}).get(f"{_W}ascii", ""))

    def _table(self, table: Any) -> list[Block]:
        rows = _within(table, "tr")
        grid: list[list[str | None]] = []
        withheld: list[Block] = []
        for row in rows:
            cells: list[str | None] = [""] * _number(row.find(f"{_W}trPr/{_W}gridBefore"), 0)
            for cell in _within(row, "tc"):
                blocks = [block for block in self.blocks(cell) if block.text.strip() or block.left_out]
                withheld += [block for block in blocks if block.staff_only or not block.text]
                text = "; ".join(" ".join(b.text.split()) for b in blocks if b.text and not b.staff_only)
                merge = cell.find(f"{_W}tcPr/{_W}vMerge")
                if merge is not None and merge.get(f"{_W}val") != "restart" and grid and len(cells) < len(grid[-1]):
                    above = grid[-1][len(cells)] or ""
                    text = above if len(above) <= _REPEATED_CHARACTERS else ""
                cells += [text, *[None] * (_number(cell.find(f"{_W}tcPr/{_W}gridSpan"), 1) - 1)]
            grid.append(cells)
        # A first row of "Homework | 40%" or "Instructor: | …" is data; as heads it would mislabel every other row.
        heads = [head for head in grid[0] if head] if grid else []
        longest = 60 if len(heads) > 2 else 40
        is_labels = len(heads) > 1 and all(len(head) <= longest and not re.search(r"\d|:.|@", head) for head in heads)
        is_marked = is_labels and (
            len(heads) > 2 or self._is_all(rows[0], "b") or _is_on(rows[0].find(f"{_W}trPr/{_W}tblHeader"))
        )
        return table_rows(grid, has_heads=is_marked) + withheld

    def _is_unseen(self, element: Any) -> bool:
        return element.tag in _SKIPPED or (
            element.tag == f"{_W}r" and self._has(element, "vanish", "strike", "dstrike")
        )

    def _text_of(self, element: Any) -> str:
        if self._is_unseen(element):
            return ""
        if element.tag == f"{_W}t":
            text, font = str(element.text or ""), self._font(element.getparent())
            return text.translate(symbol_signs(font)) if text.strip() else text
        if element.tag == f"{_W}sym":
            text, font = chr(int(element.get(f"{_W}char"), 16)), element.get(f"{_W}font", "")
            return text.translate(symbol_signs(font))
        if element.tag == f"{_W}checkBox":
            setting = element.find(f"{_W}checked")
            return "☒" if _is_on(element.find(f"{_W}default") if setting is None else setting) else "☐"
        if element in self._equations:
            return (self._equations[element] or _UNREAD) + (
                "\n" if element.getparent().tag.endswith("oMathPara") else ""
            )
        if element.tag.endswith("noteReference") and element.getroottree().getroot().tag == f"{_W}document":
            # A note often makes an exception, so it is quoted in the sentence that it belongs to.
            return f" ({' '.join(self._text(self._notes[element.tag, element.get(f'{_W}id')]).split())})"
        text = _CHARACTERS.get(element.tag) or "".join(map(self._text, element))
        if re.match(r"[-−+]?\d|[-−+]$", text) and value(element, "rPr", "vertAlign") == "superscript":
            if value(element.getprevious(), "rPr", "vertAlign") == "superscript":
                return text
            return f"^{text}"  # Otherwise 10² would read as 102.
        if element.tag == f"{_W}hyperlink" and text.strip():
            link = self._parts[element.getroottree().getroot()].rels.get(element.get(f"{RELATIONSHIPS}id"))
            address = link.target_ref.removeprefix("mailto:") if link and link.is_external else ""
            return text if address.rstrip("/") in text else f"{text} ({address})"
        return f"{text}\n" if element.tag == f"{_W}p" else text

    def _has(self, run: Any, *properties: str) -> bool:
        return any(_is_on(self._format(run).get(_W + name)) for name in properties)

    def _format_of(self, run: Any) -> dict[str, Any]:
        """The run's properties by their tag: its own, or else those of its style or its paragraph's."""
        paragraph = next(run.iterancestors(f"{_W}p"), run)
        sources = [run, *self._style_chain(run, "rPr", "rStyle"), *self._style_chain(paragraph, "pPr", "pStyle")]
        settings = (one for source in reversed(sources) for own in source.iterchildren(f"{_W}rPr") for one in own)
        return {one.tag: one for one in settings if one.tag != f"{_W}rFonts" or one.get(f"{_W}ascii")}

    def _style_chain(self, element: Any, properties: str, kind: str) -> list[Any]:
        chain: list[Any] = []
        reference = element.find(f"{_W}{properties}/{_W}{kind}")
        while reference is not None and (style := self._styles.get(reference.get(f"{_W}val"))) not in (None, *chain):
            chain.append(style)
            reference = chain[-1].find(f"{_W}basedOn")
        return chain

    def _is_all(self, element: Any, *properties: str) -> bool:
        return all(self._has(run, *properties) for run in element.iter(f"{_W}r") if self._text(run).strip())

    def _heading_level(self, paragraph: Any, text: str) -> int:
        for style in self._style_chain(paragraph, "pPr", "pStyle"):
            named = re.fullmatch(r"title|heading (\d)", (style.name_val or "").lower())
            # People give a heading's style to sentences too, to make them stand out.
            is_sentence = text.endswith(".") and len(text.split()) > 7
            if named and len(text) <= 2 * _HEADING_CHARACTERS and not is_sentence:
                return int(named[1] or 0) + 1
        is_phrase = 0 < len(text) <= _HEADING_CHARACTERS and not text.endswith(".")
        is_link_or_formula = paragraph.find(f"{_W}hyperlink") is not None or paragraph.find(f".//{_W}t") is None
        return (
            _MARKED_LINE_LEVEL if is_phrase and not is_link_or_formula and self._is_all(paragraph, "b", "u", "i") else 0
        )


def _within(element: Any, name: str) -> list[Any]:
    """Rows or cells, also where a content control wraps them."""
    found = []
    for child in element:
        if child.tag == f"{_W}{name}":
            found.append(child)
        elif child.tag in (f"{_W}sdt", f"{_W}sdtContent"):
            found += _within(child, name)
    return found


def _is_on(setting: Any) -> bool:
    return setting is not None and setting.get(f"{_W}val") not in ("0", "false", "off", "none")


def _number(setting: Any, default: int) -> int:
    return default if setting is None else min(int(setting.get(f"{_W}val")), 63)  # Word's own limit on columns.
