"""Reads a user's file of JSON objects, one a line."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deskmate.errors import DeskmateError
from deskmate.text import decode, printable

MAX_BYTES = 200_000_000


def read_text(path: Path) -> str:
    """Reads a text file in any common encoding. The path `-` means standard input."""
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise DeskmateError(f"it has more than {MAX_BYTES // 10**6} MB; split it")
        return decode(data)
    except OSError as error:
        raise DeskmateError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except DeskmateError as error:
        raise DeskmateError(f"Cannot read {path}: {error}.") from error


def json_lines(text: str) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each line's number and its object, or None if it has none. Code fences from a chat are skipped."""
    for number, line in enumerate(printable(text).split("\n"), 1):
        if line.strip() and not re.fullmatch(r"```\w*", line.strip()):
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = None
            yield number, value if isinstance(value, dict) else None


def by_plain_keys(row: dict[str, Any] | None) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in (row or {}).items()}
