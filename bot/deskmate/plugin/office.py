"""Refuses Word, PowerPoint and Excel files that cannot be opened, each with its cause."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from deskmate.errors import DeskmateError

MAX_EXPANDED_BYTES = 500 * 2**20
MAX_PARTS = 50_000
# Office wraps an encrypted file in the container of its formats from before 2007.
_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError, TypeError, SyntaxError)


@contextmanager
def office_file(data: bytes, suffix: str) -> Iterator[io.BytesIO]:
    """Yields the file to open. Errors that a library raises over damage inside the `with` become a DeskmateError."""
    locked = DeskmateError("it is protected by a password; save a copy without one")
    if data.startswith(_COMPOUND_FILE):
        if _ENCRYPTED_STREAM in data:
            raise locked
        raise DeskmateError(f"it is in the format of Office 2003 or older; save it again as {suffix}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = archive.infolist()
        if any(part.flag_bits & 1 for part in parts):
            raise locked
        if sum(part.file_size for part in parts) > MAX_EXPANDED_BYTES or len(parts) > MAX_PARTS:
            raise DeskmateError(
                f"it expands to more than {MAX_EXPANDED_BYTES >> 20} MB or {MAX_PARTS:,} parts; split it"
            )
        yield io.BytesIO(data)
    except _DAMAGE as error:
        raise DeskmateError(f"it is damaged or not a {suffix} file; save it again as {suffix}") from error
