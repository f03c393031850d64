"""Silences llama.cpp's log, but keeps its first error, which names the cause when a model does not load."""

import ctypes

import llama_cpp

_ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR
_errors: list[str] = []


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_first_error(level: int, text: bytes, user_data: object) -> None:
    if level == _ERROR_LEVEL and not _errors:
        _errors.append(text.decode(errors="replace").strip())


def listen() -> None:
    _errors.clear()
    llama_cpp.llama_log_set(_keep_first_error, ctypes.c_void_p(0))


def first_error() -> str:
    return "".join(_errors)
