"""All that a plugin may import.

A plugin is a module named in the entry-point group `deskmate`. Its hooks only hand objects to the host:

    @hookimpl
    def deskmate_readers():
        return [Reader(suffixes=(".log",), read=read_log)]
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pluggy

from deskmate.errors import DeskmateError
from deskmate.text import decode

__all__ = ["Block", "DeskmateError", "Reader", "decode", "hookimpl", "table_rows"]

hookimpl = pluggy.HookimplMarker("deskmate")


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, list item or table row, in reading order."""

    text: str
    location: str = ""
    """As it is cited: "page 8". If empty, the heading above is cited instead."""
    heading_level: int = 0
    """1 for a top heading, more for those below it, 0 for other text."""


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]
    """Lower case, with the dot."""
    read: Callable[[bytes], Iterable[Block]]
    """Runs in a child process with a deadline. Raise DeskmateError("cause; fix") to refuse the file."""


def table_rows(rows: list[list[str]], *, has_heads: bool) -> list[Block]:
    """One block a row. Each cell carries its column's head, so that a row can be quoted alone."""
    heads = dict(enumerate(rows[0])) if has_heads and len(rows) > 1 else {}
    return [
        Block(
            " | ".join(
                f"{heads[i].rstrip(':')}: {cell}" if heads.get(i) else cell for i, cell in enumerate(row) if cell
            )
        )
        for row in rows[1 if heads else 0 :]
    ]
