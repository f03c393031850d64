"""Carries out the scheduler's steps on the model: generations in, pieces of text out."""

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
from deskmate.inference.engine.context import Context, Sizes
from deskmate.inference.engine.prefixes import Prefixes, common_length
from deskmate.inference.engine.protocol import Generation, Message
from deskmate.inference.engine.scheduler import Request, Scheduler
from deskmate.inference.engine.vocabulary import Vocabulary


@dataclass
class _Writing:
    request: Request
    sampler: Any
    openings: list[list[int]]
    """If the request is only to weigh some words: for each, the tokens with which it may begin."""
    weights: list[float] = field(default_factory=list)
    decoder: codecs.IncrementalDecoder = field(default_factory=lambda: codecs.getincrementaldecoder("utf-8")("ignore"))


class Runner:
    def __init__(self, path: Path, sizes: Sizes) -> None:
        self.context = context = Context(path, sizes)
        self.vocabulary = Vocabulary(context.model)
        self._prefixes = Prefixes(context.sequences, context.cells, can_cut=context.can_cut)
        self._scheduler = Scheduler(self._prefixes, sizes.slots, sizes.batch_tokens, drafts=sizes.drafts)
        self._adapters = Adapters(context.model, context.pointer)
        self._writings: dict[int, _Writing] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._writings)

    def add(self, request_id: int, generation: Generation, openings: Sequence[str] = ()) -> None:
        prompt = self.vocabulary.prompt(generation.messages) + self.vocabulary.tokens(generation.begun, is_plain=True)
        if len(prompt) + generation.max_tokens > self.context.window:
            raise DeskmateError(
                f"A prompt of {len(prompt)} tokens leaves no room for a reply. Raise DESKMATE_CONTEXT_TOKENS."
            )
        stops = [self._length_of(generation.messages[: generation.fixed_messages], "", prompt)]
        if generation.shared_characters is not None:
            *earlier, last = generation.messages
            stops.append(self._length_of(earlier, last["content"][: generation.shared_characters], prompt))
        request = Request(request_id, prompt if generation.max_tokens else prompt[: stops[-1]], generation.max_tokens)
        request.adapter, request.stops = generation.adapter, [stop for stop in stops if stop]
        request.is_thread, request.copies_from = (
            generation.shared_characters is None or generation.is_continued,
            stops[0],
        )
        firsts = [[*{self.vocabulary.tokens(spelt)[0] for spelt in (word, word.lower())}] for word in openings]
        self._writings[request_id] = _Writing(request, self._sampler(generation), firsts)
        self._scheduler.add(request)

    def cancel(self, request_id: int) -> None:
        if writing := self._writings.pop(request_id, None):
            self._scheduler.end(writing.request, time.monotonic())
            llama_cpp.llama_sampler_free(writing.sampler)

    def step(self) -> Iterator[dict[str, Any]]:
        """The child's replies that come of it."""
        self._prefixes.expire(now := time.monotonic())
        reads = self._scheduler.plan()
        self.context.change(self._prefixes.changes)
        self._prefixes.changes.clear()
        if not reads:
            return
        try:
            self._adapters.use(reads[0].request.adapter)
        except DeskmateError as error:
            for read in reads:
                self.cancel(read.request.id)
                yield {"id": read.request.id, "error": str(error)}
            return
        for read, row in zip(reads, self.context.decode(reads), strict=True):
            request, writing = read.request, self._writings[read.request.id]
            before = len(request.written)
            self._scheduler.accept(read, partial(self._choose, writing, row), now)
            for token in request.written[before:]:
                yield {"id": request.id, "piece": writing.decoder.decode(self.vocabulary.piece(token))}
            if request.is_done:
                self.cancel(request.id)
                counts = {"prompt_tokens": len(request.prompt), "reused_tokens": request.reused}
                yield {"id": request.id, "result": counts | ({"weights": writing.weights} if writing.openings else {})}

    def _choose(self, writing: _Writing, first_row: int, output: int) -> int | None:
        if writing.openings:
            logits = np.ctypeslib.as_array(self.context.logits(first_row), (self.vocabulary.size,))
            total = np.logaddexp.reduce(logits, dtype=float)
            writing.weights = [float(np.logaddexp.reduce(logits[tokens]) - total) for tokens in writing.openings]
            return None
        token = llama_cpp.llama_sampler_sample(writing.sampler, self.context.pointer, first_row + output)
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
