"""Which words of a file are coloured or highlighted. Readers drop colour, and it may be all that marks an answer."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

from lxml import etree

from deskmate.documents.readers.converted import CONVERTED, converted
from deskmate.documents.readers.odt import attributes, odt_parts, odt_texts
from deskmate.plugin import decode, office_file

_MOST_LINES, _MOST_PAGES = 400, 8
_SATURATED_FROM = 50  # Of 255, between the strongest and the weakest of red, green and blue.
_GREYS = re.compile(
    r"(?i)black|white|\w*gr[ae]y|silver|auto|none|inherit|initial|transparent|(tx|bg|dk|lt|text|background)\d"
)
_DECLARED = re.compile(r"(?i)(?<![\w-])(?:background(?:-color)?|color)\s{0,9}:\s{0,9}([^;}!]{1,60})")
_TEX = re.compile(
    r"\\(?:textcolor|colorbox|color)(?:\[\w+\])?\{([^{}]*)\}|\\(?:hl|alert)\b|\\[a-zA-Z]+|\\.|%.*|[{}\n]|[^\\{}%\n]+"
)

Run = tuple[str, bool]
"""A piece of text, and whether it is coloured."""


class ColouredLine(NamedTuple):
    text: str
    coloured: str

    @property
    def is_all_coloured(self) -> bool:
        return self.text.split() == self.coloured.split()


def coloured_lines(suffix: str, data: bytes) -> list[ColouredLine]:
    """The first lines of the file. There are none for a format without colour."""
    if suffix in CONVERTED and suffix not in _READERS:
        suffix, data = CONVERTED[suffix], converted(suffix, data)
    lines = (_line(list(runs)) for runs in _READERS[suffix](data)) if suffix in _READERS else ()
    return list(islice((line for line in lines if line.text), _MOST_LINES))


def _line(runs: list[Run]) -> ColouredLine:
    return ColouredLine("".join(text for text, _ in runs).strip(), "".join(text for text, on in runs if on))


def _is_colour(value: str) -> bool:
    """A name that is not known here, such as a theme's accent, counts as a colour unless it names a grey."""
    from PIL import ImageColor

    value = value.strip()
    try:
        channels = ImageColor.getcolor(f"#{value[-6:]}" if re.fullmatch(r"(?i)[\da-f]{6,8}", value) else value, "RGB")
    except ValueError:
        return bool(value) and not _GREYS.fullmatch(value)
    return isinstance(channels, tuple) and max(channels) - min(channels) > _SATURATED_FROM


def _xml_parts(data: bytes, pattern: str) -> Iterator[Any]:
    with office_file(data, "Office") as file, zipfile.ZipFile(file) as archive:
        for name in sorted(filter(re.compile(pattern).fullmatch, archive.namelist()), key=lambda n: (len(n), n)):
            yield etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))


def _value(element: Any, name: str = "val") -> str:
    return attributes(element).get(name, "")


def _odt(data: bytes) -> Iterator[list[Run]]:
    def paragraph(piece: tuple[Any, dict[str, str]]) -> Any:
        holder = piece[0].getparent()
        return holder if holder.tag.endswith(("}p", "}h")) else next(holder.iterancestors("{*}p", "{*}h"), None)

    for line, pieces in groupby(odt_texts(*odt_parts(data)[1:]), paragraph):
        yield [("1. " * (line is not None and line.getparent().tag.endswith("}list-item")), False)] + [
            (str(text), any(_is_colour(settings.get(name, "")) for name in ("color", "background-color")))
            for text, settings in pieces
        ]


def _rtf_or_doc(suffix: str, data: bytes) -> Iterator[list[Run]]:
    """pandoc drops the colours of RTF, so the coloured text, and no other, is underlined first."""
    if not (table := re.search(rb"\\colortbl([^{}]*)", data)):
        return _word(converted(suffix, data))
    colours = [b",".join(re.findall(rb"\\(?:red|green|blue)(\d+)", entry)).decode() for entry in table[1].split(b";")]
    painted = {index for index, colour in enumerate(colours) if colour and _is_colour(f"rgb({colour})")}
    data = re.sub(
        rb"\\(cf|highlight|chcbpat|cb)(\d+)",
        lambda code: rb"\ul" if int(code[2]) in painted else rb"\ulnone" if code[1] == b"cf" else code[0],
        re.sub(rb"\\ul(?:none|\d)?\b", rb"\\nosupersub", data),
    )
    return _word(converted(suffix, data), counts_underline=True)


