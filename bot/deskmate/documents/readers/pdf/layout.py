"""Turns pages of placed words into blocks."""

import re
from collections.abc import Iterator
from itertools import groupby

from deskmate.documents.readers.pdf.aligned import Printed, find_aligned
from deskmate.documents.readers.pdf.columns import columns_of, find_listings
from deskmate.documents.readers.pdf.grids import Grid, find_grids
from deskmate.documents.readers.pdf.headings import Heading, Rank, heading_of, is_slide, slide_title
from deskmate.documents.readers.pdf.heads import Heads
from deskmate.documents.readers.pdf.margins import strip_margins
from deskmate.documents.readers.pdf.page import (
    BULLET,
    NUMBERING,
    Page,
    PdfLine,
    Style,
    Table,
    Word,
    phrases_of,
    usual_style,
)
from deskmate.documents.readers.pdf.paragraphs import Code, Paragraph, paragraphs_of
from deskmate.documents.readers.pdf.wrapping import WordJoiner
from deskmate.plugin import Block

_Part = Paragraph | Code | Table | Printed
_SLIDE_TITLE = Rank(float("inf"))
_CONTINUED = re.compile(r"(?i)\bcont(inued|inúa|inuación|['’]?d|\.)")
_SHORT_VALUE = 70  # In characters. "Office: Room 12" is a fact, not a section.


def blocks_of(pages: list[Page], locations: list[str]) -> Iterator[Block]:
    body = _body_style([page for page in pages if not page.is_scanned] or pages)
    bodies = [usual_style(page.words) if page.is_scanned else body for page in pages]
    speller = WordJoiner(word for page in pages for word in page.words)
    running = strip_margins(pages, body.size)
    contents = [list(_page_parts(page, speller, own)) for page, own in zip(pages, bodies, strict=True)]
    headings = list(map(_headings, contents, pages, bodies))
    ranks = sorted({heading.rank for found in headings for heading in found.values()}, reverse=True)
    levels = {rank: level for level, rank in enumerate(ranks, 1)}
    heads, in_run_in, title = Heads(), False, ""
    for index, (parts, location) in enumerate(zip(contents, locations, strict=True)):
        if (
            not parts
            and not pages[index].left_out
            and index not in running
            and locations[index + 1 : index + 2] != [location]
        ):
            yield Block("", location)
        yield from (Block(line.text, location) for line in running.get(index, []) if _is_header(line, pages[index]))
        opens_page = True
        for place, part in enumerate(parts):
            if opens_page and isinstance(part, Paragraph) and len(part.lines) == 1:
                part = heads.last_row(part.lines[0]) or part
            if isinstance(part, Table):
                yield from heads.rows(part, location, title, opens_page=opens_page)
                opens_page, title = False, ""
                continue
            title = part.text if isinstance(part, Paragraph) and len(part.words) < 9 else ""
            if not _stands_within_table(part, bodies[index]):
                heads.forget()
            if isinstance(part, Code):
                yield Block(part.text, location, kind="code")
            elif isinstance(part, Printed):
                yield from (Block(line.text, location) for line in part.lines)
            elif (heading := headings[index].get(place)) and (in_run_in or not _is_fact(part, heading)):
                yield from _headed(part, heading, levels[heading.rank], location, speller)
                in_run_in = heading.length < len(part.words)
            else:
                is_item = BULLET.match(part.text) or NUMBERING.match(part.text)
                yield Block(speller.text(part.words), location, kind="item" if is_item else "text")
        yield from (Block(line.text, location) for line in running.get(index, []) if not _is_header(line, pages[index]))
        yield from (Block("", location, left_out=what) for what in dict.fromkeys(pages[index].left_out))
        yield from (Block(comment, location, staff_only="comments") for comment in pages[index].comments)


def _stands_within_table(part: _Part, body: Style) -> bool:
    """Whether a table may go on after this, as it does after a footnote or "Table 1 (continued)"."""
    if not isinstance(part, Paragraph):
        return False
    return part.style.size < 0.9 * body.size or bool(len(part.words) < 9 and _CONTINUED.search(part.text))


def _is_header(line: PdfLine, page: Page) -> bool:
    return line.baseline < page.height / 2


