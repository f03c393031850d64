"""What the layout of a text shows in any language: numbered tasks, bare answers, and rows that may name people."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from deskmate.documents.readers.colours import ColouredLine

_NUMBER = r"\(?\d{1,2}[a-z]?\s?[.)、:]"
_LABEL = r"(?:[QP]|№|第|[问問]题?)\s?\d{1,2}|[^\W\d]{4,12} (?:\d{1,2}|[IVX]{1,3})\s?(?:[.:()\[–-](?!\d\d\b[^ ])|$)"
_TASK = re.compile(rf"{_NUMBER}(?!\d)|{_LABEL}")
_BLANK_OR_POINTS = re.compile(r"_{4,}|[(\[]\s?\d+(?:[.,]\d)?\s?[^\W\d]{1,8}\.?\s?[)\]]")
_ADDRESS = re.compile(r"\S*(?:://|www\.|@)\S*")
_CHOICE = re.compile(r"\(?[a-eA-E][.)]\s")
_BARE_ANSWER = re.compile(r"(?<!\S)(?:Q ?)?\d{1,3}\s?[.):–-]\s?\(?(?:[A-Ea-e]|[TF]|True|False)\)?(?=[,;]|\s+\d|\s*$)")
_LEADER = re.compile(rf"^(?:{_NUMBER}|[-–•*])\s*")
_WORD = r"[^\W\d_][^\W\d_'’-]*(?:['’-][^\W\d_]+)*"
_PARTICLES = ("de", "da", "del", "van", "von", "der", "al", "bin", "di", "la")
_PERSONAL_CODE = re.compile(r"[A-Za-z]{0,3}\d{6,10}|[\w.+-]+@[\w.-]+")
_OPENING_LINES = 40


def task_lines(lines: Sequence[str]) -> list[int]:
    """The indexes of the lines that are numbered or labelled like a task, or that ask something."""
    return [index for index, line in enumerate(lines) if _TASK.match(line) or asks(line)]


def asks(line: str) -> bool:
    """Whether the line has a question mark, a blank to fill in, or points in brackets."""
    return "?" in line or "？" in line or has_blank_or_points(line)


def has_blank_or_points(line: str) -> bool:
    return bool(_BLANK_OR_POINTS.search(line))


def is_choice(line: str) -> bool:
    return bool(_CHOICE.match(line))


def is_question_sheet(lines: Sequence[str]) -> bool:
    """Whether tasks begin early and make up a good part of the opening."""
    opening = [line for line in lines if not is_choice(line)][:_OPENING_LINES]
    return len(task_lines(opening)) >= max(2, len(opening) / 8)


def is_answer_list(lines: Sequence[str]) -> bool:
    """Whether the text is mostly of the form "1. B  2. D"."""
    opening = lines[:_OPENING_LINES]
    return sum(len(_BARE_ANSWER.findall(line)) for line in opening) >= max(4, len(opening) / 2)


def answers_in_colour(lines: Sequence[ColouredLine], *, is_work: bool, is_lecture: bool) -> bool:
    """Whether most tasks have coloured text in them or below them.

    Outside graded work a task must be numbered, and in a lecture, whose points are numbered too, it must also ask.
    """
    starts = [
        index
        for index in task_lines([line.text for line in lines])
        if not (line := lines[index]).is_all_coloured
        and (is_work or (_TASK.match(line.text) and (asks(line.text) or not is_lecture)))
    ]
    answered = sum(
        any(map(_has_coloured_answer, lines[start:end]))
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False)
    )
    return answered >= max(2, len(starts) / 2)


def _has_coloured_answer(line: ColouredLine) -> bool:
    """Whether a line has coloured text other than a label, points, link or question, which may be only decoration."""
    coloured = _ADDRESS.sub("", _BLANK_OR_POINTS.sub("", line.coloured)).strip()
    if (
        _TASK.match(coloured)
        and line.text.startswith(coloured[:3])
        and not (line.is_all_coloured and coloured[0].isdigit())
    ):
        return False
    return any(map(str.isalnum, coloured)) and not asks(coloured)


def cells_of(line: str) -> list[str]:
    """The values of a table's row without their heads, or the parts of a line that was typed like a row."""
    if " | " in line:
        return [cell.partition(": ")[2] or cell for cell in line.split(" | ")]
    return [cell for cell in re.split(r"\s*(?:[,;:\t(]|\s[-–—]\s)\s*", _LEADER.sub("", line)) if cell]


def possible_names(line: str) -> list[str]:
    """What could be a person's name in the line's first cells. "Plate Tectonics" could, so a classifier decides."""
    cells = [cell for cell in cells_of(line) if not cell.isdigit()][:3]
    if " | " in line and cells and cells[0].islower() and cells[0].count(" ") == 1:
        cells[0] = cells[0].title()  # A table may be typed without capitals.
    leads = [_capitalised_start(cell) for cell in cells]
    names = [" ".join(lead) for lead in leads if len(lead) > 1]
    singles = [cell for cell, lead in zip(cells, leads, strict=True) if lead == [cell]]
    return [*names, *([" ".join(singles[:2])] if singles else [])][:2]


def has_personal_code(line: str) -> bool:
    """Whether one of the first cells is a student number or an email address."""
    return any(_PERSONAL_CODE.fullmatch(cell) for cell in [*cells_of(line)[:4], *line.split()[:1]])


def without_names(line: str, names: Sequence[str]) -> str:
    """The line with N for each name, so that a classifier goes by what is said of the people."""
    words = [re.escape(word) for name in names for word in name.split()]
    return re.sub(rf"(?i)\b(?:{'|'.join(words)})\b(?: (?:{'|'.join(words)})\b)*", "N", line) if words else line


def sentences_with_names(lines: Sequence[str], *, single_words_too: bool) -> Iterator[tuple[str, list[str]]]:
    """Each sentence with its runs of capitalised words. One that stands alone may be a first name, or a month."""
    for sentence in (part for line in lines for part in re.split(r"(?<=[.!?;])\s|。", line)):
        words = re.findall(rf"{_WORD}|\S", sentence)
        runs = [list(run) for is_name, run in groupby(words, lambda word: word.istitle() and len(word) > 1) if is_name]
        names = [" ".join(run[-2:]) for run in runs if len(run) > 1 or single_words_too]
        if names and len(words) > sum(map(len, runs)) + 2 and " | " not in sentence:
            yield sentence, names[:4]


def _capitalised_start(cell: str) -> list[str]:
    words: list[str] = []
    for word in (word.rstrip(",.") for word in cell.split()[:4]):
        # Scripts without capitals, such as Chinese and Arabic, have no lower case either.
        if not re.fullmatch(_WORD, word) or (word[0].islower() and not (words and word in _PARTICLES)):
            break
        words.append(word)
    return words
