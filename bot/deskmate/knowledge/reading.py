"""Runs the reader for a file's format, in a child process that a bad file or plugin can only take down itself."""

import asyncio
import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import PurePath

from deskmate.errors import DeskmateError, first_line
from deskmate.knowledge.formats import check_readable, readers_by_suffix
from deskmate.plugin import Block

MAX_CHARACTERS = 10_000_000
DEADLINE_SECONDS = 300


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
