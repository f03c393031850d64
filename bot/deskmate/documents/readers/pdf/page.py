"""What is printed on a page, whether a text layer or OCR told us. Units are points, from the top left."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

BULLET = re.compile(r"[•●○◦▪■□❒❑❖◆◊➢➤►▶‣✓✔✗✘☐☑☒∙·\ue000-\uf8ff]|[-–—*o§üØ](?=\s|$)")
NUMBERING = re.compile(r"\(?(\d{1,2}|[a-zA-Z]|[ivx]{2,4}|[IVX]{2,4})[.)](?=\s|$)|\d{1,2}\.(?=[A-Z])")
_COLUMN_GAP = 0.95  # Of the type size. The widest spaces of justified text are a little narrower.


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: Iterable[tuple[float, float]]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


class Rule(NamedTuple):
    """A drawn line. If it is horizontal, it lies at height `at` and runs from `start` to `end`."""

    at: float
    start: float
    end: float


class Style(NamedTuple):
    size: float
    bold: bool = False
    italic: bool = False
    monospace: bool = False
    underlined: bool = False
    coloured: bool = False


@dataclass(slots=True)
class Word:
    text: str
    left: float
    right: float
    baseline: float
    style: Style
    order: int
    """Its place in the order in which the file stores the page's words."""
    link: str = ""
    turned: bool = False
    """It runs across the rest of the page's text."""
    is_added: bool = False
    """It was typed onto the finished page, or into a field."""


@dataclass
class Page:
    width: float
    height: float
    words: list[Word]
    horizontals: list[Rule] = field(default_factory=list)
    verticals: list[Rule] = field(default_factory=list)
    number: int = 1
    is_scanned: bool = False
    """Its words come from OCR, so their sizes can be compared only with each other."""
    comments: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """What could not be read on the page, as in `Block.left_out`."""


@dataclass
class Phrase:
    """Words on one line with no wide gap between them."""

    words: list[Word]
    left: float
    right: float
    baseline: float
    size: float

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


@dataclass
class PdfLine:
    phrases: list[Phrase]

    @cached_property
    def words(self) -> list[Word]:
        return [word for phrase in self.phrases for word in phrase.words]

    @cached_property
    def text(self) -> str:
        return " ".join(phrase.text for phrase in self.phrases)

    @cached_property
    def style(self) -> Style:
        return usual_style(self.words)

    @cached_property
    def baseline(self) -> float:
        return max(self.phrases, key=lambda phrase: len(phrase.text)).baseline

    @property
    def starts_in_lower_case(self) -> bool:
        return self.text.lstrip('(“«"')[:1].islower()

    @property
    def left(self) -> float:
        return self.phrases[0].left

    @cached_property
    def right(self) -> float:
        return max(phrase.right for phrase in self.phrases)

    @cached_property
    def is_monospace(self) -> bool:
        # Comments and strings in another script fall back to a proportional font.
        latin = [word for word in self.words if word.text.isascii()] or self.words
        return self.words[0].style.monospace and all(word.style.monospace for word in latin)


@dataclass(frozen=True)
class Cell:
    text: str
    left: float
    right: float
    bold: bool = False


@dataclass
class Table:
    rows: list[list[Cell]]


def usual_style(words: Iterable[Word]) -> Style:
    styles: Counter[Style] = Counter()
    for word in words:
        styles[word.style] += len(word.text)
    return max(styles, key=styles.__getitem__, default=Style(0))


def is_marker(text: str) -> bool:
    return bool(BULLET.fullmatch(text) or NUMBERING.fullmatch(text))


def is_bold(words: Iterable[Word]) -> bool:
    return all(word.style.bold for word in words if any(map(str.isalnum, word.text)))


def phrases_of(words: Iterable[Word]) -> list[Phrase]:
    """Follows the stored order, which keeps raised and lowered symbols with their line."""
    phrases: list[Phrase] = []
    for word in words:
        size = word.style.size
        if phrases:
            last = phrases[-1]
            larger, gap = max(size, last.size), word.left - last.right
            if abs(word.baseline - last.baseline) < 0.5 * larger and -0.6 * larger < gap < _COLUMN_GAP * larger:
                last.words.append(word)
                last.right = max(last.right, word.right)
                if size > last.size:
                    last.baseline, last.size = word.baseline, size
                continue
        phrases.append(Phrase([word], word.left, word.right, word.baseline, size))
    return phrases


def lines_of(phrases: Iterable[Phrase]) -> list[PdfLine]:
    levels: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.baseline):
        if levels and phrase.baseline - levels[-1][0].baseline < 0.4 * min(phrase.size, levels[-1][0].size):
            levels[-1].append(phrase)
        else:
            levels.append([phrase])
    return [line for level in levels for line in _without_title(_joined(sorted(level, key=lambda phrase: phrase.left)))]


def _without_title(level: list[Phrase]) -> list[PdfLine]:
    """A title in much larger type is a line of its own, whatever happens to be level with it."""
    title = max(level, key=lambda phrase: phrase.size)
    others = [phrase for phrase in level if phrase is not title]
    if others and re.fullmatch(r"\D{4,}", title.text) and all(title.size > 1.3 * phrase.size for phrase in others):
        return [PdfLine([title]), PdfLine(others)]
    return [PdfLine(level)]


def _joined(level: list[Phrase]) -> list[Phrase]:
    """Joins pieces that the file stores apart, and a bullet to its item."""
    groups = [[level[0]]]
    for phrase in level[1:]:
        last = groups[-1][-1]
        is_stored_next = phrase.words[0].order == last.words[-1].order + 1
        reach = 3.5 if is_marker(last.text) and (is_stored_next or len(groups) == len(groups[0]) == 1) else 0.55
        if phrase.left - last.right < reach * min(phrase.size, last.size):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    return [
        Phrase(
            [word for phrase in group for word in phrase.words],
            group[0].left,
            max(phrase.right for phrase in group),
            group[-1].baseline,
            group[-1].size,
        )
        for group in groups
    ]


def joined_rules(rules: Iterable[Rule], gap: float = 2.5) -> list[Rule]:
    """Makes one rule of the pieces that are drawn for each cell or word. The result is sorted."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if levels and rule.at - levels[-1][0].at < 1.6:
            levels[-1].append(rule)
        else:
            levels.append([rule])
    joined = []
    for level in levels:
        first, *others = sorted(level, key=lambda rule: rule.start)
        for rule in others:
            if rule.start <= first.end + gap:
                first = first._replace(end=max(first.end, rule.end))
            else:
                joined.append(first)
                first = rule
        joined.append(first)
    return sorted(rule for rule in joined if rule.end - rule.start > 3)
