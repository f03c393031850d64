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
from deskmate.plugin.blocks import Block
from deskmate.plugin.office import office_file
from deskmate.plugin.tables import table_rows
from deskmate.text import decode

__all__ = ["Block", "DeskmateError", "Reader", "decode", "hookimpl", "office_file", "table_rows"]

hookimpl = pluggy.HookimplMarker("deskmate")


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]
    """Lower case, with the dot."""
    read: Callable[[bytes], Iterable[Block]]
    """Runs in a child process with a deadline. Raise DeskmateError("cause; fix") to refuse the file."""