def _word(data: bytes, *, counts_underline: bool = False) -> Iterator[list[Run]]:
    def is_painted(element: Any) -> bool:
        if counts_underline:
            return element.find("{*}rPr/{*}u") is not None
        values = [_value(mark) for tag in ("color", "highlight") for mark in element.iterfind(f"{{*}}rPr/{{*}}{tag}")]
        return any(map(_is_colour, values + [_value(mark, "fill") for mark in element.iterfind("{*}*/{*}shd")]))

    styles = {
        _value(style, "styleId")
        for part in _xml_parts(data, r"word/styles\.xml")
        for style in part.iter("{*}style")
        if is_painted(style) and not re.match("Heading|Title|Hyperlink", _value(style, "styleId"))
    }
    for part in _xml_parts(data, r"word/document\d?\.xml"):
        for paragraph in part.iter("{*}p"):
            is_styled = any(_value(style) in styles for style in paragraph.iterfind("{*}pPr/{*}pStyle"))
            # Word keeps automatic numbers out of the text, and they are what shows a task.
            yield [("1. " * (paragraph.find("{*}pPr/{*}numPr") is not None), False)][: not is_styled] + [
                (
                    "".join(text.text or "" for text in run.iter("{*}t")),
                    is_styled or is_painted(run) or any(_value(style) in styles for style in run.iter("{*}rStyle")),
                )
                for run in paragraph.iter("{*}r")
            ]


def _slides(data: bytes) -> Iterator[list[Run]]:
    for part in _xml_parts(data, r"ppt/slides/slide\d+\.xml"):
        for paragraph in part.iter("{*}p"):
            yield [
                (
                    run.findtext("{*}t") or "",
                    any(_is_colour(_value(mark)) for mark in run.iter("{*}srgbClr", "{*}schemeClr", "{*}prstClr")),
                )
                for run in paragraph.iter("{*}r")
            ]


def _workbook(data: bytes) -> Iterator[list[Run]]:
    import openpyxl

    def is_painted(colour: Any) -> bool:
        if colour is None or colour.type == "rgb":
            return colour is not None and _is_colour(colour.rgb)
        return bool(colour.theme > 3 if colour.type == "theme" else colour.indexed not in (0, 1, 8, 9, 64, 65))

    with office_file(data, ".xlsx") as file, closing(openpyxl.load_workbook(file, read_only=True)) as book:
        for row in (row for sheet in book for row in sheet.iter_rows(max_row=_MOST_LINES, max_col=30)):
            yield [
                (f"{cell.value} ", is_painted(cell.font.color) or is_painted(getattr(cell.fill, "fgColor", None)))
                for cell in row
                if cell.value is not None
            ]


def _pdf(data: bytes) -> Iterator[list[Run]]:
    """The page is looked at as it is drawn, which covers ink, shading and a highlighter's annotation alike."""
    import pypdfium2

    from deskmate.documents.readers.pdf.additions import with_additions
    from deskmate.documents.readers.pdf.annotations import read_annotations
    from deskmate.documents.readers.pdf.glyphs import Glyph, read_glyphs
    from deskmate.documents.readers.pdf.tex_fonts import decode_tex_fonts

    def run(glyph: Glyph, saturated: Any) -> Run:
        top, bottom = glyph.baseline - 0.6 * glyph.pen.style.size, glyph.baseline
        patch = saturated[max(int(top), 0) : int(bottom), max(int(glyph.left), 0) : int(glyph.right) + 1]
        # What was typed onto a finished sheet is set apart from it in any colour.
        is_apart = glyph.pen.is_added or glyph.pen.style.coloured
        return " " * glyph.after_space + glyph.text, is_apart or bool(patch.size and patch.mean() > 0.3)

    with closing(pypdfium2.PdfDocument(data)) as document:
        document.init_forms()
        for page in islice(document, _MOST_PAGES):
            pixels = page.render(may_draw_forms=False).to_numpy()[:, :, :3]
            saturated = pixels.max(2) - pixels.min(2) > _SATURATED_FROM
            decode_tex_fonts(glyphs := list(read_glyphs(page, page.get_textpage())))
            # Answers that were typed onto a finished sheet come last in the file, so the lines are sorted.
            glyphs = with_additions(glyphs, read_annotations(page).typed)
            glyphs.sort(key=lambda glyph: round(glyph.baseline))
            for _, line in groupby(glyphs, lambda glyph: round(glyph.baseline)):
                yield [run(glyph, saturated) for glyph in line]


