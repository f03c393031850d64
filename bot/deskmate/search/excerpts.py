"""Joins ranked lines into excerpts: runs of lines that can be read alone, best first.

This sets how long a quote is and which lines it takes in. rerank.py scores the lines, and answering/quote.py chooses
among the excerpts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deskmate.documents.passages import Line, Pages, Place, runs_of
from deskmate.documents.split import LineKind
from deskmate.search.other_items import ASKED_PROBLEM
from deskmate.search.rerank import RankedLine

QUOTE_CHARACTERS = 500
_ROUNDS = (QUOTE_CHARACTERS, 1000, 2000, 3000)  # Each round adds lines up to this total length.
_LENGTH_COST = 0.5
_WORTH_QUOTING, _RIVAL_FIGURE_FROM = 0.05, 0.5  # As shares of the best line's chance.
_TO_THE_POINT = 0.7  # As a share of the best line's coverage of the question's terms.
_POINTS_BACK = re.compile(
    r"(?i)\W*(it|its|they|these|those|this(?! (course|class|semester|syllabus))|that|such|he|she|however|otherwise"
    r"|but|instead|then|after (that|this)|if (so|not))\b"
)
_QUALIFIES = re.compile(r"(?i)\W*(however|but|unless|except|(the only |no |an? )?exceptions?|otherwise|update)\b")


@dataclass(frozen=True)
class Excerpt:
    lines: Sequence[Line]
    chance: float
    is_leading: bool
    """Whether the excerpt is from the first round, and so fits into the quote."""


def excerpts(ranked: Sequence[RankedLine], pages: Pages) -> list[Excerpt]:
    chances = {entry.line.place: entry.chance for entry in ranked}
    by_worth = [ranked[0], *sorted(ranked[1:], key=lambda entry: -entry.chance / len(entry.line.text) ** _LENGTH_COST)]
    best = with_context(ranked[0].line, pages)[-1].place
    taken: set[Place] = set()
    length = 0
    found: list[Excerpt] = []
    for limit in _ROUNDS:
        is_leading = not found
        chosen: list[Line] = []
        for entry in by_worth:
            if entry.line.place in taken or (is_leading and not _is_worth_quoting(entry, ranked[0])):
                continue
            needed = [line for line in with_context(entry.line, pages) if line.place not in taken]
            size = sum(len(line.text) + 2 for line in needed)
            if length + size <= limit or not taken:
                chosen += needed
                taken.update(line.place for line in needed)
                length += size
        runs = [Excerpt(run, sum(chances.get(line.place, 0) for line in run), is_leading) for run in runs_of(chosen)]
        found += sorted(runs, key=lambda run: (best not in {line.place for line in run.lines}, -run.chance))
    return found


def without_other_tasks(question: str, lines: Sequence[Line]) -> Sequence[Line]:
    """Only the list item "3.", if problem 3 is asked about and is among the lines. Its neighbours would mislead."""
    asked = ASKED_PROBLEM.findall(question)
    starts = [index for index, line in enumerate(lines) if line.kind is not LineKind.MORE]
    own = [index for index in starts if len(asked) == 1 and re.match(rf"\(?{asked[0]}[.)] ", lines[index].text)]
    if len(own) != 1:
        return lines
    later = (index for index in starts if index > own[0] and re.match(r"\(?\d+[.)] ", lines[index].text))
    return lines[own[0] : next(later, None)]


def _is_worth_quoting(entry: RankedLine, best: RankedLine) -> bool:
    """Whether a line may join the best one. One with another date or number could mislead, so it needs more."""
    if any(entry.features[name] > best.features[name] for name in ("names_another_item", "is_other_exam")):
        return False
    is_rival_figure = entry.features["offers_wanted"] > 0 and best.features["offers_wanted"] > 0
    is_off_the_point = entry.features["coverage"] < _TO_THE_POINT * best.features["coverage"]
    return (
        entry.chance >= (_RIVAL_FIGURE_FROM if is_rival_figure and is_off_the_point else _WORTH_QUOTING) * best.chance
    )


def with_context(line: Line, pages: Pages) -> list[Line]:
    """A line with the neighbours that it needs: what it refers back to, what it introduces, or an exception to it."""
    above, below = pages.beside(line, -1), pages.beside(line, 1)
    if below and line.kind is LineKind.HEADING and _repeats(below, line):
        return with_context(below, pages)
    lines = [line]
    if above and (_POINTS_BACK.match(line.text) or _leads_in(above)) and not _repeats(line, above):
        lines.insert(0, above)
    if below and (_QUALIFIES.match(below.text) or _leads_in(line)):
        lines.append(below)
    return lines


def _repeats(line: Line, label: Line) -> bool:
    """Whether a line starts with the heading above it, as happens with a bold label that opens a paragraph."""
    return line.kind is not LineKind.HEADING and line.text.startswith(label.text)


def _leads_in(line: Line) -> bool:
    return line.kind is LineKind.HEADING or line.text.endswith((":", "?"))
