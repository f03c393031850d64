"""Drives llama.cpp, one sequence at a time, and reuses the state of what it has already read."""

import codecs
import ctypes
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import llama_cpp

from deskmate.engine.adapters import Adapters
from deskmate.engine.protocol import Generation, Message
from deskmate.engine.vocabulary import Vocabulary
from deskmate.errors import DeskmateError

_BATCH_TOKENS = 256
_SAVED_PROMPTS = 4
_ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR
_errors: list[str] = []


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_first_error(level: int, text: bytes, user_data: object) -> None:
    if level == _ERROR_LEVEL and not _errors:
        _errors.append(text.decode(errors="replace").strip())


class Runner:
    def __init__(self, path: Path, *, context_tokens: int, gpu_layers: int, threads: int) -> None:
        llama_cpp.llama_log_set(_keep_first_error, ctypes.c_void_p(0))
        llama_cpp.llama_backend_init()
        loading = llama_cpp.llama_model_default_params()
        loading.n_gpu_layers = gpu_layers if llama_cpp.llama_supports_gpu_offload() else 0
        model = llama_cpp.llama_model_load_from_file(bytes(path), loading)
        if not model:
            raise DeskmateError(
                f"llama.cpp cannot load {path} ({''.join(_errors)}). Set DESKMATE_MODEL to a whole GGUF file"
                + (", or lower DESKMATE_GPU_LAYERS." if loading.n_gpu_layers else ".")
            )
        self.context_tokens = min(context_tokens, llama_cpp.llama_model_n_ctx_train(model) or context_tokens)
        running = llama_cpp.llama_context_default_params()
        running.n_ctx = self.context_tokens
        running.n_batch = running.n_ubatch = _BATCH_TOKENS
        running.n_threads = running.n_threads_batch = threads
        self._context: Any = llama_cpp.llama_init_from_model(model, running)
        if not self._context:
            raise DeskmateError(
                f"The model does not fit in memory ({''.join(_errors)}). Lower DESKMATE_CONTEXT_TOKENS."
            )
        self._memory: Any = llama_cpp.llama_get_memory(self._context)
        self.vocabulary = Vocabulary(model)
        self.reused_tokens = 0
        """How much of the last prompt did not have to be read again."""
        self._held: list[int] = []
        self._saved: dict[tuple[str | None, tuple[int, ...]], ctypes.Array[ctypes.c_uint8]] = {}
        self._adapters = Adapters(model, self._context)

    def generate(self, generation: Generation) -> Iterator[str]:
        prompt = self.vocabulary.prompt(generation.messages)
        if len(prompt) + generation.max_tokens > self.context_tokens:
            raise DeskmateError(
                f"A prompt of {len(prompt)} tokens leaves no room for a reply. Raise DESKMATE_CONTEXT_TOKENS."
            )
        if generation.adapter != self._adapters.in_use:
            llama_cpp.llama_memory_clear(self._memory, False)
            self._held = []
            self._adapters.use(generation.adapter)
        self._read_prompt(prompt, self._system_part(generation.messages[: generation.fixed_messages], prompt))
        banned = {
            tokens[0]
            for word in generation.banned_openings
            for tokens in (self.vocabulary.tokens(word), self.vocabulary.tokens(f" {word}"))
            if len(tokens) == 1
        }
        logits = llama_cpp.llama_get_logits_ith(self._context, -1)
        for token in banned:
            logits[token] = -1e9
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        sampler = self._sampler(generation)
        try:
            for _ in range(generation.max_tokens):
                token = llama_cpp.llama_sampler_sample(sampler, self._context, -1)
                if self.vocabulary.ends_reply(token):
                    return
                yield decoder.decode(self.vocabulary.piece(token))
                self._read([token])
        finally:
            llama_cpp.llama_sampler_free(sampler)

    def _system_part(self, fixed: Sequence[Message], prompt: list[int]) -> tuple[int, ...]:
        other = self.vocabulary.prompt([*fixed, Message(role="user", content="")])
        return tuple(prompt[: _shared(prompt[:-1], other)])

    def _read_prompt(self, prompt: list[int], system: tuple[int, ...]) -> None:
        # The last token is always read again, for its logits. A recurrent model's state cannot be cut back.
        kept = _shared(prompt[:-1], self._held)
        if kept >= len(system) and llama_cpp.llama_memory_seq_rm(self._memory, 0, kept, -1):
            del self._held[kept:]
        else:
            llama_cpp.llama_memory_clear(self._memory, False)
            state = self._saved.get((self._adapters.in_use, system))
            restored = state and llama_cpp.llama_state_seq_set_data(self._context, state, len(state), 0)
            self._held = list(system) if restored else []
        self.reused_tokens = len(self._held)
        if len(self._held) < len(system):
            self._read(system)
            self._save(system)
        self._read(prompt[len(self._held) :])

    def _save(self, system: tuple[int, ...]) -> None:
        state = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size(self._context, 0))()
        llama_cpp.llama_state_seq_get_data(self._context, state, len(state), 0)
        self._saved[self._adapters.in_use, system] = state
        if len(self._saved) > _SAVED_PROMPTS:
            del self._saved[next(iter(self._saved))]

    def _read(self, tokens: Sequence[int]) -> None:
        for start in range(0, len(tokens), _BATCH_TOKENS):
            chunk = tokens[start : start + _BATCH_TOKENS]
            array = (llama_cpp.llama_token * len(chunk))(*chunk)
            if status := llama_cpp.llama_decode(self._context, llama_cpp.llama_batch_get_one(array, len(chunk))):
                raise RuntimeError(f"llama_decode returned {status}")
            self._held += chunk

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


def _shared(left: Sequence[int], right: Sequence[int]) -> int:
    """The length of their common beginning."""
    return next((i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))
