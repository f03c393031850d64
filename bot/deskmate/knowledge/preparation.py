"""From a reader's blocks to what is stored: passages, their language, and whether the whole looks secret."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from deskmate.errors import DeskmateError
from deskmate.knowledge.language import language_of
from deskmate.knowledge.readers.solutions import hide_solutions
from deskmate.knowledge.secrecy import looks_secret
from deskmate.knowledge.split import Passage, split
from deskmate.plugin import Block


@dataclass(frozen=True)
class Prepared:
    passages: list[Passage]
    language: str
    looks_secret: bool
    without_text: tuple[str, ...]


def prepare(path: PurePath, blocks: Sequence[Block]) -> Prepared:
    written = [block for block in blocks if block.text.strip()]
    shown = [block for block in written if not block.staff_only]
    is_all_solutions = bool(written) and all(_is_solution(block) for block in written)
    is_secret = is_all_solutions or looks_secret(path, [line for block in shown for line in block.text.splitlines()])
    if is_secret:
        # Its audience guards it, and staff who show it to students mean its solutions.
        marked = [replace(block, staff_only="") if _is_solution(block) else block for block in written]
    else:
        marked = hide_solutions(written)
    if not (passages := split(marked)):
        raise DeskmateError("it has no text that could be read; check that it is the right file")
    prose = "\n".join(block.text for block in shown or written if block.kind != "code")
    return Prepared(passages, language_of(prose), is_secret, _without_text(blocks))


def _is_solution(block: Block) -> bool:
    return block.staff_only.startswith("solution")


def _without_text(blocks: Sequence[Block]) -> tuple[str, ...]:
    characters: Counter[str] = Counter()
    for block in blocks:
        characters[block.location] += len(block.text.strip())
    return tuple(location for location, count in characters.items() if location and not count)
