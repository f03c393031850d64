"""The process that fetches a chat model: `python -m deskmate.inference.build SOURCE TARGET`.

Progress goes to standard error, and the reason for a failure to standard output.
"""

import ctypes
import glob
import re
import signal
import sys
from pathlib import Path

import llama_cpp

from deskmate.errors import DeskmateError, first_line
from deskmate.inference import hub
from deskmate.inference.chat_model import HUB_NAME, SMALL_MODEL_PARAMETERS
from deskmate.inference.convert import write_gguf
from deskmate.progress import progress_bar

USUAL_QUANTIZATION = "Q4_K_M"


def build(source: str, scratch: Path) -> Path:
    name = HUB_NAME.fullmatch(source)
    if not name:
        return _convert(Path(source), None, scratch)
    repository, quantization = name["repository"], name["quantization"] and name["quantization"].upper()
    files = hub.list_files(repository)
    print(f"Downloading {source} (once)", file=sys.stderr)
    if not name["file"] and "config.json" in files and any(file.endswith(".safetensors") for file in files):
        return _convert(hub.download(repository, hub.WEIGHT_FILES), quantization, scratch)
    file = choose_gguf(source, files, name["file"] or quantization)
    link = scratch / "model.gguf"
    link.symlink_to(hub.download(repository, [glob.escape(file)]) / file)
    return link


def choose_gguf(source: str, files: list[str], wanted: str | None) -> str:
    """Picks the one GGUF among a repository's files that `wanted` names, by file name or by quantization."""
    whole = [file for file in files if file.endswith(".gguf") and not re.search(r"mmproj|\d-of-\d", file)]
    if wanted in whole or (len(whole) == 1 and not wanted):
        return wanted or whole[0]
    matching = [
        file for file in whole if re.search(rf"(?i)[._-]{re.escape(wanted or USUAL_QUANTIZATION)}\.gguf$", file)
    ]
    if len(matching) != 1:
        raise DeskmateError(
            f"{source} does not name one GGUF file. Set DESKMATE_MODEL to owner/repository/FILE; "
            f"that repository has {', '.join(whole) or 'no single-file GGUF'}."
        )
    return matching[0]


def _convert(checkpoint: Path, quantization: str | None, scratch: Path) -> Path:
    if quantization and not hasattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quantization}"):
        raise DeskmateError(f"There is no quantization {quantization}. Try Q4_K_M, Q5_K_M, Q8_0 or F16.")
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
