"""A loaded model and llama.cpp's memory for it, sized to the settings and to the devices."""

import ctypes
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp

from deskmate.errors import DeskmateError
from deskmate.inference.engine import llama_log
from deskmate.inference.engine.devices import devices, layers_that_fit
from deskmate.inference.engine.prefix_cache import Copy, Cut
from deskmate.inference.engine.scheduler import SPARE_SEQUENCES, BatchEntry

_MOST_CACHED, _MOST_CACHE_CELLS = 200, 16_384  # llama.cpp takes 256 sequences.


@dataclass(frozen=True)
class EngineConfig:
    """The first five come from the settings. The defaults of the others were chosen with benchmarks/engine.py."""

    context_tokens: int
    gpu_layers: int
    threads: int
    slots: int
    cache_mb: int
    batch_tokens: int = 128
    state_type: str = "F16"


class LlamaContext:
    def __init__(self, path: Path, config: EngineConfig) -> None:
        llama_log.listen()
        found, self._config = devices(), config
        self.model = _load(path, 0)
        is_recurrent = llama_cpp.llama_model_is_recurrent(self.model) or llama_cpp.llama_model_is_hybrid(self.model)
        token_bytes, sequence_bytes, allows_cut = self._probe()
        # llama.cpp overwrites the cells that have left a sequence's sliding window. Such a sequence can be continued
        # from its end, but a shorter prefix of it may have holes, and no error would say so.
        self.can_cut = allows_cut and not (is_recurrent or llama_cpp.llama_model_n_swa(self.model))
        self.window = min(config.context_tokens, llama_cpp.llama_model_n_ctx_train(self.model) or config.context_tokens)
        cache_bytes = config.cache_mb * 10**6 // (2 if token_bytes and is_recurrent else 1)
        self.cells = self.window + min(cache_bytes // max(token_bytes, 1), _MOST_CACHE_CELLS)
        self.sequences = config.slots + SPARE_SEQUENCES + min(cache_bytes // max(sequence_bytes, 1), _MOST_CACHED)
        self.state_bytes = self.cells * token_bytes + (self.sequences + 1) * sequence_bytes
        self.parameters = llama_cpp.llama_model_n_params(self.model)
        self.layers = llama_cpp.llama_model_n_layer(self.model) + 1  # The output counts as one.
        fitting = layers_that_fit(found, llama_cpp.llama_model_size(self.model) + self.state_bytes, self.layers)
        self.gpus = [device.name for device in found if device.is_gpu]
        self.gpu_layers = min(config.gpu_layers, self.layers) * bool(self.gpus) if config.gpu_layers >= 0 else fitting
        if self.gpu_layers:
            llama_cpp.llama_model_free(self.model)
            self.model = _load(path, self.gpu_layers)
        self._scratch = self.sequences  # One more sequence, through which states pass to and from the disk.
        self.pointer = self._open(self.cells, self.sequences + 1)
        # Some models scale their positions by the number of cells.
        self.state_format = f"{llama_cpp.__version__} {config.state_type} {self.cells} {self.gpu_layers} {self.gpus}"
        self._memory = llama_cpp.llama_get_memory(self.pointer)
        self._batch = llama_cpp.llama_batch_init(max(config.batch_tokens, 2 * config.slots), 0, 1)

    def change(self, changes: list[Copy | Cut]) -> None:
        for change in changes:
            if isinstance(change, Copy):
                llama_cpp.llama_memory_seq_cp(self._memory, change.source, change.target, 0, change.length)
            elif not llama_cpp.llama_memory_seq_rm(self._memory, change.sequence, change.length, -1):
                raise RuntimeError("the model's state cannot be cut back")
        changes.clear()

    def state_of(self, sequence: int, start: int, end: int) -> bytes:
        """The state of those positions of a sequence. Without `can_cut`, they must be the whole of it."""
        llama_cpp.llama_memory_seq_cp(self._memory, sequence, self._scratch, start, end)
        buffer = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size(self.pointer, self._scratch))()
        llama_cpp.llama_state_seq_get_data(self.pointer, buffer, len(buffer), self._scratch)
        llama_cpp.llama_memory_seq_rm(self._memory, self._scratch, -1, -1)
        return bytes(buffer)

    def append_state(self, sequence: int, state: bytes) -> bool:
        """Adds what `state_of` gave to a sequence that ends where that began. False if llama.cpp refuses it."""
        source: Any = ctypes.cast(ctypes.c_char_p(state), ctypes.POINTER(ctypes.c_uint8))
        if is_read := bool(llama_cpp.llama_state_seq_set_data(self.pointer, source, len(state), self._scratch)):
            llama_cpp.llama_memory_seq_cp(self._memory, self._scratch, sequence, -1, -1)
        llama_cpp.llama_memory_seq_rm(self._memory, self._scratch, -1, -1)
        return is_read

    def decode(self, entries: Sequence[BatchEntry]) -> list[int]:
        """Runs the model on a batch. Returns, for each entry, the row of its first output."""
        batch, row, firsts = self._batch, 0, []
        for entry in entries:
            firsts.append(row + len(entry.tokens) - entry.outputs)
            for offset, token in enumerate(entry.tokens):
                batch.token[row], batch.pos[row], batch.logits[row] = token, entry.position + offset, row >= firsts[-1]
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, entry.sequence
                row += 1
        batch.n_tokens = row
        if row and (status := llama_cpp.llama_decode(self.pointer, batch)):
            raise RuntimeError(f"llama_decode returned {status}")
        return firsts

    def logits(self, row: int) -> Any:
        return llama_cpp.llama_get_logits_ith(self.pointer, row)

    def _probe(self) -> tuple[int, int, bool]:
        """Measures the cache's bytes for each token and for each sequence, and tries whether a sequence can be cut."""
        probe, sizes = self._open(256, 1), []
        for _ in range(2):
            llama_cpp.llama_decode(probe, llama_cpp.llama_batch_get_one((llama_cpp.llama_token * 1)(0), 1))
            sizes.append(llama_cpp.llama_state_seq_get_size(probe, 0))
        allows_cut = llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(probe), 0, 1, -1)
        llama_cpp.llama_free(probe)
        return sizes[1] - sizes[0], max(2 * sizes[0] - sizes[1], 0), allows_cut

    def _open(self, cells: int, sequences: int) -> Any:
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_seq_max, options.kv_unified = cells, sequences, True
        # llama.cpp reserves a row of output for each sequence, and needs the batch to be as large.
        options.n_batch = options.n_ubatch = max(self._config.batch_tokens, 2 * self._config.slots, sequences)
        options.n_threads = options.n_threads_batch = self._config.threads
        options.type_k = options.type_v = getattr(llama_cpp, f"GGML_TYPE_{self._config.state_type}")
        if not (pointer := llama_cpp.llama_init_from_model(self.model, options)):
            raise DeskmateError(
                f"The model does not fit in memory ({llama_log.first_error()}). "
                "Lower DESKMATE_CACHE_MB, DESKMATE_CONTEXT_TOKENS or DESKMATE_GPU_LAYERS."
            )
        return pointer


def _load(path: Path, gpu_layers: int) -> Any:
    options = llama_cpp.llama_model_default_params()
    options.n_gpu_layers = gpu_layers
    # llama.cpp repacks most weights for the processor. If the file were mapped too, they would be in memory twice.
    options.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
    if not (model := llama_cpp.llama_model_load_from_file(os.fsencode(path), options)):
        raise DeskmateError(
            f"llama.cpp cannot load {path} ({llama_log.first_error()}). Set DESKMATE_MODEL to a whole GGUF file"
            + (", or lower DESKMATE_GPU_LAYERS." if gpu_layers else ".")
        )
    return model
