"""Continuous batching, as plain data: who runs, and which tokens go into the next step. It knows no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from deskmate.inference.engine.drafting import drafted
from deskmate.inference.engine.prefixes import Prefixes, Strand, common_length

THREAD_SECONDS = 600  # People's own words stay in memory no longer than this.
SPARE_SEQUENCES = 2  # One for a strand that is being kept, and one for its source.
_WARMING_TOKENS = 32  # A student waits for this much at most.
_WORTH_WAITING = 16
_TILE = 4  # The processor's kernels take four tokens at a time, and any that are left over one by one.
_DRAFT_BY_MATCH = (0, 3, 5, 7, 11)
_CHEAP_TOKENS = 8  # Up to here a step waits for memory, so that a wrong guess costs little.


@dataclass(eq=False)
class Request:
    id: int
    prompt: list[int]
    max_tokens: int
    """With none, it only warms the cache, and yields to all others."""
    adapter: str | None = None
    stops: Sequence[int] = ()
    """The lengths of the prompt's beginnings that others will share."""
    is_thread: bool = False
    """All of it is worth keeping for a while, since the next turn starts with it."""
    copies_from: int | None = None
    """Where the text begins from which the reply is likely to be copied."""
    written: list[int] = field(default_factory=list)
    reused: int = 0
    is_done: bool = False


@dataclass(frozen=True)
class Read:
    """One request's part of a step."""

    request: Request
    sequence: int
    position: int
    tokens: Sequence[int]
    outputs: int
    """How many of the last tokens need logits. All but the first of those are a draft."""


class Scheduler:
    def __init__(self, prefixes: Prefixes, slots: int, batch_tokens: int, *, drafts: bool = True) -> None:
        self.prefixes, self._slots, self._batch_tokens = prefixes, slots, max(batch_tokens, 2 * slots)
        self._drafts = drafts and prefixes.can_cut
        self.waiting: list[Request] = []
        self.running: dict[Request, Strand] = {}

    def add(self, request: Request) -> None:
        self.waiting.append(request)
        if request.max_tokens:
            for warming in [other for other in self.running if not other.max_tokens]:
                self.prefixes.drop(self.running.pop(warming))
                self.waiting.append(warming)
        self.waiting.sort(key=lambda request: not request.max_tokens)

    def end(self, request: Request, now: float) -> None:
        """Finished or cancelled. Its slot is free for the next step."""
        request.is_done = True
        if strand := self.running.pop(request, None):
            if request.is_thread and strand.tokens:
                self.prefixes.keep(strand, len(strand.tokens), now + THREAD_SECONDS)
            self.prefixes.drop(strand)
        elif request in self.waiting:
            self.waiting.remove(request)

    def plan(self) -> list[Read]:
        """All under one adapter. Those that write come first, so that a long prompt delays them by a chunk at most."""
        self._admit()
        writing = [request for request in self.running if request.written]
        is_reading = len(writing) < len(self.running)
        drafts = self._drafts_for(writing, is_reading)
        reads = [
            self._read(r, [r.written[-1], *draft], 1 + len(draft)) for r, draft in zip(writing, drafts, strict=True)
        ]
        room = self._batch_tokens - sum(len(read.tokens) for read in reads)
        for request, strand in self.running.items():
            if room > 0 and not request.written:
                start = len(strand.tokens)
                end = min(len(request.prompt), start + (room if request.max_tokens else min(room, _WARMING_TOKENS)))
                end = min([end, *(stop for stop in request.stops if stop > start and not self.prefixes.can_cut)])
                reads.append(
                    self._read(
                        request, request.prompt[start:end], end == len(request.prompt) and request.max_tokens > 0
                    )
                )
                room -= end - start
        return reads

    def accept(self, read: Read, choose: Callable[[int], int | None], now: float) -> None:
        """After the step. `choose` gives the token at each of the read's outputs, or None where the reply ends."""
        request, strand = read.request, self.running[read.request]
        self.prefixes.extend(strand, read.tokens)
        for stop in request.stops:
            if read.position < stop <= len(strand.tokens):
                self.prefixes.keep(strand, stop)
        has_ended = not request.max_tokens and len(strand.tokens) == len(request.prompt)
        draft = [*read.tokens[len(read.tokens) - read.outputs + 1 :], None]
        for output in range(read.outputs):
            token = choose(output)
            request.written += [] if token is None else [token]
            has_ended = token is None or len(request.written) == request.max_tokens
            if has_ended or token != draft[output]:
                self.prefixes.cut(strand, len(strand.tokens) - (read.outputs - 1 - output))
                break
        if has_ended:
            self.end(request, now)

    def _read(self, request: Request, tokens: Sequence[int], outputs: int) -> Read:
        strand = self.running[request]
        return Read(request, strand.id, len(strand.tokens), tokens, int(outputs))

    def _admit(self) -> None:
        """In the order of arrival, so that no adapter and no long prompt starves."""
        while self.waiting and len(self.running) < self._slots:
            request = self.waiting[0]
            if any(other.adapter != request.adapter or not request.max_tokens for other in self.running):
                return
            # The last token is always read again, for its logits.
            known = request.prompt[:-1]
            _, length = self.prefixes.longest(request.adapter, known)
            reading = [other for other in self.running if not other.written]
            if sum(len(other.prompt) - len(self.running[other].tokens) for other in reading) >= self._batch_tokens:
                return
            if any(common_length(other.prompt, known) > length + _WORTH_WAITING for other in reading):
                return
            owed = sum(len(other.prompt) + other.max_tokens - len(its.tokens) for other, its in self.running.items())
            if not (
                strand := self.prefixes.begin(request.adapter, known, owed + len(request.prompt) + request.max_tokens)
            ):
                return
            self.running[self.waiting.pop(0)], request.reused = strand, len(strand.tokens)
            for stop in request.stops:
                if stop == request.reused or (stop < request.reused and self.prefixes.can_cut):
                    self.prefixes.keep(strand, stop)

    def _drafts_for(self, writing: Sequence[Request], is_reading: bool) -> list[Sequence[int]]:
        """Where a step is full anyway, a guess costs as much as a token, and saves none."""
        found: list[tuple[int, Sequence[int]]] = [
            drafted(r.prompt[r.copies_from :], r.written) if self._drafts and r.copies_from is not None else (0, ())
            for r in writing
        ]
        most = [
            0
            if is_reading
            else min(_DRAFT_BY_MATCH[match], len(follows), request.max_tokens - len(request.written) - 1)
            for request, (match, follows) in zip(writing, found, strict=True)
        ]
        is_sure = any(match == len(_DRAFT_BY_MATCH) - 1 for match, _ in found)
        size = max(_CHEAP_TOKENS + _TILE * is_sure, -(-len(writing) // _TILE) * _TILE)
        size = min(size, self._batch_tokens, max((len(writing) + sum(most)) // _TILE * _TILE, len(writing)))
        lengths = [0] * len(writing)
        for _ in range(size - len(writing)):
            best = max(range(len(writing)), key=lambda n: most[n] - lengths[n])
            lengths[best] += 1
        return [follows[:length] for (_, follows), length in zip(found, lengths, strict=True)]
