"""Moves cached prefixes between llama.cpp's memory and the files of state_files.py."""

import hashlib
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from deskmate.inference.engine.context import LlamaContext
from deskmate.inference.engine.prefix_cache import PrefixCache, common_length
from deskmate.inference.engine.state_files import StateFiles, StateHeader

log = logging.getLogger(__name__)

_WORTH_LOADING = 16  # A file is loaded if that saves the reading of more tokens than this.


class DiskCache:
    def __init__(self, files: StateFiles, model: Path, context: LlamaContext, prefixes: PrefixCache) -> None:
        self._files, self._context, self._prefixes = files, context, prefixes
        self._engine = f"{_stamp(model)} {context.state_format}"
        self._reader = cache(self._reader_with)  # An adapter too is read only once, whatever becomes of its file.
        self._writer = ThreadPoolExecutor(1)
        self._writing: set[str] = set()

    def header_for(
        self, adapter: str | None, prompt: list[int], lengths: Sequence[int], made_from: Sequence[str]
    ) -> StateHeader | None:
        """Describes the last of those prefixes, unless it is empty."""
        # Where states can be joined, a passage's file leaves out the fixed messages, which are most of its prompt.
        start = lengths[-2] if len(lengths) > 1 and self._context.can_cut else 0
        tokens = prompt[: lengths[-1]]
        return StateHeader(self._reader(adapter), tokens, start, made_from) if start < len(tokens) else None

    def save(self, adapter: str | None, header: StateHeader) -> bool:
        """Writes the state in the background, unless it is on disk. False if the model has not read that far yet."""
        source, length = self._prefixes.longest(adapter, header.tokens)
        if not source or length < len(header.tokens):
            return False
        self._files.touch(StateHeader(header.reader, header.tokens[: header.start], 0))  # It is useless without that.
        if header.name not in self._writing and not self._files.touch(header):
            self._writing.add(header.name)
            self._context.change(self._prefixes.changes)
            self._writer.submit(self._write, header, self._context.state_of(source.id, header.start, length))
        return True

    def load(self, adapter: str | None, tokens: list[int], reserved: int) -> None:
        """Brings the longest prefix of the tokens into the cache. Running requests are owed `reserved` more cells."""
        reader = self._reader(adapter)
        useful = [
            (length, header)
            for header in self._files.headers()
            if header.reader == reader
            and ((length := common_length(header.tokens, tokens)) == len(header.tokens) or self._context.can_cut)
        ]
        while True:
            _, held = self._prefixes.longest(adapter, tokens)
            useful = [(length, header) for length, header in useful if length > held + _WORTH_LOADING]
            if not (joinable := [pair for pair in useful if pair[1].start <= held]):
                return
            useful.remove(best := max(joinable, key=lambda pair: (pair[0], -len(pair[1].tokens))))
            self._load(adapter, best[1], reserved)

    def flush(self) -> None:
        """Waits for the files that are being written."""
        self._writer.submit(lambda: None).result()

    def _load(self, adapter: str | None, header: StateHeader, reserved: int) -> None:
        prefixes, tokens, start = self._prefixes, header.tokens, header.start
        if not (sequence := prefixes.begin(adapter, tokens[:start], reserved + len(tokens))):
            return
        self._context.change(prefixes.changes)
        if len(sequence.tokens) == start and (state := self._files.read(header)):
            if self._context.append_state(sequence.id, state):
                prefixes.extend(sequence, tokens[start:])
                prefixes.keep(sequence, len(tokens))
            else:
                self._files.remove(header)
        prefixes.drop(sequence)

    def _write(self, header: StateHeader, state: bytes) -> None:
        try:
            self._files.write(header, state)
        except OSError as error:
            log.warning("What the model has read cannot be kept on disk, so it will be read again: %s", error)
        finally:
            self._writing.discard(header.name)

    def _reader_with(self, adapter: str | None) -> str:
        return hashlib.sha256(f"{self._engine} {adapter and _stamp(Path(adapter))}".encode()).hexdigest()


def _stamp(path: Path) -> str:
    """Changes whenever the file does. Hashing gigabytes of weights would take longer than a state saves."""
    try:
        stat = path.stat()
    except OSError:
        return "missing"
    return ascii((str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
