"""Runs the reader for a file's format, in a child process that a bad file or plugin can only take down itself."""

import asyncio
import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import PurePath

from deskmate.errors import DeskmateError, first_line
from deskmate.knowledge.readers.markdown import read_markdown
from deskmate.knowledge.readers.pdf import read_pdf
from deskmate.knowledge.readers.plain import read_plain
from deskmate.plugin import Block, Reader
from deskmate.plugin_host import installed_plugins

MAX_FILE_BYTES = 100 * 2**20
MAX_CHARACTERS = 10_000_000
DEADLINE_SECONDS = 300


@cache
def readers_by_suffix() -> dict[str, Reader]:
    readers = [
        Reader((".pdf",), read_pdf),
        Reader((".md", ".markdown"), read_markdown),
        Reader((".txt", ".text"), read_plain),
        *(reader for plugin in installed_plugins() for reader in plugin.readers),
    ]
    return {suffix: reader for reader in readers for suffix in reader.suffixes}


def check_readable(name: str, size: int) -> None:
    """What can be refused without opening the file."""
    if PurePath(name).suffix.lower() not in readers_by_suffix():
        raise DeskmateError(f"its format is not supported; save it as one of {', '.join(sorted(readers_by_suffix()))}")
    if size > MAX_FILE_BYTES:
        raise DeskmateError(f"it is larger than {MAX_FILE_BYTES >> 20} MB; split or compress it")


async def read_blocks(name: str, data: bytes) -> list[Block]:
    check_readable(name, len(data))
    child = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    try:
        return await asyncio.wrap_future(child.submit(_read, PurePath(name).suffix.lower(), data))
    except BrokenProcessPool as error:
        raise DeskmateError(
            f"its reader crashed or took more than {DEADLINE_SECONDS} seconds; export it again, or split it"
        ) from error
    finally:
        child.shutdown(wait=False)


def _read(suffix: str, data: bytes) -> list[Block]:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(DEADLINE_SECONDS)  # Unhandled, it ends the process even inside native code.
    blocks = []
    characters = 0
    try:
        for block in readers_by_suffix()[suffix].read(data):
            blocks.append(block)
            characters += len(block.text)
            if characters > MAX_CHARACTERS:
                raise DeskmateError(f"it holds more than {MAX_CHARACTERS:,} characters; split it")
    except DeskmateError:
        raise
    except Exception as error:
        raise DeskmateError(f"its reader failed ({first_line(error)}); export it again") from None
    return blocks
