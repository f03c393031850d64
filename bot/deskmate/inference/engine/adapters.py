"""The LoRA adapters of one context. They are loaded when first asked for, so that a new one needs no restart."""

import ctypes
import os
from typing import Any

import llama_cpp

from deskmate.errors import DeskmateError

_KEPT = 8


class Adapters:
    def __init__(self, model: Any, context: Any) -> None:
        self._model, self._context = model, context
        self._loaded: dict[str, Any] = {}
        self.in_use: str | None = None

    def use(self, path: str | None) -> None:
        """Switches to this adapter, or to none. The KV cache of a sequence is valid only under its own adapter."""
        if path == self.in_use:
            return
        chosen = [self._load(path)] if path else []
        pointers = (llama_cpp.llama_adapter_lora_p_ctypes * len(chosen))(*chosen)
        scales = (ctypes.c_float * len(chosen))(*[1.0] * len(chosen))
        llama_cpp.llama_set_adapters_lora(self._context, pointers, len(chosen), scales)
        self.in_use = path
        if len(self._loaded) > _KEPT:
            llama_cpp.llama_adapter_lora_free(self._loaded.pop(next(iter(self._loaded))))

    def _load(self, path: str) -> Any:
        adapter = self._loaded.pop(path, None) or llama_cpp.llama_adapter_lora_init(self._model, os.fsencode(path))
        if not adapter:
            raise DeskmateError(f"llama.cpp cannot load the adapter {path}. Run `deskmate models rollback`.")
        self._loaded[path] = adapter
        return adapter
