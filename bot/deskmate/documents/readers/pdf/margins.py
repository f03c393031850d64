"""Takes page numbers and running headers and footers off the pages."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from deskmate.documents.readers.pdf.page import Page, PdfLine, lines_of, phrases_of
from deskmate.text.dates import MONTH_START

_MARGIN = 0.12  # Of the page's height.
_MAX_LINES = 3
_PAGE_NUMBER = re.compile(r"(?i)(page|p\.|slide)?[\s|–-]*(\d{1,4})[\s|–-]*((of|/)\s*\d+|p ?a ?g ?e)?")
_COUNTED = re.compile(
    r"(?i)\b(week|day|lecture|lab|unit|module|session|chapter|problem|question|exercise|homework|hw|quiz|exam|part|step"
    rf"|assignment|{MONTH_START}[a-z]*)[\s.#]*$|\d[/.:-]$"
)


@dataclass(frozen=True)
class _Marginal:
    page: int
    line: PdfLine
    is_footer: bool


def strip_margins(pages: list[Page], body_size: float) -> dict[int, list[PdfLine]]:
    """Returns the first printing of each running line, by the index of its page."""
    repeats: defaultdict[tuple[bool, str], list[_Marginal]] = defaultdict(list)
    furniture: dict[int, _Marginal] = {}
    for index, page in enumerate(pages):
        for marginal in _marginals(index, page, body_size):
            if _is_page_number(marginal.line.text, page.number, pages[-1].number):
                furniture[id(marginal)] = marginal
            for wording in _wordings(marginal.line.text, page.number):
                repeats[marginal.is_footer, wording].append(marginal)
    kept: defaultdict[int, list[PdfLine]] = defaultdict(list)
    for group in repeats.values():
        usual = sorted(marginal.line.baseline for marginal in group)[len(group) // 2]
        level = [marginal for marginal in group if abs(marginal.line.baseline - usual) < 6]
        if len(level) >= max(2, min(0.4 * pages[-1].number, 5)):
            first = group[0]
            if id(first) not in furniture and not _PAGE_NUMBER.fullmatch(first.line.text):
                kept[first.page].append(first.line)
            furniture |= {id(marginal): marginal for marginal in [first, *level]}
    dropped = {id(word) for marginal in furniture.values() for word in marginal.line.words}
    for page in pages:
        page.words = [word for word in page.words if id(word) not in dropped]
    return kept


def _is_page_number(text: str, page: int, last: int) -> bool:
    if not (number := _PAGE_NUMBER.fullmatch(text)):
        return False
    # On page 3, "3/14" is a date unless there are 14 pages.
    return bool(number[1]) or (int(number[2]) == page and ("/" not in text or text.endswith(str(last))))


def _marginals(index: int, page: Page, body_size: float) -> Iterator[_Marginal]:
    """The lines near the top and bottom that a gap sets off from the rest."""
    lines = lines_of(phrases_of(word for word in page.words if not word.turned))
    for is_footer, inward in ((False, lines), (True, lines[::-1])):
        set_off = 0
        for count, line in enumerate(inward[:_MAX_LINES], 1):
            depth = (page.height - line.baseline if is_footer else line.baseline) / page.height
            # LaTeX prints the page's number well inside the sheet.
            margin = 2 * _MARGIN if is_footer and count == 1 and line.text == str(page.number) else _MARGIN
            if depth > margin or line.style.size > max(1.15 * body_size, 12.5) or _is_in_table(line, page):
                break
            gap = abs(inward[count].baseline - line.baseline) if count < len(inward) else page.height
            if (
                gap > 1.9 * line.style.size
                or depth < _MARGIN / 2
                or (depth < _MARGIN and _PAGE_NUMBER.fullmatch(line.text))
            ):
                set_off = count
        yield from (_Marginal(index, line, is_footer) for line in inward[:set_off])


def _is_in_table(line: PdfLine, page: Page) -> bool:
    return any(
        rule.start < line.baseline < rule.end and rule.end - rule.start > 60 and line.left < rule.at < line.right
        for rule in page.verticals
    )


def _wordings(text: str, page: int) -> Iterator[str]:
    """The text, and the text with each number that could count pages replaced by its distance from this page."""
    yield text
    for number in list(re.finditer(r"(?<!\d)\d{1,4}(?!\d)", text))[-8:]:
        if not _COUNTED.search(text[max(number.start() - 20, 0) : number.start()]):
            yield f"{text[: number.start()]}\0{int(number[0]) - page}\0{text[number.end() :]}"
