"""Fetches the documents of a Canvas export, whether it is packed or a folder."""

import io
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from deskmate.plugin import Context, DeskmateError, File, cartridge_items, is_cartridge
from deskmate_sync import folders
from deskmate_sync.network import MAX_FILE_BYTES

_DAMAGED = "It is damaged, or not a Common Cartridge. Export the course again."


def in_archive(source: Path | io.BytesIO, context: Context) -> Iterator[File]:
    try:
        with zipfile.ZipFile(source) as archive:
            yield from _files(archive.NameToInfo, partial(_read_member, archive), context)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DeskmateError(_DAMAGED) from error


def in_folder(folder: Path, context: Context) -> Iterator[File]:
    """The documents of an unpacked export, or the plain files if the folder is not an export."""
    paths = (
        {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
        if (folder / "imsmanifest.xml").exists()
        else set()
    )
    paths = {path for path in paths if not (folder / path).is_symlink()}

    def read(path: str) -> bytes:
        if path not in paths:
            raise DeskmateError(_DAMAGED)
        with (folder / path).open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)

    return _files(paths, read, context) if is_cartridge(paths, read) else folders.in_folder(folder, context.can_read)


def _files(paths: Collection[str], read: Callable[[str], bytes], context: Context) -> Iterator[File]:
    for item in cartridge_items(paths, read, context.can_read, context.zone):
        yield File(item.name, item.read(), item.access.is_hidden, item.access.opens_at, item.access.closes_at)


def _read_member(archive: zipfile.ZipFile, path: str) -> bytes:
    member = archive.getinfo(path)
    # zipfile bounds what it expands in one step only for deflate.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DeskmateError(_DAMAGED)
    with archive.open(member) as file:
        return file.read(MAX_FILE_BYTES + 1)
