"""Downloads from the Hugging Face hub, and builds that are safe against interruption."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from deskmate.errors import DeskmateError, first_line

WEIGHT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "*.jinja", "model*.safetensors"]


def cache_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "--", name)


def build_once(target: Path, build: Callable[[Path], Path]) -> Path:
    """Builds `target` atomically, unless it exists. `build` gets a scratch folder and returns what it made there."""
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            scratch = Path(f"{target}.unfinished")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                made = build(scratch)
                _flush(made)
                made.replace(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return target


def _flush(made: Path) -> None:
    """Syncs to disk before the rename, or a power cut could leave half a file under the final name."""
    for path in made.iterdir() if made.is_dir() else [made]:
        with path.open("rb") as file:
            os.fsync(file.fileno())


def list_files(repository: str) -> list[str]:
    from huggingface_hub import model_info

    with _explained(repository):
        return [file.rfilename for file in model_info(repository).siblings or []]


def download(repository: str, patterns: list[str]) -> Path:
    """The folder in the hub's own cache that holds the matching files."""
    from huggingface_hub import snapshot_download

    with _explained(repository):
        return Path(snapshot_download(repository, allow_patterns=patterns))


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client lets its HTTP library's own errors through.
        raise DeskmateError(
            f"Could not download {repository} from huggingface.co: {first_line(error)}. "
            "Check the name, the network and the free disk space, then run the command again."
        ) from error
