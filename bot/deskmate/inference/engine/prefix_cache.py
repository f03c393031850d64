"""Bookkeeping for llama.cpp's KV cache: which sequence holds which tokens, and which one is evicted next.

A cached prompt prefix is an idle sequence in the same memory as the running ones. A copy shares its source's cells, so
it takes no time, and the system prompt is stored once for all passages.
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
class KVSequence:
    """One of llama.cpp's sequences: its tokens, and the cache cell that holds each of them."""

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


class PrefixCache:
    def __init__(self, sequences: int, cells: int, *, can_cut: bool) -> None:
        """`can_cut` is false where a state cannot be truncated, so that a prefix must match in full."""
        self.cells, self.can_cut = cells, can_cut
        self.cached: list[KVSequence] = []
        """The least recently used first."""
        self.running: list[KVSequence] = []
        self.changes: list[Copy | Cut] = []
        """What has yet to be done to llama.cpp's memory. `LlamaContext.change` does it, and empties the list."""
        self._free = list(reversed(range(sequences)))
        self._holders = Counter[int]()
        self._numbers = count()

    @property
    def used_cells(self) -> int:
        return len(self._holders)

    def longest(self, adapter: str | None, tokens: list[int]) -> tuple[KVSequence | None, int]:
        best: tuple[KVSequence | None, int] = None, 0
        for sequence in (*self.cached, *self.running):
            length = common_length(sequence.tokens, tokens) if sequence.adapter == adapter else 0
            if length > best[1] and (self.can_cut or length == len(sequence.tokens)):
                best = sequence, length
        return best

    def begin(self, adapter: str | None, tokens: list[int], room: int) -> KVSequence | None:
        """Starts a sequence from the longest cached prefix of the tokens. None if `room` cells cannot be freed."""
        source, length = self.longest(adapter, tokens)
        held = {cell for sequence in self.running for cell in sequence.cells} | {
            *(source.cells[:length] if source else ())
        }
        if len(held) + room - length > self.cells:
            return None
        # A source counts as recently used only if more than its system prompt is reused.
        if source and source in self.cached and length >= len(source.tokens) * 0.8:
            self.cached.append(self.cached.pop(self.cached.index(source)))
        self.running.append(sequence := self._copy(source, length, adapter))
        while self.used_cells + room - length > self.cells:
            self.drop(self.cached[0])
        return sequence

    def extend(self, sequence: KVSequence, tokens: Sequence[int]) -> None:
        cells = [next(self._numbers) for _ in tokens]
        sequence.tokens += tokens
        sequence.cells += cells
        self._holders.update(cells)

    def keep(self, sequence: KVSequence, length: int, expires_at: float = math.inf) -> None:
        """Caches the first `length` tokens of a running sequence, unless they are cached already."""
        tokens = sequence.tokens[:length]
        for other in sorted(self.cached, key=lambda other: len(other.tokens)):
            serves = other.tokens[:length] == tokens if self.can_cut else other.tokens == tokens
            if serves and other.adapter == sequence.adapter and other.expires_at >= expires_at:
                self.cached.append(self.cached.pop(self.cached.index(other)))
                return
        kept = self._copy(sequence, length, sequence.adapter)
        kept.expires_at = expires_at
        self.cached.append(kept)

    def drop(self, sequence: KVSequence) -> None:
        if sequence.tokens:
            self.changes.append(Cut(sequence.id, 0))
        for cell in sequence.cells:
            self._holders[cell] -= 1
            if not self._holders[cell]:
                del self._holders[cell]
        del sequence.tokens[:], sequence.cells[:]
        (self.cached if sequence in self.cached else self.running).remove(sequence)
        self._free.append(sequence.id)

    def expire(self, now: float) -> None:
        for sequence in [sequence for sequence in self.cached if sequence.expires_at <= now]:
            self.drop(sequence)

    def _copy(self, source: KVSequence | None, length: int, adapter: str | None) -> KVSequence:
        if not self._free:
            self.drop(next(sequence for sequence in self.cached if sequence is not source))
        sequence = KVSequence(self._free.pop(), adapter)
        if source and length:
            self.changes.append(Copy(source.id, sequence.id, length))
            sequence.tokens, sequence.cells = source.tokens[:length], source.cells[:length]
            self._holders.update(sequence.cells)
        return sequence
