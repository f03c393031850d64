"""Continuous batching on plain data, without a model: which requests run, and which tokens go into the next step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from deskmate.inference.engine.prefix_cache import KVSequence, PrefixCache, common_length

THREAD_SECONDS = 600  # People's own words stay in memory no longer than this.
SPARE_SEQUENCES = 2  # One for a prefix that is being cached, and one for its source.
_WARMING_TOKENS = 8  # A step that only warms the cache is short, since a student may have to wait for it.
_WORTH_WAITING = 16  # A request waits for another's prefill if that saves it more tokens than this.
_LITTLE_TO_READ = 64  # A request with no more unread tokens than this goes ahead of those with more.
_MOST_OVERTAKEN = 16  # The first of those others lets no more than this many pass.


@dataclass(eq=False)
class Request:
    id: int
    prompt: list[int]
    max_tokens: int
    """With 0, the request only warms the cache, and yields to all others."""
    adapter: str | None = None
    prefix_lengths: Sequence[int] = ()
    """The lengths of the prompt's prefixes that other requests will share, and that are therefore cached."""
    is_thread: bool = False
    """Whether to cache the prompt and the reply for a while, since the next turn starts with them."""
    written: list[int] = field(default_factory=list)
    reused: int = 0
    is_done: bool = False
    goes_first: bool = False
    overtaken: int = 0


@dataclass(frozen=True)
class BatchEntry:
    """One request's part of a step."""

    request: Request
    sequence: int
    position: int
    tokens: Sequence[int]
    outputs: int
    """How many of the last tokens need logits."""


class Scheduler:
    def __init__(
        self,
        prefixes: PrefixCache,
        slots: int,
        batch_tokens: int,
        *,
        load: Callable[[str | None, list[int], int], None] | None = None,
    ) -> None:
        """`load` is `DiskCache.load`. It is called just before a request starts, so that nothing evicts its work."""
        self._load = load
        self.prefixes, self._slots, self._batch_tokens = prefixes, slots, max(batch_tokens, 2 * slots)
        self.waiting: list[Request] = []
        self.running: dict[Request, KVSequence] = {}

    def add(self, request: Request) -> None:
        """A question's later requests go ahead of new questions, whose passages would otherwise evict its own."""
        if request.max_tokens:
            for warming in [other for other in self.running if not other.max_tokens]:
                if (sequence := self.running.pop(warming)).tokens:
                    self.prefixes.keep(sequence, len(sequence.tokens))
                self.prefixes.drop(sequence)
                self.waiting.append(warming)
            _, cached = self.prefixes.longest(request.adapter, request.prompt)
            request.goes_first = len(request.prompt) - cached <= _LITTLE_TO_READ
        passed = next((other for other in self.waiting if not other.goes_first), None)
        if request.goes_first and passed:
            passed.overtaken += 1
            passed.goes_first = passed.overtaken > _MOST_OVERTAKEN
        self.waiting.append(request)
        self.waiting.sort(key=lambda request: (not request.max_tokens, not request.goes_first))

    def end(self, request: Request, now: float) -> None:
        """Ends a finished or cancelled request, which frees its slot for the next step."""
        request.is_done = True
        if sequence := self.running.pop(request, None):
            if request.is_thread and sequence.tokens:
                self.prefixes.keep(sequence, len(sequence.tokens), now + THREAD_SECONDS)
            self.prefixes.drop(sequence)
        elif request in self.waiting:
            self.waiting.remove(request)

    def plan(self) -> list[BatchEntry]:
        """The next batch, all under one adapter. Decoding goes first, so a long prefill delays it by one chunk."""
        self._admit()
        entries = [self._entry(request, request.written[-1:], 1) for request in self.running if request.written]
        room = self._batch_tokens - sum(len(entry.tokens) for entry in entries)
        for request, sequence in self.running.items():
            if room > 0 and not request.written:
                start = len(sequence.tokens)
                end = min(len(request.prompt), start + (room if request.max_tokens else min(room, _WARMING_TOKENS)))
                if not self.prefixes.can_cut:  # A recurrent model's prefix can be cached only at the end of a step.
                    end = min([end, *(prefix for prefix in request.prefix_lengths if prefix > start)])
                needs_logits = end == len(request.prompt) and request.max_tokens > 0
                entries.append(self._entry(request, request.prompt[start:end], needs_logits))
                room -= end - start
        return entries

    def accept(self, entry: BatchEntry, choose: Callable[[], int | None], now: float) -> None:
        """Records a step's result. `choose` samples the next token, or returns None at the reply's end."""
        request, sequence = entry.request, self.running[entry.request]
        self.prefixes.extend(sequence, entry.tokens)
        for prefix in request.prefix_lengths:
            if entry.position < prefix <= len(sequence.tokens):
                self.prefixes.keep(sequence, prefix)
        has_ended = not request.max_tokens and len(sequence.tokens) == len(request.prompt)
        if entry.outputs:
            token = choose()
            request.written += [] if token is None else [token]
            has_ended = token is None or len(request.written) == request.max_tokens
        if has_ended:
            self.end(request, now)

    def _entry(self, request: Request, tokens: Sequence[int], outputs: int) -> BatchEntry:
        sequence = self.running[request]
        return BatchEntry(request, sequence.id, len(sequence.tokens), tokens, int(outputs))

    def _admit(self) -> None:
        """Starts waiting requests in their order and skips none, so that no adapter and no long prompt starves."""
        while self.waiting and len(self.running) < self._slots:
            request = self.waiting[0]
            if any(other.adapter != request.adapter or not request.max_tokens for other in self.running):
                return
            # The last token is read again if its logits are needed.
            known = request.prompt[:-1] if request.max_tokens else request.prompt
            _, length = self.prefixes.longest(request.adapter, known)
            prefilling = [other for other in self.running if not other.written]
            if sum(len(other.prompt) - len(self.running[other].tokens) for other in prefilling) >= self._batch_tokens:
                return
            if any(common_length(other.prompt, known) > length + _WORTH_WAITING for other in prefilling):
                return
            owed = sum(len(other.prompt) + other.max_tokens - len(its.tokens) for other, its in self.running.items())
            if self._load:
                self._load(request.adapter, known, owed)
            room = owed + len(request.prompt) + request.max_tokens
            if not (sequence := self.prefixes.begin(request.adapter, known, room)):
                return
            self.running[self.waiting.pop(0)], request.reused = sequence, len(sequence.tokens)
            for prefix in request.prefix_lengths:
                if prefix == request.reused or (prefix < request.reused and self.prefixes.can_cut):
                    self.prefixes.keep(sequence, prefix)
