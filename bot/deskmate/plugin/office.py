"""Opens Word, PowerPoint and Excel files and their pictures. One that cannot be opened is refused with its cause."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from deskmate.errors import DeskmateError

MAX_EXPANDED_BYTES = 500 * 2**20
MAX_PARTS = 50_000
# Office wraps an encrypted file in the container of its formats from before 2007.
_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_RELATIONSHIPS = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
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


def shown_picture(picture: Any, part: Any) -> bytes:
    """A `blip` or `imagedata` element's picture as a TIFF, without what its author cropped away but the file keeps."""
    from PIL import Image

    if any(name.startswith("crop") for name in picture.attrib):
        raise ValueError("A crop in the older notation is not followed.")
    name = picture.get(f"{_RELATIONSHIPS}embed") or picture.get(f"{_RELATIONSHIPS}id")
    image = Image.open(io.BytesIO(part.rels[name].target_part.blob), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF"))
    crop: Any = next(picture.itersiblings("{*}srcRect"), {})
    left, top, right, bottom = (max(int(crop.get(side, 0)), 0) / 100_000 for side in "ltrb")
    width, height = image.size
    shown = image.crop((width * left, height * top, width * (1 - right), height * (1 - bottom)))
    shown.save(saved := io.BytesIO(), "TIFF")
    return saved.getvalue()