def _markup(text: str) -> Iterator[list[Run]]:
    root = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8", remove_comments=True))
    if root is None:
        return
    rules = (rule.rpartition("{") for sheet in root.iter("style") for rule in (sheet.text or "").split("}"))
    classes = {
        name
        for selector, _, declared in rules
        if any(map(_is_colour, _DECLARED.findall(declared)))
        for name in re.findall(r"\.([\w-]+)\s*(?:,|$)", selector)
    }
    line: list[Run] = []
    painted = [False]
    for event, element in etree.iterwalk(root, events=("start", "end")):
        if element.tag in ("p", "li", "div", "tr", "br", "dt", "dd", "h1", "h2", "h3", "h4") and line != [
            ("1. ", False)
        ]:
            yield line
            line = []
        if event == "end":
            painted.pop()
            line += [(element.tail, painted[-1])] if (element.tail or "").strip() else []
            continue
        values = [*_DECLARED.findall(element.get("style", "")), element.get("color", ""), element.get("bgcolor", "")]
        is_own = element.tag == "mark" or any(map(_is_colour, values)) or classes & {*element.get("class", "").split()}
        painted.append(painted[-1] or (bool(is_own) and element.tag not in ("body", "a")))
        if element.tag == "li" and element.getparent().tag == "ol":
            line.append(("1. ", False))
        if (element.text or "").strip() and element.tag not in ("style", "script"):
            line.append((element.text, painted[-1]))
    yield line


def _epub(data: bytes) -> Iterator[list[Run]]:
    from deskmate.documents.readers.epub import chapters

    return (line for chapter in chapters(data) for line in _markup(chapter))


def _markdown(text: str) -> Iterator[list[Run]]:
    from markdown_it import MarkdownIt

    text = re.sub(r"\[([^\[\]]*)\]\{([^{}]*)\}", r"<span \2>\1</span>", text).replace("<span .mark>", "<mark>")
    return _markup(
        MarkdownIt("commonmark", {"breaks": True}).render(re.sub(r"==(\S[^=\n]*)==", r"<mark>\1</mark>", text))
    )


def _notebook(data: bytes) -> Iterator[list[Run]]:
    cells = json.loads(decode(data)).get("cells", [])
    return _markdown("\n\n".join("".join(c.get("source", "")) for c in cells if c.get("cell_type") == "markdown"))


def _latex(data: bytes) -> Iterator[list[Run]]:
    preamble, _, body = decode(data).rpartition(r"\begin{document}")
    own = set(re.findall(r"(?:command\*?|\\def)\{?(\\[a-zA-Z]+).*\\(?:textcolor|color|hl)", preamble))
    line: list[Run] = []
    painted, paints_next = [False], False
    for token in _TEX.finditer(body):
        if token[0] in ("\n", r"\item", r"\question"):
            yield line
            line = [] if token[0] == "\n" else [("1. ", False)]
        elif token[0] == "{":
            painted.append(painted[-1] or paints_next)
            paints_next = False
        elif token[0] == "}":
            painted = painted[:-1] or [False]
        elif re.match(r"\\color\b", token[0]):
            painted[-1] = _is_colour(token[1] or "")
        elif token[0].startswith("\\"):
            paints_next = _is_colour(token[1] or "") or token[0] in (r"\hl", r"\alert", *own)
        elif not token[0].startswith("%"):
            line.append((token[0], painted[-1]))
    yield line


_READERS: dict[str, Callable[[bytes], Iterable[Iterable[Run]]]] = {
    ".docx": _word,
    **{suffix: partial(_rtf_or_doc, suffix) for suffix in (".rtf", ".doc")},
    ".odt": _odt,
    ".epub": _epub,
    ".pptx": _slides,
    ".pdf": _pdf,
    ".ipynb": _notebook,
    ".tex": _latex,
    **dict.fromkeys((".xlsx", ".xlsm"), _workbook),
    **dict.fromkeys((".html", ".htm"), lambda data: _markup(decode(data))),
    **dict.fromkeys((".md", ".markdown", ".qmd", ".rmd"), lambda data: _markdown(decode(data))),
}
