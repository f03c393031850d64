"""PowerPoint slides, as an audience sees them. Speaker notes and hidden slides are for staff."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pptx
from pptx.oxml.ns import qn
from pptx.shapes.group import GroupShape

from deskmate.documents.readers.slide_figures import PictureReader, chart_blocks
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.documents.readers.symbols import in_unicode
from deskmate.plugin import Block, DeskmateError, office_file, readable_equations, table_rows

MAX_SLIDES = 3000
_MONOSPACE = re.compile(r"(?i)courier|consol|menlo|monaco|\bmono\b|\bcode\b|typewriter")
_TITLES = ("title", "ctrTitle")
_FURNITURE = ("ftr", "dt", "sldNum", "hdr", "sldImg")
_TITLE_CHARACTERS = 80
_DIAGRAM = "{http://schemas.openxmlformats.org/drawingml/2006/diagram}"
_ALTERNATIVES = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"
_EQUATION = "{http://schemas.openxmlformats.org/officeDocument/2006/math}oMath"
_UNREAD = {"oleObj": "an embedded equation or object", "videoFile": "a video", "audioFile": "a recording"}
_CHECK_BOXES = set("☐□❑☑☒✓✔✗✘")


def read_slides(data: bytes) -> list[Block]:
    with office_file(data, ".pptx") as file:
        deck: Any = pptx.Presentation(file)
        slides = list(deck.slides)
    if len(slides) > MAX_SLIDES:
        raise DeskmateError(f"it has more than {MAX_SLIDES:,} slides; split it")
    _spell_equations(slides + [slide.notes_slide for slide in slides if slide.has_notes_slide])
    width, height = deck.slide_width or 0, deck.slide_height or 0
    blocks, pictures = [], PictureReader(slides, width * height)
    for number, slide in enumerate(slides, 1):
        hidden = "hidden slides" if slide.element.get("show") in ("0", "false") else ""
        shown = list(_slide(slide, width, height, pictures)) or [Block("")]
        blocks += [replace(block, location=f"slide {number}", staff_only=hidden or block.staff_only) for block in shown]
        if slide.has_notes_slide:
            notes = (block for shape in _in_order(slide.notes_slide.shapes) for block in _shape(shape))
            blocks += [replace(block, location=f"slide {number}", staff_only="speaker notes") for block in notes]
    return hide_solutions(blocks)


def _spell_equations(slides: list[Any]) -> None:
    """Replaces each equation's markup by its text. Its letters alone would turn a half of mv² into 12mv2."""
    equations = [equation for slide in slides for equation in slide.element.iter(_EQUATION)]
    for equation, text in zip(equations, readable_equations(equations), strict=True):
        equation.clear()
        equation.append(spelt := equation.makeelement(qn("a:t")))
        spelt.text = text + " " * (equation.getnext() is not None)


def _slide(slide: Any, width: int, height: int, pictures: PictureReader) -> Iterator[Block]:
    shapes = [(shape, blocks) for shape in _in_order(slide.shapes) if (blocks := _shape(shape, pictures))]
    written = [pair for pair in shapes if pair[0].has_text_frame]
    title = next((pair for pair in written if _role(pair[0]) in _TITLES), None)
    if not title and written and _stands_as_title(*written[0], height):
        title = written[0]
    seen: dict[str, Any] = {}
    for shape, blocks in sorted(shapes, key=lambda pair: pair is not title):
        # Shadows and animation steps are made by stacking copies of a box.
        text = " ".join(" ".join(block.text for block in blocks).split())
        if text and text in seen and _overlap(shape, seen[text]):
            continue
        seen[text] = shape
        if title and shape is title[0]:
            yield Block(text, heading_level=1)
        elif width and _is_off_slide(shape, width, height):
            yield from (replace(block, staff_only="boxes beside slides") for block in blocks)
        else:
            yield from blocks
    if slide.element.find(".//{*}contentPart") is not None:
        yield Block("", left_out="handwriting")
    if any(not "".join(equation.itertext()).strip() for equation in slide.element.iter(_EQUATION)):
        yield Block("", left_out="an equation")


def _overlap(one: Any, other: Any) -> bool:
    across, down = abs((one.left or 0) - (other.left or 0)), abs((one.top or 0) - (other.top or 0))
    return bool(across <= (one.width or 0) / 2 and down <= (one.height or 0) / 2)


def _stands_as_title(shape: Any, blocks: list[Block], height: int) -> bool:
    """Many decks have a plain box where the title belongs."""
    is_phrase = len(blocks) == 1 and blocks[0].kind == "text" and len(blocks[0].text) <= _TITLE_CHARACTERS
    return is_phrase and not blocks[0].text.endswith(".") and 0 <= (shape.top or 0) < height / 10


