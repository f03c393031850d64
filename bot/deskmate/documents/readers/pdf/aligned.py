"""Finds the tables that only the alignment of their text shows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from deskmate.documents.readers.pdf.page import Cell, PdfLine, Phrase, Rule, Table, is_bold
from deskmate.documents.readers.pdf.wrapping import WordJoiner, ends_open

_MAX_COLUMNS = 24
_MAX_WRAPPED_LINES = 12
_WEEK = re.compile(r"(?i)(week|wk|module|unit|session)\.? ?\d+:?$")
_DATE = re.compile(r"\(?([A-Z][a-z]{2,8}\.?,? ){0,2}\d")
_Extent = tuple[float, float]


@dataclass
class Printed:
    """Lines that are set out like a table whose rows are in doubt. They are kept as they are."""

    lines: list[PdfLine]


def find_aligned(lines: list[PdfLine], rules: list[Rule], speller: WordJoiner) -> Iterator[PdfLine | Table | Printed]:
    start = 0
    while start < len(lines):
        end, columns = _reach(lines, start)
        stretch = lines[start:end]
        if sum(len(line.phrases) > 1 for line in stretch) < 2 or _is_side_headed(stretch, columns):
            yield from stretch
        elif rows := _rows(stretch, columns, rules, lines[start - 1] if start else None):
            yield Table([_cells(row, columns, speller) for row in rows])
        else:
            yield Printed(stretch)
        start = end


def _reach(lines: list[PdfLine], start: int) -> tuple[int, list[_Extent]]:
    """How far the lines keep to the same columns, and where these are."""
    columns = [(phrase.left, phrase.right) for phrase in lines[start].phrases]
    end = start + 1
    if not 2 <= len(columns) <= _MAX_COLUMNS or lines[start].is_monospace:
        return end, columns
    widest = columns
    for index in range(start + 1, len(lines)):
        above, line = lines[index - 1], lines[index]
        drop = (line.baseline - above.baseline) / line.style.size
        wider = _widened(widest, line.phrases)
        if drop > 3.6 or index - end > _MAX_WRAPPED_LINES or not wider:
            break
        widest = wider
        # A lone phrase at the margin may be the next heading: it counts only if the table goes on below it.
        if len(line.phrases) > 1 or (index == end and drop < 2.2 and line.left > wider[0][1]):
            end, columns = index + 1, wider
        elif line.left < wider[0][1] and drop > 1.7 and (is_bold(line.words) or line.text.endswith(":")):
            break
    return end, columns


def _widened(columns: list[_Extent], phrases: list[Phrase]) -> list[_Extent] | None:
    """The columns with these phrases in them, unless one bridges a gutter."""
    result, taken = list(columns), set[int]()
    for phrase in phrases:
        touched = [i for i, (left, right) in enumerate(result) if phrase.left < right + 2 and left - 2 < phrase.right]
        if len(touched) > 1 or len(result) > _MAX_COLUMNS or taken & set(touched):
            return None
        if touched:
            left, right = result[touched[0]]
            result[touched[0]] = min(left, phrase.left), max(right, phrase.right)
            taken.add(touched[0])
        else:
            result.append((phrase.left, phrase.right))
    return sorted(result) if len(taken) >= min(len(phrases), 2) or (len(phrases) == 2 and taken) else None


def _column(phrase: Phrase, columns: list[_Extent]) -> int:
    return max(bisect_right(columns, (phrase.left, float("inf"))) - 1, 0)


def _is_side_headed(lines: list[PdfLine], columns: list[_Extent]) -> bool:
    """Prose with its headings in the margin."""
    side = [line.phrases[0] for line in lines if _column(line.phrases[0], columns) == 0]
    is_prose = sum(len(line.text) for line in lines) > 250 * len(side)
    return len(columns) == 2 and is_prose and not any(re.search(r"\d", phrase.text) for phrase in side)


def _rows(
    lines: list[PdfLine], columns: list[_Extent], rules: list[Rule], before: PdfLine | None
) -> list[list[PdfLine]] | None:
    keyed = [_column(line.phrases[0], columns) == 0 for line in lines]
    if all(keyed) and not any(len(line.phrases) == 1 or _wraps(above, line) for above, line in pairwise(lines)):
        return [[line] for line in lines]
    drops = [line.baseline - above.baseline for above, line in pairwise(lines)]
    ruled = [_is_ruled(above, line, columns, rules) for above, line in pairwise(lines)]
    tightest = max(min(drops), lines[0].style.size * 1.1)
    for breaks in (ruled, [drop > 1.25 * tightest for drop in drops]):
        rows = _parted(lines, breaks)
        if len(rows) > 2 and all(_is_one_row(row, columns) for row in rows):
            return rows
    # What is left is right only if every cell starts on its row's first line.
    hangs_above = before and before.left > columns[0][1] and lines[0].baseline - before.baseline < 1.1 * tightest
    if not keyed[0] or hangs_above or min(drops) < 0.9 * lines[0].style.size or _could_be_centred(keyed):
        return None
    breaks = [_starts_row(above, line, columns) for above, line in pairwise(lines)]
    rows = _parted(lines, breaks)
    nearer_next = any(
        not breaks[i] and breaks[i + 1] and drops[i] > 1.15 * drops[i + 1] for i in range(len(breaks) - 1)
    )
    # Text that wraps back to the margin, or on into the next row, is not in cells.
    spills = any(row[0].starts_in_lower_case and len(row[0].phrases) == 1 for row in rows) or any(
        ends_open(row[-1].text) for row in rows
    )
    return None if nearer_next or spills else rows


def _starts_row(above: PdfLine, line: PdfLine, columns: list[_Extent]) -> bool:
    if _column(line.phrases[0], columns):
        # A date in the second column starts a row although the week beside it is left blank.
        return len(line.phrases) > 1 and bool(re.search(r"\d", line.phrases[0].text)) and not line.starts_in_lower_case
    return bool(_column(above.phrases[0], columns)) or not _wraps(above, line)


def _wraps(above: PdfLine, line: PdfLine) -> bool:
    """Whether the line's first cell carries on the one above it."""
    upper, lower = above.phrases[0].text, line.phrases[0].text
    if _WEEK.match(upper) and not _WEEK.match(lower) and _DATE.match(lower):
        return True
    is_lesser = line.starts_in_lower_case or lower.startswith("(")
    is_mid_sentence = upper.count(" ") > 3 and all(phrase.text[0].islower() for phrase in line.phrases)
    return (is_lesser and len(line.phrases) < len(above.phrases)) or is_mid_sentence or ends_open(upper)


