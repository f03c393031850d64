"""Reads the words in a picture of a page."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean, median

import cv2
import numpy as np
from PIL import Image

from deskmate.documents.readers.ocr.models import Corners, Letter, Pixels, spell
from deskmate.documents.readers.ocr.picture import edges_of_bars, ink_of, length_and_height, rules_in, straightened
from deskmate.documents.readers.pdf.page import Page, Rule, Style, Word, joined_rules
from deskmate.text.dates import SHORT_MONTHS

_BODY_SIZE = 11.0  # A picture has no units, so its usual type is taken to be this many points.
_LEAST_CONFIDENCE = 0.75
_MOST_UNREAD = 0.2  # Of the length of a page's lines.
_WIDE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
# The model has most letters of Greek and Vietnamese, and silently leaves out the others.
_HALF_KNOWN = re.compile(r"[Α-ω]{3}|[α-ω][a-z]+[α-ω]|[a-z]{2}[α-ω][α-ωµ]|[ơưƠƯ]")
_LOST_SPACE = re.compile(r"[a-z]{2}(,(?=[A-Za-z]{2})|\.(?=[A-Z][a-z]))")
_MONTH_AND_DAY = re.compile(rf"\b((?:{'|'.join(SHORT_MONTHS).title()})[a-z]{{0,6}}\.?)(?=\d\d?\b)")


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
        return Page(image.width, image.height, [], left_out=["a picture"])
    ink, height = ink_of(picture), median(length_and_height(line.corners)[1] for line in lines)
    horizontals, across = rules_in(ink, 1.8 * height, 0.25 * height)
    verticals, down = rules_in(ink.T, 1.5 * height, 0.25 * height)
    # Rules are rubbed out, but not where a letter's stroke crosses them.
    ink[across | down.T] = 0
    ink |= cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((round(0.2 * height) | 1, 1), np.uint8)) * across
    horizontals.sort()
    words = [word for line in lines for word in _words(line, ink, horizontals)]
    horizontals += edges_of_bars(picture, height)
    page = _in_points(Page(picture.shape[1], picture.shape[0], words, horizontals, verticals))
    return replace(page, left_out=["handwriting or unclear lines"] if unread else [])


def _words(line: _Line, ink: Pixels, rules: list[Rule]) -> list[Word]:
    left, top = np.maximum(line.corners.min(axis=0), 0).astype(int).tolist()
    right, bottom = line.corners.max(axis=0).astype(int).tolist()
    own = ink[top:bottom, left:right]
    if not own.size:
        return []
    baseline, size = _baseline_and_size(own, line.text)
    inked = np.flatnonzero(own[max(round(baseline - 0.7 * size), 0) : round(baseline) + 1].any(axis=0))
    high, low = (bisect_left(rules, (top + baseline - rise * size,)) for rise in (0.44, 0.16))
    groups = _spellings(line)
    cuts = [(before[-1].place + after[0].place) / 2 * (right - left) for before, after in pairwise(groups)]
    words = []
    for letters, (start, end) in zip(groups, pairwise([0, *cuts, right - left]), strict=True):
        columns = inked[np.searchsorted(inked, start) : np.searchsorted(inked, end)].tolist() or [start, end]
        places = [left + letter.place * (right - left) for letter in letters]
        struck = [any(rule.start <= place <= rule.end for rule in rules[high:low]) for place in places]
        text = "".join(letter.text for letter in letters).strip("|")
        if text and sum(struck) < len(struck) / 2:
            text = _MONTH_AND_DAY.sub(r"\1 ", text)
            words.append(Word(text, left + columns[0], left + columns[-1] + 1, top + baseline, Style(size), 0))
    return words


def _baseline_and_size(ink: Pixels, text: str) -> tuple[float, float]:
    """From where most letters end, because a few hang lower and the neighbouring lines reach in."""
    height = len(ink)
    marks = cv2.connectedComponentsWithStats(np.ascontiguousarray(ink))[2][1:]
    tops, bottoms = marks[:, cv2.CC_STAT_TOP], marks[:, cv2.CC_STAT_TOP] + marks[:, cv2.CC_STAT_HEIGHT]
    are_letters = (tops < 0.62 * height) & (bottoms > 0.45 * height) & (bottoms - tops > 0.15 * height)
    if not are_letters.any():
        return 0.75 * height, 0.8 * height
    baseline = float(np.percentile(bottoms[are_letters], 40))
    tallest = baseline - float(np.percentile(tops[are_letters], 8))
    has_tall_letters = len(re.findall(r"[^acegimnopqrstuvwxyz\W]", text)) > 0.08 * len(text)
    return baseline, max(tallest / (0.72 if has_tall_letters else 0.58), height / 2.5)


def _spellings(line: _Line) -> list[list[Letter]]:
    """Parted at spaces, and at wide gaps where the model saw none."""
    groups: list[list[Letter]] = [[]]
    widest = (1.6 if _WIDE.search(line.text) else 1.0) / line.room
    unspaced = {match.end() for match in _LOST_SPACE.finditer(line.text)}
    for index, letter in enumerate(line.letters):
        if letter.text.isspace() or index in unspaced or (groups[-1] and letter.place - groups[-1][-1].place > widest):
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
    return Page(page.width * scale, page.height * scale, words, horizontals, verticals, is_scanned=True)
