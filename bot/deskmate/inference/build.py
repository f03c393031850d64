"""The process that fetches a chat model: `python -m deskmate.inference.build SOURCE TARGET`.

Progress goes to standard error, and the reason for a failure to standard output.
"""

import ctypes
import fnmatch
import glob
import re
import signal
import sys
from pathlib import Path
from typing import Any

import llama_cpp

from deskmate.errors import DeskmateError, first_line
from deskmate.inference import hub
from deskmate.inference.chat_model import HUB_NAME, READY_GGUFS, SMALL_MODEL_PARAMETERS, SPLIT_SUFFIX
from deskmate.inference.convert import check_convertible, write_gguf
from deskmate.inference.engine import llama_log
from deskmate.progress import progress_bar

USUAL_QUANTIZATION = "Q4_K_M"
_PREFERRED = (USUAL_QUANTIZATION, "Q4_0", "Q5_K_M", "Q8_0")
_HEADER_BYTES = 32 * 2**20  # A GGUF's header is mostly its vocabulary, and the largest take about half of this.


def build(source: str, scratch: Path) -> Path:
    """Takes a ready GGUF if there is one, and otherwise converts the weights. Both are checked before the download."""
    name = HUB_NAME.fullmatch(source)
    if not name:
        return _convert(Path(source), None, scratch)
    repository, quantization = name["repository"], name["quantization"] and name["quantization"].upper()
    for ready in [] if name["file"] else READY_GGUFS.get(repository, []):
        try:
            if parts := choose_gguf(hub.list_files(ready), quantization or USUAL_QUANTIZATION):
                _check_loadable(ready, parts, scratch)
        except DeskmateError:
            continue  # A mirror may serve the weights and not this repository.
        if parts:
            return _link(ready, parts, scratch)
    files = hub.list_files(repository)
    if parts := choose_gguf(files, name["file"] or quantization):
        _check_loadable(repository, parts, scratch)
        return _link(repository, parts, scratch)
    ggufs = ", ".join(_models(files))
    choice = f"Set DESKMATE_MODEL to {repository}/FILE, where FILE is one of {ggufs}." if ggufs else ""
    if name["file"] or "config.json" not in files or not fnmatch.filter(files, "model*.safetensors"):
        advice = choice or "That repository has none. Set DESKMATE_MODEL to a GGUF build of the model."
        raise DeskmateError(f"{source} does not name one GGUF file. {advice}")
    if quantization and not hasattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quantization}"):
        raise DeskmateError(f"There is no quantization {quantization}. Try Q4_K_M, Q5_K_M, Q8_0 or F16.")
    description = hub.download(repository, hub.DESCRIPTION_FILES)
    try:
        check_convertible(description)
    except DeskmateError as error:
        raise DeskmateError(f"{error} {choice}".strip()) from error
    return _convert(_download(repository, hub.WEIGHT_FILES), quantization, scratch)


def choose_gguf(files: list[str], wanted: str | None) -> list[str]:
    """The parts of the one model that `wanted` names, by file name or by quantization. Empty if there is not one."""
    models = _models(files)
    for parts in models.values():
        if wanted in parts or (len(models) == 1 and not wanted):
            return parts
    for quantization in [wanted] if wanted else _PREFERRED:
        ending = re.compile(rf"(?i)(^|[/._-]){re.escape(quantization)}\.gguf$")
        # Some repositories have the same model both whole and split. The whole one comes last, and so is kept.
        most_parts_first = sorted(models.values(), key=len, reverse=True)
        matching = {
            whole: parts for parts in most_parts_first if ending.search(whole := SPLIT_SUFFIX.sub("", parts[0]))
        }
        if matching:
            return matching.popitem()[1] if len(matching) == 1 else []
    return []


def _models(files: list[str]) -> dict[str, list[str]]:
    """The files of each complete GGUF model, by the first of them. An mmproj file is a model's part for pictures."""
    models = {}
    for file in files:
        if file.endswith(".gguf") and "mmproj" not in file.lower():
            count = int(split["count"]) if (split := SPLIT_SUFFIX.search(file)) else 1
            parts = [SPLIT_SUFFIX.sub(f"-{number + 1:05}-of-{count:05}", file) for number in range(count)]
            if parts and set(parts) <= set(files):
                models[parts[0]] = parts
    return models


def _check_loadable(repository: str, parts: list[str], scratch: Path) -> None:
    """Has llama.cpp read the headers alone, which shows whether it knows the architecture and the tokenizer."""
    headers = [scratch / Path(part).name for part in parts]
    for part, header in zip(parts, headers, strict=True):
        hub.download_start(repository, part, _HEADER_BYTES, header)
    llama_log.listen()
    options = llama_cpp.llama_model_default_params()
    options.vocab_only, options.load_mode = True, llama_cpp.LLAMA_LOAD_MODE_NONE
    model = llama_cpp.llama_model_load_from_file(bytes(headers[0]), options)
    is_embedder = model and _metadata(model, f"{_metadata(model, 'general.architecture')}.attention.causal") == "false"
    llama_cpp.llama_model_free(model)
    if not model or is_embedder:
        cause = "it does not write text" if model else llama_log.first_error()
        raise DeskmateError(
            f"{repository}/{parts[0]} cannot be used, so it was not downloaded ({cause}). "
            "Set DESKMATE_MODEL to another chat model."
        )


def _metadata(model: Any, key: str) -> str:
    value = ctypes.create_string_buffer(256)
    llama_cpp.llama_model_meta_val_str(model, key.encode(), value, len(value))
    return value.value.decode(errors="replace")


def _download(repository: str, patterns: list[str]) -> Path:
    hub.check_room(repository, patterns)
    print(f"Downloading {repository} (once)", file=sys.stderr)
    return hub.download(repository, patterns)


def _link(repository: str, parts: list[str], scratch: Path) -> Path:
    link = scratch / "link"
    link.symlink_to(_download(repository, [*map(glob.escape, parts)]).absolute() / parts[0])
    return link


def _convert(checkpoint: Path, quantization: str | None, scratch: Path) -> Path:
    unquantized = scratch / "f16.gguf"
    parameters = write_gguf(checkpoint, unquantized)
    quantization = quantization or ("Q8_0" if parameters < SMALL_MODEL_PARAMETERS else USUAL_QUANTIZATION)
    return unquantized if quantization == "F16" else _quantize(unquantized, quantization, scratch / "model.gguf")


def _quantize(source: Path, quantization: str, target: Path) -> Path:
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quantization}")
    with progress_bar(f"Quantizing to {quantization}") as update:

        def follow(level: int, line: bytes, user_data: object) -> None:
            if step := re.match(rb"\[ *(\d+)/ *(\d+)\]", line):
                update(completed=int(step[1]), total=int(step[2]))

        callback = llama_cpp.llama_log_callback(follow)
        llama_cpp.llama_log_set(callback, ctypes.c_void_p(0))
        failed = llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(options))
    if failed:
        raise DeskmateError(
            f"Quantizing to {quantization} failed. Free some disk space at {target.parent}, or try Q8_0."
        )
    return target


def main(source: str, target: str) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for llama.cpp to return.
    try:
        hub.build_once(Path(target), lambda scratch: build(source, scratch))
    except DeskmateError as error:
        print(error)
    except OSError as error:
        print(f"Could not prepare {source}: {first_line(error)}. Mend that, or set DESKMATE_CACHE to another folder.")
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