def _could_be_centred(keyed: list[bool]) -> bool:
    """Whether each first cell could as well stand in the middle of its row's lines."""
    runs = [len(run) for run in "".join("|" if is_keyed else "." for is_keyed in keyed).split("|")]
    above = runs[0]
    for run in runs[1:]:
        if (above := run - above) < 0:
            return False
    return above == 0 and not all(keyed)


def _is_ruled(above: PdfLine, line: PdfLine, columns: list[_Extent], rules: list[Rule]) -> bool:
    between = rules[bisect_left(rules, (above.baseline,)) : bisect_left(rules, (line.baseline - line.style.size / 2,))]
    return any(rule.start < columns[0][1] and columns[-1][0] < rule.end for rule in between)


def _parted(lines: list[PdfLine], breaks: list[bool]) -> list[list[PdfLine]]:
    rows = [[lines[0]]]
    for line, is_break in zip(lines[1:], breaks, strict=True):
        if is_break:
            rows.append([])
        rows[-1].append(line)
    return rows


def _is_one_row(lines: list[PdfLine], columns: list[_Extent]) -> bool:
    keys = [line for line in lines if _column(line.phrases[0], columns) == 0]
    shapes = [re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", line.phrases[0].text)) for line in keys]
    if len(keys) == 2 and _wraps(*keys):
        return True
    paired = [line for line in keys if len(line.phrases) > 1 and not line.text[0].islower()]
    return len(keys) <= 3 and len(paired) <= 1 and len(set(shapes)) == len(shapes)


def _cells(lines: list[PdfLine], columns: list[_Extent], speller: WordJoiner) -> list[Cell]:
    contents: list[list[PdfLine]] = [[] for _ in columns]
    for phrase in (phrase for line in lines for phrase in line.phrases):
        contents[_column(phrase, columns)].append(PdfLine([phrase]))
    return [
        Cell(speller.cell(cell, right - left), left, right, is_bold(word for line in cell for word in line.words))
        for cell, (left, right) in zip(contents, columns, strict=True)
    ]
