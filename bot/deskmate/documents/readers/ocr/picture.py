"""Straightens a scan, and measures its ink and its rules."""

import math
from statistics import median

import cv2
import numpy as np

from deskmate.documents.readers.ocr.models import Corners, Pixels, find_lines, spell
from deskmate.documents.readers.pdf.page import Rule

_SURE = 0.9
_LEAST_SKEW = 0.15  # In degrees.


def length_and_height(corners: Corners) -> tuple[float, float]:
    return float(np.linalg.norm(corners[1] - corners[0])), float(np.linalg.norm(corners[3] - corners[0]))


def straightened(picture: Pixels) -> tuple[Pixels, list[Corners]]:
    """The picture with its text level and the right way up, and its lines."""
    lines = find_lines(picture)
    sides = [length_and_height(line) for line in lines]
    if sum(down for across, down in sides if down > 2 * across) > sum(
        across for across, down in sides if across > down
    ):
        picture, lines = _turned(picture, lines, 90)
    longest = sorted(lines, key=lambda line: -length_and_height(line)[0])[:15]
    if not longest:
        return picture, []
    if (upright := _confidence(picture, longest[:3])) < _SURE:
        flipped = [np.roll(line, 2, axis=0) for line in longest[:3]]
        if _confidence(picture, flipped) > max(upright + 0.1, _SURE):
            return _level(*_turned(picture, lines, 180))
    return _level(picture, lines)


def _confidence(picture: Pixels, lines: list[Corners]) -> float:
    letters = [letter for line in lines for letter in spell(picture, line) if letter.text.isalnum()]
    room = sum(length / height for length, height in map(length_and_height, lines))
    return sum(letter.confidence for letter in letters) / max(len(letters), 0.6 * room)


def _level(picture: Pixels, lines: list[Corners]) -> tuple[Pixels, list[Corners]]:
    """Even one degree moves the far end of a row by most of a line, and so a date to the wrong row."""
    ink = ink_of(picture)
    slopes = [math.degrees(math.atan2(*(line[1] - line[0])[::-1])) for line in lines if _is_long(line)]
    # Short lines are outlined as if level, so their slope is only where the search starts.
    guess = median(slopes) if slopes else 0.0
    ys, xs = np.nonzero(ink)
    ys, xs = ys[:: len(ys) // 60_000 + 1], xs[:: len(xs) // 60_000 + 1]

    def sharpness(angle: float) -> float:
        heights = ys * math.cos(math.radians(angle)) - xs * math.sin(math.radians(angle))
        return float(np.square(np.bincount(np.rint(heights - heights.min()).astype(int))).sum())

    angle = (
        max((round(guess, 1) + step / 10 for step in sorted(range(-30, 31), key=abs)), key=sharpness) if len(ys) else 0
    )
    return _turned(picture, lines, angle) if abs(angle) > _LEAST_SKEW else (picture, lines)


def _is_long(line: Corners) -> bool:
    length, height = length_and_height(line)
    return length > 5 * height


def _turned(picture: Pixels, lines: list[Corners], degrees: float) -> tuple[Pixels, list[Corners]]:
    height, width = picture.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    cosine, sine = abs(matrix[0, 0]), abs(matrix[0, 1])
    size = round(width * cosine + height * sine), round(width * sine + height * cosine)
    matrix[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    moved = [np.roll(line @ matrix[:, :2].T + matrix[:, 2], -round(degrees / 90), axis=0) for line in lines]
    turned = cv2.warpAffine(picture, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return turned, [line.astype(np.float32) for line in moved]


def ink_of(picture: Pixels) -> Pixels:
    """255 where something is printed, however unevenly the page is lit."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    if np.median(grey[::8, ::8]) < 90:
        grey = cv2.bitwise_not(grey)
    return cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 25)


def edges_of_bars(picture: Pixels, line_height: float) -> list[Rule]:
    """The top and bottom of each dark bar, like that behind a table's heads, which hides the rules there."""
    is_dark = (cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) < 110).astype(np.uint8)
    solid = cv2.morphologyEx(is_dark, cv2.MORPH_OPEN, np.ones((round(0.6 * line_height) | 1, 5), np.uint8))
    bars = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((1, round(8 * line_height) | 1), np.uint8))
    return [
        Rule(edge, left, left + width)
        for left, top, width, height, area in cv2.connectedComponentsWithStats(bars)[2][1:].tolist()
        if width > 8 * line_height and 0.6 * line_height < height < 4 * line_height and area > 0.7 * width * height
        for edge in (top, top + height)
    ]


def rules_in(ink: Pixels, shortest: float, thickest: float) -> tuple[list[Rule], Pixels]:
    """The horizontal rules, in pixels, and a mask of them. Transpose the ink for the vertical ones."""
    strokes = cv2.morphologyEx(np.ascontiguousarray(ink), cv2.MORPH_OPEN, np.ones((1, round(shortest) | 1), np.uint8))
    _, labels, measures, _ = cv2.connectedComponentsWithStats(strokes)
    is_thin = measures[:, cv2.CC_STAT_AREA] <= thickest * measures[:, cv2.CC_STAT_WIDTH]
    is_thin[0] = False  # The background.
    rules = [Rule(top + height / 2, left, left + width) for left, top, width, height, _ in measures[is_thin].tolist()]
    return rules, is_thin[np.asarray(labels, np.int32)]
