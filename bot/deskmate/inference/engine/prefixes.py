"""The books on llama.cpp's memory: which sequence holds which tokens, and which of those that rest goes first.

The cache of prompt prefixes is made of sequences that rest in the same memory as those that run. A copy shares its
source's cells, so it takes no time, and the system prompt is held once for all passages.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count


@dataclass(frozen=True)
class Copy:
    source: int
    target: int
    length: int


@dataclass(frozen=True)
class Cut:
    sequence: int
    length: int


@dataclass(eq=False)
class Strand:
    """One of llama.cpp's sequences."""

    id: int
    adapter: str | None
    tokens: list[int] = field(default_factory=list)
    cells: list[int] = field(default_factory=list)
    expires_at: float = math.inf


def common_length(left: Sequence[int], right: Sequence[int]) -> int:
    low, high = 0, min(len(left), len(right))
    while low < high:  # Slices compare at the speed of C.
        middle = (low + high + 1) // 2
        low, high = (middle, high) if left[low:middle] == right[low:middle] else (low, middle - 1)
    return low


class Prefixes:
    def __init__(self, sequences: int, cells: int, *, can_cut: bool) -> None:
        """The state of a recurrent model cannot be cut back, so there a strand serves whole or not at all."""
        self.cells, self.can_cut = cells, can_cut
        self.resting: list[Strand] = []
        """The least recently used first."""
        self.running: list[Strand] = []
        self.changes: list[Copy | Cut] = []
        """For the runner to carry out before it decodes, and then to clear."""
        self._free = list(reversed(range(sequences)))
        self._holders = Counter[int]()
        self._numbers = count()

    @property
    def used_cells(self) -> int:
        return len(self._holders)

    def longest(self, adapter: str | None, tokens: list[int]) -> tuple[Strand | None, int]:
        best: tuple[Strand | None, int] = None, 0
        for strand in (*self.resting, *self.running):
            length = common_length(strand.tokens, tokens) if strand.adapter == adapter else 0
            if length > best[1] and (self.can_cut or length == len(strand.tokens)):
                best = strand, length
        return best

    def begin(self, adapter: str | None, tokens: list[int], room: int) -> Strand | None:
        """A running strand with as many of the tokens as are known, if there is `room` for all that are to come."""
        source, length = self.longest(adapter, tokens)
        held = {cell for strand in self.running for cell in strand.cells} | {*(source.cells[:length] if source else ())}
        if len(held) + room - length > self.cells:
            return None
        if source in self.resting and source and length >= len(source.tokens) * 0.8:  # Not for its system prompt alone.
            self.resting.append(self.resting.pop(self.resting.index(source)))
        self.running.append(strand := self._copy(source, length, adapter))
        while self.used_cells + room - length > self.cells:
            self.drop(self.resting[0])
        return strand

    def extend(self, strand: Strand, tokens: Sequence[int]) -> None:
        cells = [next(self._numbers) for _ in tokens]
        strand.tokens += tokens
        strand.cells += cells
        self._holders.update(cells)

    def cut(self, strand: Strand, length: int) -> None:
        if length < len(strand.tokens):
            self.changes.append(Cut(strand.id, length))
            for cell in strand.cells[length:]:
                self._holders[cell] -= 1
                if not self._holders[cell]:
                    del self._holders[cell]
            del strand.tokens[length:], strand.cells[length:]

    def keep(self, strand: Strand, length: int, expires_at: float = math.inf) -> None:
        """Lets the first tokens of a running strand rest, unless they do."""
        tokens = strand.tokens[:length]
        for other in sorted(self.resting, key=lambda other: len(other.tokens)):
            serves = other.tokens[:length] == tokens if self.can_cut else other.tokens == tokens
            if serves and other.adapter == strand.adapter and other.expires_at >= expires_at:
                self.resting.append(self.resting.pop(self.resting.index(other)))
                return
        kept = self._copy(strand, length, strand.adapter)
        kept.expires_at = expires_at
        self.resting.append(kept)

    def drop(self, strand: Strand) -> None:
        self.cut(strand, 0)
        (self.resting if strand in self.resting else self.running).remove(strand)
        self._free.append(strand.id)

    def expire(self, now: float) -> None:
        for strand in [strand for strand in self.resting if strand.expires_at <= now]:
            self.drop(strand)

    def _copy(self, source: Strand | None, length: int, adapter: str | None) -> Strand:
        if not self._free:
            self.drop(next(strand for strand in self.resting if strand is not source))
        strand = Strand(self._free.pop(), adapter)
        if source and length:
            self.changes.append(Copy(source.id, strand.id, length))
            strand.tokens, strand.cells = source.tokens[:length], source.cells[:length]
            self._holders.update(strand.cells)
        return strand
