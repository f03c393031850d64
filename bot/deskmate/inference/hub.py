"""Downloads from the Hugging Face hub, and builds that are safe against interruption."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from deskmate import machine
from deskmate.errors import DeskmateError, first_line

DESCRIPTION_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "*.jinja"]
WEIGHT_FILES = [*DESCRIPTION_FILES, "model*.safetensors"]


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


def download_start(repository: str, file: str, length: int, target: Path) -> None:
    """Writes a sparse file of the same size as the hub's, in which only the first `length` bytes are filled in."""
    from huggingface_hub import get_hf_file_metadata, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    url, headers = hf_hub_url(repository, file), build_hf_headers() | {"Range": f"bytes=0-{length - 1}"}
    with _explained(repository), target.open("wb") as written:
        size = get_hf_file_metadata(url).size
        with get_session().stream("GET", url, headers=headers, follow_redirects=True, timeout=60) as response:
            for block in response.raise_for_status().iter_bytes():
                written.write(block)
                if written.tell() >= length:  # A mirror may ignore the range.
                    break
        written.truncate(size)


def check_room(repository: str, patterns: list[str]) -> None:
    """Raises DeskmateError if the matching files that are not in the hub's cache yet would not fit there."""
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with _explained(repository), disable_progress_bars():
        files = snapshot_download(repository, allow_patterns=patterns, dry_run=True)
    needed = sum(file.file_size or 0 for file in files if file.will_download)
    if needed > (free := machine.free_bytes(Path(constants.HF_HUB_CACHE))):
        raise DeskmateError(
            f"{repository} needs {needed / 1e9:,.1f} GB, but {constants.HF_HUB_CACHE} has {free / 1e9:,.1f} GB free. "
            "Free some space, set HF_HOME to a folder on another disk, or choose a smaller model."
        )


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client lets its HTTP library's own errors through.
        raise DeskmateError(
            f"Could not download {repository} from huggingface.co: {first_line(error)}. "
            "Check the name, the network and the free disk space, then run the command again."
        ) from error
