"""Reads Word documents as they print: tables in place, insertions kept, and no hidden, deleted or struck-out text."""

import re
from collections.abc import Iterator
from typing import Any

from deskmate.plugin import Block, Reader, hookimpl, office_file, table_rows

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"  # A second copy of a text box.
_SKIPPED = {f"{_W}del", f"{_W}moveFrom", f"{_W}pPr", _FALLBACK}
_CHARACTERS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_MONOSPACE = re.compile(r"(?i)courier|consol|menlo|monaco|\bmono\b|\bcode\b|typewriter")
_RUN_IN = re.compile(
    r"(?i)(?!(?:please )?(?:note|nb|important|warning|example|hint|tip|reminder)\b)([^:%@\n]{2,60}):\s+"
)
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
    yield from _Walker(document).blocks(document.element.body)


class _Walker:
    """Walks the XML itself, since python-docx's paragraphs omit tracked insertions and include hidden text."""

    def __init__(self, document: Any) -> None:
        self._links = {key: link.target_ref for key, link in document.part.rels.items() if link.is_external}
        self._styles = {style.get(f"{_W}styleId"): style for style in document.styles.element.findall(f"{_W}style")}
        self._is_typewritten = self._is_monospace(document.element.body, share=0.8)

    def blocks(self, container: Any) -> Iterator[Block]:
        for element in container:
            if element.tag == f"{_W}p":
                yield from self._with_run_in_heading(element, self._paragraph(element))
            elif element.tag == f"{_W}tbl":
                yield from self._table(element)
            elif element.tag not in _SKIPPED:
                yield from self.blocks(element)

    def _paragraph(self, paragraph: Any) -> Block:
        text = self._text(paragraph)
        level = self._heading_level(paragraph, text.strip())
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
            fonts = (source.find(f"{_W}rPr/{_W}rFonts[@{_W}ascii]") for source in self._sources(run))
            font = next((font.get(f"{_W}ascii") for font in fonts if font is not None), "")
            lengths[bool(_MONOSPACE.search(font))] += sum(len((t.text or "").strip()) for t in run.findall(f"{_W}t"))
        return lengths[True] > share * sum(lengths.values())

    def _table(self, table: Any) -> list[Block]:
        rows = _within(table, "tr")
        grid: list[list[str | None]] = []
        withheld: list[Block] = []
        for row in rows:
            cells: list[str | None] = [""] * _number(row.find(f"{_W}trPr/{_W}gridBefore"), 0)
            for cell in _within(row, "tc"):
                blocks = [block for block in self.blocks(cell) if block.text.strip()]
                withheld += [block for block in blocks if block.staff_only]
                text = "; ".join(" ".join(block.text.split()) for block in blocks if not block.staff_only)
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

    def _text(self, element: Any) -> str:
        if element.tag in _SKIPPED or (element.tag == f"{_W}r" and self._has(element, "vanish", "strike", "dstrike")):
            return ""
        if element.tag == f"{_W}t":
            return str(element.text or "")
        text = _CHARACTERS.get(element.tag) or "".join(map(self._text, element))
        if text[:1].isdigit() and element.find(f"{_W}rPr/{_W}vertAlign[@{_W}val='superscript']") is not None:
            return f"^{text}"  # Otherwise 10² would read as 102.
        if element.tag == f"{_W}hyperlink" and text.strip():
            address = self._links.get(element.get(_RELATIONSHIP), "").removeprefix("mailto:")
            return text if address.rstrip("/") in text else f"{text} ({address})"
        return f"{text}\n" if element.tag == f"{_W}p" else text

    def _has(self, run: Any, *properties: str) -> bool:
        """Whether one of the properties is on: set on the run, or else by its style or its paragraph's."""
        sources = self._sources(run)
        for name in properties:
            settings = (source.find(f"{_W}rPr/{_W}{name}") for source in sources)
            if _is_on(next((setting for setting in settings if setting is not None), None)):
                return True
        return False

    def _sources(self, run: Any) -> list[Any]:
        paragraph = next(run.iterancestors(f"{_W}p"), run)
        return [run, *self._style_chain(run, "rPr", "rStyle"), *self._style_chain(paragraph, "pPr", "pStyle")]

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
        is_link = paragraph.find(f"{_W}hyperlink") is not None
        return _MARKED_LINE_LEVEL if is_phrase and not is_link and self._is_all(paragraph, "b", "u", "i") else 0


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
