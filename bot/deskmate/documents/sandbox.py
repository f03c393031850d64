"""Runs a file's reader in a child process with limits, so that a bad file or plugin cannot crash the bot."""

import asyncio
import io
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from deskmate.documents.formats import check_readable, readers_by_suffix
from deskmate.documents.readers.colours import ColouredLine, coloured_lines
from deskmate.errors import DeskmateError, first_line
from deskmate.plugin import Block

MAX_CHARACTERS = 10_000_000
MAX_MEMORY_BYTES = 4 * 2**30
DEADLINE_SECONDS = 300
READER_VERSION = 5
"""Raise it when readers change what they make of a file, so that stored files are read again (see rereading.py)."""
_IDLE_SECONDS = 30
_PICTURE_PIXELS = 1400

Result = TypeVar("Result")


class ReaderProcess:
    """Reads one file at a time. The child stays for the next file, since starting it takes longer than most reads."""

    def __init__(self, seconds: int = DEADLINE_SECONDS, cache: Path | None = None) -> None:
        self._cache = cache
        self._seconds = seconds
        self._child: ProcessPoolExecutor | None = None
        self._latest: Future[Any] | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._turn = asyncio.Lock()

    async def read(self, name: str, data: bytes, time_zone: str = "") -> list[Block]:
        check_readable(name, len(data))
        return await self._run(_read, PurePath(name).suffix.lower(), data, time_zone)

    async def colours(self, name: str, data: bytes) -> list[ColouredLine]:
        return await self._run(coloured_lines, PurePath(name).suffix.lower(), data)

    async def picture(self, pdf: bytes, page: int) -> bytes:
        """Renders a page, counted from 1, as a PNG."""
        return await self._run(_picture, pdf, page)

    async def _run(self, work: Callable[..., Result], *arguments: object) -> Result:
        async with self._turn:
            if self._idle:
                self._idle.cancel()
            self._child = self._child or ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _confine, (self._cache,)
            )
            try:
                self._latest = self._child.submit(_guarded, self._seconds, work, *arguments)
                result: Result = await asyncio.wrap_future(self._latest)
                return result
            except BrokenProcessPool as error:
                self._stop_child()
                raise DeskmateError(
                    f"its reader crashed, or took more than {self._seconds} seconds or "
                    f"{MAX_MEMORY_BYTES >> 30} GB of memory; export it again, or split it"
                ) from error
            finally:
                self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._stop_child)

    def close(self) -> None:
        """Waits for an idle child to end. Python 3.11 may print a traceback if it exits while that is under way."""
        self._stop_child(wait=bool(self._latest and self._latest.done()))

    def _stop_child(self, *, wait: bool = False) -> None:
        if self._child:
            self._child.shutdown(wait=wait)
        self._child = None


def _confine(cache: Path | None) -> None:
    if cache:  # Readers install pandoc there.
        os.environ["DESKMATE_CACHE"] = str(cache)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _guarded(seconds: int, work: Callable[..., Any], *arguments: object) -> Any:
    signal.alarm(seconds)  # Unhandled, it ends the process even inside native code.
    try:
        return work(*arguments)
    except DeskmateError:
        raise
    except MemoryError:
        raise DeskmateError(f"reading it takes more than {MAX_MEMORY_BYTES >> 30} GB of memory; split it") from None
    except Exception as error:
        raise DeskmateError(f"its reader failed ({first_line(error)}); export it again") from None
    finally:
        signal.alarm(2 * _IDLE_SECONDS)  # A child whose parent was killed would otherwise wait for ever.


def _read(suffix: str, data: bytes, time_zone: str) -> list[Block]:
    reader, zone = readers_by_suffix()[suffix], ZoneInfo(time_zone) if time_zone else None
    blocks = []
    characters = 0
    for block in reader.read(data, zone) if reader.takes_zone else reader.read(data):
        blocks.append(block)
        characters += len(block.text)
        if characters > MAX_CHARACTERS:
            raise DeskmateError(f"it holds more than {MAX_CHARACTERS:,} characters; split it")
    return blocks


def _picture(pdf: bytes, number: int) -> bytes:
    import pypdfium2

    from deskmate.documents.readers.pdf.annotations import hide_remarks

    document = pypdfium2.PdfDocument(pdf)
    document.init_forms()
    hide_remarks(page := document[number - 1])
    page.render(scale=_PICTURE_PIXELS / max(page.get_size())).to_pil().save(png := io.BytesIO(), "PNG")
    return png.getvalue()