def _body_style(pages: list[Page]) -> Style:
    words = [word for page in pages for word in page.words]
    usual = usual_style(words)
    # Where small type in long tables outweighs the prose, the prose would otherwise look like headings.
    prose = [
        word for page in pages for phrase in phrases_of(page.words) if len(phrase.words) > 9 for word in phrase.words
    ]
    return usual_style(prose) if len(prose) > 0.15 * len(words) else usual


def _page_parts(page: Page, speller: WordJoiner, body: Style) -> Iterator[_Part]:
    grids, words = find_grids(page, speller)
    level = [word for word in words if not word.turned]
    if is_slide(page):
        listings, level = find_listings(level)
        grids += listings
    for part in _parts(level, grids, page, speller, body):
        # Stray bullets, and the pieces of a formula's brackets.
        if not isinstance(part, Paragraph) or any(map(str.isalnum, part.text)):
            yield part
    # Watermarks and the labels of axes would break into a sentence if they were read in place.
    if turned := [PdfLine(phrases_of([word])) for word in words if word.turned]:
        yield Printed(turned)


def _parts(words: list[Word], grids: list[Grid], page: Page, speller: WordJoiner, body: Style) -> Iterator[_Part]:
    for column in columns_of(phrases_of(words), grids):
        ends = sorted(part.right for part in column if isinstance(part, PdfLine))
        edge = ends[int(len(ends) * 0.9)] if ends else 0
        for _, group in groupby(column, key=type):
            stretch = list(group)
            lines = [part for part in stretch if isinstance(part, PdfLine)]
            for _, found in groupby(find_aligned(lines, page.horizontals, speller), key=type):
                pieces = list(found)
                yield from paragraphs_of([piece for piece in pieces if isinstance(piece, PdfLine)], edge, body)
                yield from (piece for piece in pieces if not isinstance(piece, PdfLine))
            for grid in (part for part in stretch if isinstance(part, Grid)):
                if isinstance(grid.content, Table):
                    yield grid.content
                else:
                    for cell in grid.content:
                        yield from _parts(cell, [], page, speller, body)


def _headings(parts: list[_Part], page: Page, body: Style) -> dict[int, Heading]:
    """By their place among the parts. A slide's title is moved to the front."""
    paragraphs = {place: part for place, part in enumerate(parts) if isinstance(part, Paragraph)}
    if not is_slide(page):
        found = {place: heading_of(part, paragraphs.get(place + 1), body) for place, part in paragraphs.items()}
        return _without_lists({place: heading for place, heading in found.items() if heading}, paragraphs)
    if not (title := slide_title(list(paragraphs.values()), page)):
        return {}
    parts.sort(key=lambda part: part is not title)
    return {0: Heading(_SLIDE_TITLE, len(title.words))}


def _without_lists(headings: dict[int, Heading], paragraphs: dict[int, Paragraph]) -> dict[int, Heading]:
    """Three lines of one rank with nothing under them are an address or a list in bold."""
    alone = [place for place, heading in headings.items() if heading.length == len(paragraphs[place].words)]
    runs = groupby(enumerate(alone), key=lambda pair: (pair[1] - pair[0], headings[pair[1]].rank))
    listed: set[int] = set()
    for _, group in runs:
        if len(run := [place for _, place in group]) >= 3:
            listed.update(run if NUMBERING.match(paragraphs[run[-1]].text) else run[1:-1])
    return {place: heading for place, heading in headings.items() if place not in listed}


def _is_fact(paragraph: Paragraph, heading: Heading) -> bool:
    value = " ".join(word.text for word in paragraph.words[heading.length :])
    if value and NUMBERING.match(paragraph.text):
        return len(value) < 3 * _SHORT_VALUE
    return 0 < len(value) < _SHORT_VALUE and not (value.endswith(".") and value.count(" ") > 1)


def _headed(paragraph: Paragraph, heading: Heading, level: int, location: str, speller: WordJoiner) -> Iterator[Block]:
    title = speller.text(paragraph.words[: heading.length], links=False)
    rest = speller.text(paragraph.words[heading.length :])
    yield Block(title.strip("❒❑–— ") if rest else title, location, heading_level=level)
    if rest:
        # A date or a weight must not be quoted without what it is for, so there the label also stays in its sentence.
        needs_label = len(rest) < _SHORT_VALUE or rest[0].islower() or re.search(r"\d", rest[:_SHORT_VALUE])
        yield Block(speller.text(paragraph.words) if needs_label else rest, location)
