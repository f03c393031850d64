"""Plain text. Lines that an editor wrapped are joined again; all others stay apart."""

import re
from collections.abc import Iterator

from deskmate.documents.readers.captions import transcript_blocks
from deskmate.documents.readers.solutions import hide_solutions
from deskmate.plugin import Block, decode
from deskmate.text import printable
from deskmate.text.maths import with_readable_maths

_WRAPPED_CHARACTERS = 55


def read_plain(data: bytes) -> list[Block]:
    text = printable(decode(data))
    return hide_solutions(transcript_blocks(text) or _paragraphs(text))


def _paragraphs(text: str) -> Iterator[Block]:
    paragraph: list[str] = []
    start = 1
    for number, line in enumerate([*map(str.strip, text.split("\n")), ""], 1):
        if paragraph and not _continues(paragraph[-1], line):
            yield Block(with_readable_maths(" ".join(paragraph)), f"line {start}")
            paragraph = []
        if line:
            start = start if paragraph else number
            paragraph.append(line)


def _continues(above: str, line: str) -> bool:
    breaks_off = line[:1].islower() or (line and re.search(r"(,| (a|an|and|at|by|for|in|is|of|on|the|to))$", above))
    return bool(len(above) >= _WRAPPED_CHARACTERS and breaks_off)
