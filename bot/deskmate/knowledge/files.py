"""Finds the files that a list of paths stands for, and names them."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from deskmate.errors import DeskmateError
from deskmate.knowledge.formats import readers_by_suffix
from deskmate.text import printable

log = logging.getLogger(__name__)


def named_files(paths: Sequence[Path]) -> dict[str, Path]:
    """By document name: a file's own name, or its path within the folder that was given."""
    by_key: dict[str, tuple[str, Path]] = {}
    for path in paths:
        for relative, file in _within(path):
            name = " ".join(printable(relative.as_posix()).split())
            _, first = by_key.setdefault(name.lower(), (name, file))
            if not first.samefile(file):
                raise DeskmateError(
                    f"{first} and {file} would both be named {name}. Rename one, or add the folder that holds both."
                )
    return dict(by_key.values())


def _within(path: Path) -> Iterator[tuple[Path, Path]]:
    if path.is_file():
        yield Path(path.name), path
        return
    if not path.is_dir():
        raise DeskmateError(f"There is no file or folder at {path}. Check the path.")
    files = [file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()]
    # "~$" marks the lock file of a document that is open in Word.
    files = [file for file in files if not any(part.startswith((".", "~$")) for part in file.parts)]
    readable = [file for file in files if file.suffix.lower() in readers_by_suffix()]
    if not readable:
        raise DeskmateError(
            f"{path} holds no document. Add files of these kinds: {', '.join(sorted(readers_by_suffix()))}."
        )
    for file in sorted(set(files) - set(readable)):
        log.warning("%s: skipped, since its format is not supported", file)
    yield from ((file, path / file) for file in readable)