def _is_off_slide(shape: Any, width: int, height: int) -> bool:
    # A group's members have coordinates of their own.
    outermost = [shape.element, *shape.element.iterancestors(qn("p:grpSp"))][-1]
    if None in (box := (outermost.x, outermost.y, outermost.cx, outermost.cy)):
        return False
    left, top, across, down = box
    return bool(left >= width or top >= height or left + across < 0 or top + down < 0)


def _in_order(shapes: Any) -> Iterator[Any]:
    """Down the slide, and from left to right among shapes that start at about the same height."""
    for wrapper in shapes._spTree.findall(f"{_ALTERNATIVES}AlternateContent"):
        # Boxes and tables with equations, and the newer kinds of chart, are wrapped together with a picture of them.
        for element in wrapper.iterfind(f"{_ALTERNATIVES}Choice/*"):
            if element.tag not in (qn("p:sp"), qn("p:graphicFrame")):
                continue
            wrapper.addprevious(element)
    visible = [shape for shape in shapes if not shape.element.xpath("./*[1]/p:cNvPr[@hidden='1' or @hidden='true']")]
    bands: list[list[Any]] = []
    for shape in sorted(visible, key=lambda shape: shape.top or 0):
        first = bands[-1][0] if bands else None
        if first and (shape.top or 0) - (first.top or 0) <= min(first.height or 0, shape.height or 0) / 3:
            bands[-1].append(shape)
        else:
            bands.append([shape])
    for shape in _by_column([sorted(band, key=lambda shape: shape.left or 0) for band in bands]):
        yield from _in_order(shape.shapes) if isinstance(shape, GroupShape) else [shape]


def _by_column(bands: list[list[Any]]) -> Iterator[Any]:
    """A comparison has captions side by side above tall boxes. Each caption is read with its own box."""
    index = 0
    while index < len(bands):
        upper, lower = bands[index], bands[index + 1] if index + 1 < len(bands) else []
        pairs = list(zip(upper, lower, strict=True)) if len(upper) == len(lower) > 1 else []
        if pairs and all(_is_caption(*pair) for pair in pairs):
            yield from (shape for pair in pairs for shape in pair)
            index += 2
        else:
            yield from upper
            index += 1


def _is_caption(upper: Any, lower: Any) -> bool:
    is_aligned = abs((upper.left or 0) - (lower.left or 0)) <= (lower.width or 0) / 4
    return is_aligned and (lower.height or 0) > 2 * (upper.height or 0)


def _role(shape: Any) -> str:
    return str(shape.element.ph.get("type", "obj")) if shape.is_placeholder else ""


def _shape(shape: Any, pictures: PictureReader | None = None) -> list[Block]:
    if _role(shape) in _FURNITURE:
        return []
    if getattr(shape, "has_table", False):
        blocks: Iterable[Block] = _table(shape)
    elif (diagram := shape.element.find(f".//{_DIAGRAM}relIds")) is not None and not isinstance(shape, GroupShape):
        points = pptx.oxml.parse_xml(shape.part.related_part(diagram.get(qn("r:dm"))).blob).iter(qn("a:p"))
        blocks = (Block(_text(paragraph, shape), kind="item") for paragraph in points)
    elif (chart := shape.element.find(".//{*}graphicData/{*}chart")) is not None:
        blocks = chart_blocks(shape.part.related_part(chart.get(qn("r:id"))))
    elif unread := [what for tag, what in _UNREAD.items() if shape.element.find(f".//{{*}}{tag}") is not None]:
        blocks = [Block("", left_out=unread[0])]
    elif pictures and (blip := shape.element.find(f"{qn('p:blipFill')}/{qn('a:blip')}")) is not None:
        blocks = pictures.blocks(shape, blip)
    else:
        blocks = _paragraphs(shape)
    return [block for block in blocks if block.text.strip() or block.left_out]


def _table(shape: Any) -> list[Block]:
    grid: list[list[str | None]] = []
    for row in shape.table.rows:
        cells: list[str | None] = []
        for column, cell in enumerate(row._tr.tc_lst):
            lines = (" ".join(_text(paragraph, shape).split()) for paragraph in cell.iter(qn("a:p")))
            above = grid[-1][column : column + 1] if grid and cell.vMerge else []
            cells.append(None if cell.hMerge else above[0] if above else "; ".join(filter(None, lines)))
        grid.append(cells)
    # PowerPoint styles the first row of every new table as heads, so only the text can tell.
    return table_rows(grid, has_heads=None)


