"""Reads the words in a picture of a page."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

import cv2
import numpy as np
from PIL import Image

from deskmate.knowledge.readers.ocr_models import Corners, Letter, Pixels, spell
from deskmate.knowledge.readers.ocr_picture import ink_of, length_and_height, rules_in, straightened
from deskmate.knowledge.readers.pdf_page import Page, Rule, Style, Word, joined_rules

_BODY_SIZE = 11.0  # A picture has no units, so its usual type is taken to be this many points.
_LEAST_CONFIDENCE = 0.75
_MOST_UNREAD = 0.2  # Of the length of a page's lines.
_WIDE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
# The model has most letters of Greek and Vietnamese, and silently leaves out the others.
_HALF_KNOWN = re.compile(r"[Α-ω]{3}|[α-ω][a-z]+[α-ω]|[ơưƠƯ]")
_MONTH_AND_DAY = re.compile(r"\b((?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?)(?=\d{1,2}\b)")


@dataclass
class _Line:
    corners: Corners
    letters: list[Letter]

    @property
    def text(self) -> str:
        return "".join(letter.text for letter in self.letters)

    @property
    def room(self) -> float:
        """Its length, in heights."""
        length, height = length_and_height(self.corners)
        return length / height

    @property
    def is_read(self) -> bool:
        """For letters that it lacks the model gives nothing, and is sure of the spaces and commas between them."""
        printed = [letter for letter in self.letters if not letter.text.isspace()]
        if not printed or fmean(letter.confidence for letter in printed) < _LEAST_CONFIDENCE:
            return False
        places = [0, *(letter.place for letter in printed), 1]
        gaps = [(after - before) * self.room for before, after in pairwise(places)]
        is_sparse = len(printed) + len(_WIDE.findall(self.text)) < 0.7 * self.room - 0.5
        has_holes = max(gaps[0], gaps[-1]) > 1.6 or sum(gap for gap in gaps if gap > 1.8) > 0.35 * self.room
        return not (is_sparse or has_holes or _HALF_KNOWN.search(self.text) or "   " in self.text)


def read_words(image: Image.Image) -> Page | None:
    """None if there is writing, but not of a kind that the model can read."""
    picture, outlines = straightened(np.ascontiguousarray(np.asarray(image)[:, :, ::-1]))
    lines = [_Line(corners, spell(picture, corners)) for corners in sorted(outlines, key=lambda line: line[0, 1])]
    # Specks and parts of drawings are outlined too, but are not as long as a word.
    unread = sum(line.room for line in lines if line.room > 2 and not line.is_read)
    lines = [line for line in lines if line.is_read]
    if unread > _MOST_UNREAD * (unread + sum(line.room for line in lines)):
        return None
    if not lines:
        return Page(image.width, image.height, [])
    ink, height = ink_of(picture), median(length_and_height(line.corners)[1] for line in lines)
    horizontals, across = rules_in(ink, 1.8 * height, 0.25 * height)
    verticals, down = rules_in(ink.T, 1.5 * height, 0.25 * height)
    ink[cv2.dilate((across | down.T).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0] = 0
    words = [word for line in lines for word in _words(line, ink)]
    return _in_points(Page(picture.shape[1], picture.shape[0], words, horizontals, verticals))


def _words(line: _Line, ink: Pixels) -> list[Word]:
    left, top = np.maximum(line.corners.min(axis=0), 0).astype(int).tolist()
    right, bottom = line.corners.max(axis=0).astype(int).tolist()
    own = ink[top:bottom, left:right] > 0
    if not own.any():
        return []
    baseline, size = _baseline_and_size(own, line.text)
    inked = np.flatnonzero(own[max(round(baseline - 0.7 * size), 0) : round(baseline) + 1].any(axis=0))
    groups = _spellings(line)
    cuts = [(before[-1].place + after[0].place) / 2 * (right - left) for before, after in pairwise(groups)]
    words = []
    for letters, (start, end) in zip(groups, pairwise([0, *cuts, right - left]), strict=True):
        columns = inked[np.searchsorted(inked, start) : np.searchsorted(inked, end)].tolist() or [start, end]
        text = _MONTH_AND_DAY.sub(r"\1 ", "".join(letter.text for letter in letters)).strip("|")
        if text:
            words.append(Word(text, left + columns[0], left + columns[-1] + 1, top + baseline, Style(size), 0))
    return words


def _baseline_and_size(ink: Pixels, text: str) -> tuple[float, float]:
    rows = ink.sum(axis=1)
    baseline = int(np.flatnonzero(rows >= 0.35 * np.percentile(rows[rows > 0], 80))[-1]) + 1
    top = int(np.flatnonzero(rows > 0.04 * rows.max())[0])
    has_tall_letters = re.search(r"[^acegmnopqrsuvwxyz\W]", text)
    return baseline, max((baseline - top) / (0.73 if has_tall_letters else 0.53), len(rows) / 2.5)


def _spellings(line: _Line) -> list[list[Letter]]:
    """Parted at spaces, and at wide gaps where the model saw none."""
    groups: list[list[Letter]] = [[]]
    widest = (1.6 if _WIDE.search(line.text) else 1.0) / line.room
    for letter in line.letters:
        if letter.text.isspace() or (groups[-1] and letter.place - groups[-1][-1].place > widest):
            groups.append([])
        if not letter.text.isspace():
            groups[-1].append(letter)
    return [group for group in groups if group]


def _in_points(page: Page) -> Page:
    scale = _BODY_SIZE / median([word.style.size for word in page.words] or [_BODY_SIZE])
    horizontals, verticals = (
        joined_rules(Rule(*(value * scale for value in rule)) for rule in rules)
        for rules in (page.horizontals, page.verticals)
    )
    words = []
    for order, word in enumerate(page.words):
        # Measured sizes waver, and would make headings of ordinary lines.
        size = word.style.size * scale
        style = Style(_BODY_SIZE if 0.7 < size / _BODY_SIZE < 1.25 else max(2 * round(size / 2), 4))
        words.append(Word(word.text, word.left * scale, word.right * scale, word.baseline * scale, style, order))
    words = [word for word in words if not _is_struck(word, horizontals)]
    return Page(page.width * scale, page.height * scale, words, horizontals, verticals, is_scanned=True)


def _is_struck(word: Word, rules: list[Rule]) -> bool:
    size, margin = word.style.size, 0.3 * word.style.size
    through = rules[
        bisect_left(rules, (word.baseline - 0.42 * size,)) : bisect_left(rules, (word.baseline - 0.18 * size,))
    ]
    return any(rule.start < word.left + margin and word.right - margin < rule.end for rule in through)
