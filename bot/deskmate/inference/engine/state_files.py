"""The folder in which the model's states outlive its process. Several processes may use it at once.

A file is one line of JSON that describes the state, then llama.cpp's bytes, and last a checksum of both.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from deskmate import machine

_LONGEST_HEADER = 2**22
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class StateHeader:
    reader: str
    """Identifies all that the state depends on besides its tokens: the model, the engine and the adapter."""
    tokens: list[int]
    start: int
    """The file holds the state of the tokens from this position on. Those before it are shared with other states."""
    made_from: Sequence[str] = ()
    """See `Generation.made_from`."""

    @property
    def name(self) -> str:
        described = json.dumps([self.reader, self.tokens, self.start])
        return hashlib.sha256(described.encode()).hexdigest()[:32] + ".state"


_HEADER = TypeAdapter(StateHeader)


class StateFiles:
    def __init__(self, folder: Path, budget_mb: int, min_free_mb: int = 0) -> None:
        self._folder, self._budget, self._min_free = folder, budget_mb * 10**6, min_free_mb * 10**6
        self._unfinished = folder / ".unfinished"
        self._lock = FileLock(folder / ".lock")
        self._headers: dict[str, StateHeader | None] = {}

    def headers(self) -> list[StateHeader]:
        """The states that are in the folder now."""
        self._headers = {path.name: self._headers.get(path.name) or _header_of(path) for path in self._paths()}
        return [header for header in self._headers.values() if header]

    def touch(self, header: StateHeader) -> bool:
        """Marks the state as just used, and says whether it is there."""
        with suppress(OSError):
            os.utime(path := self._folder / header.name)
            return _header_of(path) is not None
        return False

    def read(self, header: StateHeader) -> bytes | None:
        """None if the file is gone or damaged. A damaged one is deleted, so that it will be written again."""
        with suppress(OSError), (self._folder / header.name).open("rb") as file:
            line = file.readline(_LONGEST_HEADER)
            state = file.read(max(os.fstat(file.fileno()).st_size - len(line) - _CHECKSUM_BYTES, 0))
            if line == _line(header) and file.read() == _checksum(line, state):
                self.touch(header)
                return state
        self.remove(header)
        return None

    def write(self, header: StateHeader, state: bytes) -> None:
        """Writes atomically, in place of the least recently used. A state for which there is no room is left out."""
        line = _line(header)
        size = len(line) + len(state) + _CHECKSUM_BYTES
        if size > self._budget:
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock:
            self._trim(self._budget - size)
            if machine.free_bytes(self._folder) - size < self._min_free:
                return
            try:
                with self._unfinished.open("wb") as file:
                    file.writelines([line, state, _checksum(line, state)])
                self._unfinished.replace(self._folder / header.name)
            finally:
                self._unfinished.unlink(missing_ok=True)

    def remove(self, header: StateHeader) -> None:
        self._headers.pop(header.name, None)
        with suppress(OSError):
            (self._folder / header.name).unlink()

    def tidy(self) -> None:
        """Deletes what a killed writer left, the states that cannot be identified, and what exceeds the budget."""
        if self._folder.is_dir():
            with self._lock.acquire(timeout=1):
                self._unfinished.unlink(missing_ok=True)
                for path in self._paths():
                    if not _header_of(path):
                        path.unlink(missing_ok=True)
                self._trim(self._budget)

    def _paths(self) -> list[Path]:
        with suppress(OSError):
            return [path for path in self._folder.glob("*.state") if path.is_file()]
        return []

    def _trim(self, room: int) -> None:
        found = []
        for path in self._paths():
            with suppress(FileNotFoundError):
                found.append((path.stat(), path))
        for stat, path in sorted(found, key=lambda pair: -pair[0].st_mtime_ns):
            if (room := room - stat.st_size) < 0:
                path.unlink(missing_ok=True)


def _header_of(path: Path) -> StateHeader | None:
    with suppress(OSError, ValueError), path.open("rb") as file:
        header = _HEADER.validate_json(file.readline(_LONGEST_HEADER))
        return header if header.name == path.name else None
    return None


def _line(header: StateHeader) -> bytes:
    return json.dumps(asdict(header)).encode() + b"\n"


def _checksum(line: bytes, state: bytes) -> bytes:
    return zlib.crc32(state, zlib.crc32(line)).to_bytes(_CHECKSUM_BYTES)
