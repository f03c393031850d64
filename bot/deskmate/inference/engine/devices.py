"""What llama.cpp was built for and finds on this machine, and how much of a model fits there."""

import ctypes
from dataclasses import dataclass
from typing import Any

import llama_cpp

_GPU_KINDS = (1, 2)  # GGML_BACKEND_DEVICE_TYPE_GPU and _IGPU
_WORKING_BYTES = 600 * 2**20  # For the activations and the driver.


@dataclass(frozen=True)
class Device:
    name: str
    is_gpu: bool
    free_bytes: int


def devices() -> list[Device]:
    llama_cpp.llama_backend_init()
    found = []
    for index in range(_ggml("count", ctypes.c_size_t)):
        device = ctypes.c_void_p(_ggml("get", ctypes.c_void_p, ctypes.c_size_t(index)))
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        _ggml("memory", None, device, ctypes.byref(free), ctypes.byref(total))
        name = _ggml("description", ctypes.c_char_p, device).decode(errors="replace").strip()
        found.append(Device(name, _ggml("type", ctypes.c_int, device) in _GPU_KINDS, free.value))
    return found


def processor_features() -> list[str]:
    described = llama_cpp.llama_print_system_info().decode()
    return [entry.split()[-3] for entry in described.split("|") if entry.strip().endswith("= 1")]


def layers_that_fit(found: list[Device], needed_bytes: int, layers: int) -> int:
    """How many layers fit on the GPUs. `needed_bytes` counts the weights and the KV cache, which follows its layer."""
    free = sum(max(device.free_bytes - _WORKING_BYTES, 0) for device in found if device.is_gpu)
    return min(layers, free * layers // needed_bytes)


def _ggml(name: str, result: Any, *arguments: Any) -> Any:
    """Calls one of ggml's device functions. llama-cpp-python has loaded their library, but does not wrap them."""
    function = llama_cpp.llama_cpp._lib[f"ggml_backend_dev_{name}"]
    function.restype = result
    return function(*arguments)
