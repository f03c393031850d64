"""Turns a reader's blocks into what is stored: passages, their language, and any hold on the document."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from deskmate.documents.holding.holds import Hold
from deskmate.documents.holding.judge import Colours, Judge
from deskmate.documents.readers.solutions import SOLUTION_CELLS, SOLUTIONS, hide_solutions
from deskmate.documents.split import NewPassage, Omission, omissions, split
from deskmate.errors import DeskmateError
from deskmate.plugin import Block
from deskmate.plugin.table_marks import SOLUTION_COLUMNS
from deskmate.text.language import language_of

SOLUTION_PARTS = (SOLUTIONS, SOLUTION_CELLS, SOLUTION_COLUMNS)


@dataclass(frozen=True)
class Prepared:
    passages: list[NewPassage]
    language: str
    hold: Hold | None
    left_out: list[Omission]


async def prepare(
    path: PurePath,
    blocks: Sequence[Block],
    judge: Judge | None,
    colours: Colours,
    *,
    always_hides_solutions: bool = False,
) -> Prepared:
    """Without a `judge` nothing is held, which is right for a post that students have read already."""
    written = [block for block in blocks if block.text.strip()]
    shown = [block for block in written if not block.staff_only]
    prose = "\n".join(block.text for block in shown or written if block.kind != "code")
    language, hold = await asyncio.to_thread(language_of, prose), None
    if written and all(map(_is_solution, written)):
        hold = Hold.SOLUTIONS
    elif judge and written:
        hold = await judge.hold_for(path, shown_lines(blocks), language, colours)
    kept = [block for block in blocks if block.text.strip() or block.left_out]
    if hold is Hold.SOLUTIONS and not always_hides_solutions:
        # The whole document is staff-only. Staff who publish it want its solutions shown, so they are not hidden again.
        marked = [replace(block, staff_only="") if _is_solution(block) else block for block in kept]
    else:
        marked = await asyncio.to_thread(hide_solutions, kept)
    left_out = omissions(kept)
    if not (passages := await asyncio.to_thread(split, marked)):
        only = f", only {' and '.join(dict.fromkeys(one.what for one in left_out))}" if left_out else ""
        raise DeskmateError(f"it has no text that could be read{only}; check that it is the right file")
    return Prepared(passages, language, hold, [*left_out, *_without_text(blocks)])


def shown_lines(blocks: Sequence[Block]) -> list[str]:
    """The lines by which a file is judged."""
    lines = (line.strip() for block in blocks if not block.staff_only for line in block.text.splitlines())
    return [line for line in lines if line]


def _is_solution(block: Block) -> bool:
    return block.staff_only in SOLUTION_PARTS


def _without_text(blocks: Sequence[Block]) -> list[Omission]:
    characters: Counter[str] = Counter()
    for block in blocks:
        characters[block.location] += len(block.text.strip() or block.left_out)
    return [Omission(location) for location, count in characters.items() if location and not count]
