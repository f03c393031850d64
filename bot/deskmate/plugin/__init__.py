"""All that a plugin may import.

A plugin is a module named in the entry-point group `deskmate`. Its hooks only hand objects to the host:

    @hookimpl
    def deskmate_readers():
        return [Reader(suffixes=(".log",), read=read_log)]
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pluggy
from numpy.typing import NDArray

from deskmate.errors import DeskmateError
from deskmate.plugin.blocks import Block
from deskmate.plugin.office import office_file
from deskmate.plugin.tables import table_rows
from deskmate.text import decode

__all__ = [
    "Block",
    "DeskmateError",
    "IndexKind",
    "Metric",
    "Reader",
    "Vectors",
    "decode",
    "hookimpl",
    "office_file",
    "table_rows",
]

hookimpl = pluggy.HookimplMarker("deskmate")

Metric = Literal["cosine", "l2", "dot"]
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Reader:
    suffixes: tuple[str, ...]
    """Lower case, with the dot."""
    read: Callable[[bytes], Iterable[Block]]
    """Runs in a child process with a deadline. Raise DeskmateError("cause; fix") to refuse the file."""


@dataclass(frozen=True)
class IndexKind:
    name: str
    """As the `index` setting names it."""
    build: Callable[[Vectors, Metric], bytes]
    """From a matrix with a row for each passage. The host stores the result."""
    load: Callable[[bytes], Callable[[Vectors, int], Sequence[int]]]
    """Gives a function from a vector and a count to the numbers of that many near rows."""