def _paragraphs(shape: Any) -> Iterator[Block]:
    code: list[str] = []
    counts: dict[str, int] = {}
    for paragraph in shape.element.findall(f"{qn('p:txBody')}/{qn('a:p')}"):
        text = _text(paragraph, shape)
        settings = paragraph.find(qn("a:pPr"))
        level = 0 if settings is None else min(int(settings.get("lvl", 0)), 8)
        if not text.strip():
            continue
        if _is_code(paragraph, shape, level):
            code.append("    " * level + text)
            continue
        yield Block("\n".join(code), kind="code")
        code = []
        bullet = _bullet(paragraph, shape, level)
        if bullet is not None and bullet.get("type", "").startswith("arabic"):
            counts = {key: count for key, count in counts.items() if key <= str(level)}
            counts[str(level)] = counts.get(str(level), int(bullet.get("startAt", 1)) - 1) + 1
            text = f"{counts[str(level)]}. {text}"
        if bullet is not None and bullet.getparent() is settings and (mark := _mark(bullet)) in _CHECK_BOXES:
            text = f"{mark} {text}"
        typed = re.match(r"\s*[-–•▪] +(?!\d)", text)
        is_item = typed or (bullet is not None and bullet.tag != qn("a:buNone"))
        yield Block(text[typed.end() if typed else 0 :].strip(), kind="item" if is_item else "text")
    yield Block("\n".join(code), kind="code")


def _styles(paragraph: Any, shape: Any, level: int) -> Iterator[Any]:
    """A paragraph's settings, then those that it inherits from its box, the layout and the master."""
    name = f"a:lvl{level + 1}pPr"
    yield from paragraph.findall(qn("a:pPr"))
    source = shape
    while source is not None:
        yield from source.element.xpath(f"./p:txBody/a:lstStyle/{name}")
        source = getattr(source, "_base_placeholder", None)
    if _role(shape) in ("body", "obj") and (layout := getattr(shape.part, "slide_layout", None)):
        yield from layout.slide_master.element.xpath(f"./p:txStyles/p:bodyStyle/{name}")


def _bullet(paragraph: Any, shape: Any, level: int) -> Any:
    tags = [qn(f"a:bu{kind}") for kind in ("None", "Char", "AutoNum", "Blip")]
    return next((child for style in _styles(paragraph, shape, level) for child in style if child.tag in tags), None)


def _mark(bullet: Any) -> str:
    font = bullet.getparent().find(qn("a:buFont"))
    return in_unicode(bullet.get("char", ""), "" if font is None else font.get("typeface", ""))


def _is_code(paragraph: Any, shape: Any, level: int) -> bool:
    defaults = (style.find(f"{qn('a:defRPr')}/{qn('a:latin')}") for style in _styles(paragraph, shape, level))
    default = next((font for font in defaults if font is not None), None)
    balance = 0
    for run in paragraph.findall(qn("a:r")):
        own = run.find(f"{qn('a:rPr')}/{qn('a:latin')}")
        font = default if own is None else own
        is_monospace = font is not None and _MONOSPACE.search(font.get("typeface", ""))
        balance += len(run.text.strip()) * (1 if is_monospace else -3)
    return balance > 0


def _text(paragraph: Any, shape: Any) -> str:
    text = address = ""
    for run in paragraph:
        settings = run.find(qn("a:rPr"))
        style = {} if settings is None else settings.attrib
        if style.get("strike", "noStrike") != "noStrike" or re.match("slidenum|datetime", run.get("type", "")):
            continue
        link = run.find(f"{qn('a:rPr')}/{qn('a:hlinkClick')}")
        relation = None if link is None else shape.part.rels.get(link.get(qn("r:id")))
        target = relation.target_ref.removeprefix("mailto:") if relation and relation.is_external else ""
        if target != address:
            text, address = _with_address(text, address), target
        piece = _with_symbols("".join(part.text or "" for part in run.iter(qn("a:t"))), run)
        is_power = re.match("[1-9]", style.get("baseline", "")) and re.match(r"[-−\d]", piece)
        text += "\n" if run.tag == qn("a:br") else f"^{piece}" if is_power else piece
    return _with_address(text, address)


def _with_symbols(text: str, run: Any) -> str:
    """A run has one font for its letters, and another for the symbols that PowerPoint stores from U+F000 on."""
    fonts = {font.tag: font.get("typeface", "") for font in run.iterfind(f"{qn('a:rPr')}/*")}
    text = re.sub("[\uf020-\uf0ff]+", lambda symbols: in_unicode(symbols[0], fonts.get(qn("a:sym"), "")), text)
    return in_unicode(text, fonts.get(qn("a:latin"), ""))


def _with_address(text: str, address: str) -> str:
    return text if address.split("://")[-1].rstrip("/") in text else f"{text} ({address})"
