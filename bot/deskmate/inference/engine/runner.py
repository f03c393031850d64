"""Runs the scheduler's batches on the model, and turns the sampled tokens into pieces of text."""

import codecs
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

from deskmate.errors import DeskmateError
from deskmate.inference.engine.adapters import Adapters
from deskmate.inference.engine.context import EngineConfig, LlamaContext
from deskmate.inference.engine.disk_cache import DiskCache
from deskmate.inference.engine.prefix_cache import PrefixCache, common_length
from deskmate.inference.engine.protocol import Generation, Message
from deskmate.inference.engine.scheduler import Request, Scheduler
from deskmate.inference.engine.state_files import StateFiles, StateHeader
from deskmate.inference.engine.vocabulary import Vocabulary

_QUIET_SECONDS = 3  # Warming resumes this long after a student's request, since the next usually follows sooner.


@dataclass
class _ActiveRequest:
    request: Request
    sampler: Any
    openings: list[list[int]]
    """For a request that only weighs some words, the possible first tokens of each word."""
    unsaved: StateHeader | None = None
    """The prefix that goes to disk as soon as it has been read."""
    weights: list[float] = field(default_factory=list)
    decoder: codecs.IncrementalDecoder = field(default_factory=lambda: codecs.getincrementaldecoder("utf-8")("ignore"))


class ModelRunner:
    def __init__(self, path: Path, config: EngineConfig, files: StateFiles | None = None) -> None:
        self.context = context = LlamaContext(path, config)
        self.vocabulary = Vocabulary(context.model)
        self._prefixes = PrefixCache(context.sequences, context.cells, can_cut=context.can_cut)
        self.disk = DiskCache(files, path, context, self._prefixes) if files else None
        load = self.disk.load if self.disk else None
        self._scheduler = Scheduler(self._prefixes, config.slots, config.batch_tokens, load=load)
        self._quiet_until = 0.0
        self._adapters = Adapters(context.model, context.pointer)
        self._active: dict[int, _ActiveRequest] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._active)

    @property
    def seconds_to_rest(self) -> float:
        """How long the next step should wait, which it does only if it would just warm the cache."""
        is_wanted = any(active.request.max_tokens for active in self._active.values())
        return 0 if is_wanted else max(self._quiet_until - time.monotonic(), 0)

    def add(self, request_id: int, generation: Generation, openings: Sequence[str] = ()) -> None:
        prompt = self.vocabulary.prompt(generation.messages) + self.vocabulary.tokens(generation.begun, is_plain=True)
        if len(prompt) + generation.max_tokens > self.context.window:
            raise DeskmateError(
                f"A prompt of {len(prompt)} tokens leaves no room for a reply. Raise DESKMATE_CONTEXT_TOKENS."
            )
        prefix_lengths = [self._length_of(generation.messages[: generation.fixed_messages], "", prompt)]
        if generation.shared_characters is not None:
            *earlier, last = generation.messages
            prefix_lengths.append(self._length_of(earlier, last["content"][: generation.shared_characters], prompt))
        request = Request(
            request_id, prompt if generation.max_tokens else prompt[: prefix_lengths[-1]], generation.max_tokens
        )
        request.adapter, request.prefix_lengths = generation.adapter, [stop for stop in prefix_lengths if stop]
        request.is_thread = generation.shared_characters is None or generation.is_continued
        firsts = [[*{self.vocabulary.tokens(spelt)[0] for spelt in (word, word.lower())}] for word in openings]
        self._active[request_id] = active = _ActiveRequest(request, self._sampler(generation), firsts)
        if self.disk and generation.made_from is not None:
            # Both kinds of prefix end before the history and the question, so no student's words are in them.
            lengths = prefix_lengths[:1] if generation.max_tokens else prefix_lengths
            active.unsaved = self.disk.header_for(request.adapter, prompt, lengths, generation.made_from)
        self._scheduler.add(request)

    def cancel(self, request_id: int) -> None:
        if active := self._active.pop(request_id, None):
            self._scheduler.end(active.request, time.monotonic())
            llama_cpp.llama_sampler_free(active.sampler)
            if active.request.max_tokens:
                self._quiet_until = time.monotonic() + _QUIET_SECONDS

    def step(self) -> Iterator[dict[str, Any]]:
        """Runs one batch, and yields the messages for the parent process."""
        self._prefixes.expire(now := time.monotonic())
        entries = self._scheduler.plan()
        self.context.change(self._prefixes.changes)
        if not entries:
            return
        try:
            self._adapters.use(entries[0].request.adapter)
        except DeskmateError as error:
            for entry in entries:
                self.cancel(entry.request.id)
                yield {"id": entry.request.id, "error": str(error)}
            return
        for entry, row in zip(entries, self.context.decode(entries), strict=True):
            request, active = entry.request, self._active[entry.request.id]
            before = len(request.written)
            self._scheduler.accept(entry, partial(self._choose, active, row), now)
            if self.disk and active.unsaved and self.disk.save(request.adapter, active.unsaved):
                active.unsaved = None
            for token in request.written[before:]:
                piece = active.decoder.decode(self.vocabulary.piece(token))
                yield {"id": request.id, "piece": piece, "prompt_tokens": len(request.prompt)}
            if request.is_done:
                self.cancel(request.id)
                counts = {"prompt_tokens": len(request.prompt), "reused_tokens": request.reused}
                yield {"id": request.id, "result": counts | ({"weights": active.weights} if active.openings else {})}

    def _choose(self, active: _ActiveRequest, row: int) -> int | None:
        if active.openings:
            logits = np.ctypeslib.as_array(self.context.logits(row), (self.vocabulary.size,))
            total = np.logaddexp.reduce(logits, dtype=float)
            active.weights = [float(np.logaddexp.reduce(logits[tokens]) - total) for tokens in active.openings]
            return None
        token = llama_cpp.llama_sampler_sample(active.sampler, self.context.pointer, row)
        return None if self.vocabulary.ends_reply(token) else int(token)

    def _length_of(self, messages: Sequence[Message], begun: str, prompt: list[int]) -> int:
        """How many of the prompt's tokens those messages and the beginning of the next one take."""
        return common_length(prompt[:-1], self.vocabulary.prompt([*messages, Message(role="user", content=begun)]))

    def _sampler(self, generation: Generation) -> Any:
        if not generation.temperature:
            return llama_cpp.llama_sampler_init_greedy()
        chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
        for step in (
            llama_cpp.llama_sampler_init_min_p(0.1, 1),
            llama_cpp.llama_sampler_init_penalties(self.vocabulary.size, 64, 1.1, 0.0, 0.0),
            llama_cpp.llama_sampler_init_temp(generation.temperature),
            llama_cpp.llama_sampler_init_dist(generation.seed),
        ):
            llama_cpp.llama_sampler_chain_add(chain, step)
        return chain
