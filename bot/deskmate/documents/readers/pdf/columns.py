"""Puts a page's lines and ruled tables in reading order, column by column."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise
from statistics import median

from deskmate.documents.readers.pdf.grids import Grid
from deskmate.documents.readers.pdf.page import Box, PdfLine, Phrase, Word, lines_of, phrases_of

Column = list[PdfLine | Grid]
_GUTTERS_TRIED = 6
_MAX_DEPTH = 4
_DATED = re.compile(r"(\S+\s+){0,2}\S*\d")


def columns_of(phrases: list[Phrase], grids: list[Grid], depth: int = 0) -> Iterator[Column]:
    lines = lines_of(phrases)
    parts: Column = sorted(
        [*lines, *grids], key=lambda part: part.baseline if isinstance(part, PdfLine) else part.box.bottom
    )
    best: tuple[int, float, list[tuple[bool, Column]]] = (0, 0, [])
    for gutter in _gutters(lines) if depth < _MAX_DEPTH else []:
        stretches = [(crosses, list(group)) for crosses, group in groupby(parts, partial(_crosses, gutter=gutter))]
        verdicts = [(not crosses and _is_two_columns(stretch, gutter), stretch) for crosses, stretch in stretches]
        # An indent within a column also looks like a gutter, but only over part of the page.
        if (parted := sum(len(stretch) for is_parted, stretch in verdicts if is_parted)) > best[0]:
            best = parted, gutter, verdicts
    _, gutter, verdicts = best
    if parts and not verdicts:
        yield parts
    for is_parted, group in groupby(verdicts, key=lambda verdict: verdict[0]):
        stretch = [part for _, stretch in group for part in stretch]
        for side in _sides(stretch, gutter) if is_parted else _sides(stretch, float("inf"))[:1]:
            yield from columns_of(*side, depth + 1)


def find_listings(words: list[Word]) -> tuple[list[Grid], list[Word]]:
    """Sets a slide's boxes of code apart from the labels and arrows around them. Returns the other words too."""
    runs: list[list[Phrase]] = []
    for phrase in phrases_of(words):
        if runs and _carries_on_listing(runs[-1], phrase):
            runs[-1].append(phrase)
        else:
            runs.append([phrase])
    listings, others = [], []
    for run in runs:
        listed = [word for phrase in run for word in phrase.words]
        if run[-1].baseline - run[0].baseline > run[0].size / 2:
            left, right = min(phrase.left for phrase in run), max(phrase.right for phrase in run)
            listings.append(Grid(Box(left, run[0].baseline, right, run[-1].baseline), [listed]))
        else:
            others += listed
    return listings, others


def _carries_on_listing(run: list[Phrase], phrase: Phrase) -> bool:
    drop = (phrase.baseline - run[-1].baseline) / phrase.size
    is_near = run[0].left - 3 * phrase.size < phrase.left < run[-1].right + 8 * phrase.size
    return run[0].words[0].style.monospace and phrase.words[0].style.monospace and -0.3 < drop < 4 and is_near


def _gutters(lines: list[PdfLine]) -> list[float]:
    """Just left of where much text starts, away from the margin."""
    margin = min((line.left for line in lines), default=0)
    starts: Counter[int] = Counter()
    for phrase in (phrase for line in lines for phrase in line.phrases):
        if phrase.left > margin + 5 * phrase.size:
            starts[int(phrase.left) - 1] += len(phrase.text)
    return sorted(start for start, _ in starts.most_common(_GUTTERS_TRIED))


def _crosses(part: PdfLine | Grid, gutter: float) -> bool:
    if isinstance(part, Grid):
        return part.box.left < gutter - 8 and gutter < part.box.right
    return any(phrase.left < gutter < phrase.right for phrase in part.phrases)


def _sides(parts: Column, gutter: float) -> list[tuple[list[Phrase], list[Grid]]]:
    sides: list[tuple[list[Phrase], list[Grid]]] = [([], []), ([], [])]
    for part in parts:
        if isinstance(part, Grid):
            sides[part.box.right > gutter][1].append(part)
        else:
            for phrase in part.phrases:
                sides[phrase.right > gutter][0].append(phrase)
    return sides


def _is_two_columns(parts: Column, gutter: float) -> bool:
    """A table has gutters too, and reading it by columns would part each date from its row."""
    left, right = (lines_of(phrases) for phrases, _ in _sides(parts, gutter))
    if min(len(left), len(right)) < 2 or left[-1].baseline < right[0].baseline or right[-1].baseline < left[0].baseline:
        return False
    if _is_stored_apart(left, right):
        if any(sum(line.is_monospace for line in side) > len(side) / 2 for side in (left, right)):
            return True
        if _level_share(left, right) < 0.7 and not _is_dates(left):
            return True
        return not _is_dates(left) and all(median(len(line.words) for line in side) >= 4 for side in (left, right))
    if _flows(left) and _level_share(left, right) < 0.6 and not _is_dates(right):
        return True
    widths = [max(line.right for line in side) - min(line.left for line in side) for side in (left, right)]
    return _flows(left) and _flows(right) and min(widths) > 0.6 * max(widths) and not _starts_rows(left, right)


def _is_stored_apart(left: list[PdfLine], right: list[PdfLine]) -> bool:
    """Whether the file stores a side at a time, where a table would be stored a row at a time."""
    stored = sorted((line.words[0].order, side) for side, lines in enumerate((left, right)) for line in lines)
    stints = len(list(groupby(side for _, side in stored)))
    return stints == 2 or (stints <= 4 and min(len(left), len(right)) >= 3 * stints and not _starts_rows(left, right))


def _level_share(left: list[PdfLine], right: list[PdfLine]) -> float:
    """How many of the shorter side's lines have a line level with them on the other."""
    fewer, more = sorted((left, right), key=len)
    baselines = [line.baseline for line in more]
    return sum(
        bisect_left(baselines, line.baseline - 1.5) < bisect_left(baselines, line.baseline + 1.5) for line in fewer
    ) / len(fewer)


def _is_dates(lines: list[PdfLine]) -> bool:
    dated = [line for line in lines if _DATED.match(line.text) and len(line.phrases[0].words) <= 5]
    return len(dated) > 0.6 * len(lines)


def _flows(lines: list[PdfLine]) -> bool:
    wordy = [line for line in lines if len(line.phrases) == 1 and len(line.words) >= 4]
    in_sentences = [line for line in wordy if line.text[0].islower() or line.text.endswith((".", ",", ":", "?"))]
    # By length, because a displayed formula makes many short lines.
    is_wordy = sum(len(line.text) for line in wordy) >= 0.6 * sum(len(line.text) for line in lines)
    return len(lines) >= 3 and is_wordy and len(in_sentences) >= max(0.5 * len(wordy), 2)


def _starts_rows(left: list[PdfLine], right: list[PdfLine]) -> bool:
    """Whether entries keep starting level with each other, the left one with a date or after a gap."""
    starts = [
        line
        for above, line in pairwise(left)
        if not line.text[0].islower()
        and (line.baseline - above.baseline > 1.7 * line.style.size or _DATED.match(line.text))
    ]
    openings = [line for line in right if not line.text[0].islower()]
    return 2 <= len(starts) <= len(openings) and _level_share(starts, openings) > 0.9
