"""Finds the files that a list of paths stands for, in folders and zips too, and names them."""

import io
import logging
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from deskmate.errors import DeskmateError
from deskmate.knowledge.formats import check_readable, is_supported
from deskmate.text import printable

log = logging.getLogger(__name__)

MAX_ZIP_FILES = 20_000
MAX_ZIP_BYTES = 4 * 2**30
MAX_INNER_ZIP_BYTES = 500 * 2**20  # For all zips within one zip together, since they are held in memory.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class File:
    name: str
    """Its own name, or its path within the folder or zip that was given."""
    origin: str
    """Where it is, for messages."""
    folder: str
    """The name of the folder or zip that `name` starts from."""
    read: Callable[[], bytes]
    """Raises DeskmateError or OSError, so that one bad file stops no other."""


def named_files(paths: Sequence[Path]) -> list[File]:
    by_name: dict[str, File] = {}
    for path in {path.resolve(): path for path in paths}.values():
        for found in _within(path):
            file = replace(found, name=" ".join(printable(found.name).split()))
            first = by_name.setdefault(file.name.lower(), file)
            if os.path.realpath(first.origin) != os.path.realpath(file.origin):
                raise DeskmateError(
                    f"{first.origin} and {file.origin} would both be named {file.name}. "
                    "Rename one, or add the folder that holds both."
                )
    return list(by_name.values())


def _within(path: Path) -> list[File]:
    if path.is_file() and not _is_zip(path.name):
        return [File(path.name, str(path), path.absolute().parent.name, partial(_read_file, path))]
    if not (path.is_file() or path.is_dir()):
        raise DeskmateError(f"There is no file or folder at {path}. Check the path.")
    files = list(_in_folder(path) if path.is_dir() else _in_zip(path, "", str(path), path.stem, _Allowance()))
    if not files:
        raise DeskmateError(f"{path} holds no document. docs/documents.md lists the formats.")
    return files


def _in_folder(folder: Path) -> Iterator[File]:
    label = folder.resolve().name
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
            yield File(name, str(path), label, partial(_refuse, "the folder cannot be opened; check its permissions"))
        elif path.is_file() and _is_wanted(name, str(path)):
            if _is_zip(name):
                yield from _in_zip(path, f"{name[:-4]}/", str(path), label, _Allowance())
            else:
                yield File(name, str(path), label, partial(_read_file, path))


@dataclass
class _Allowance:
    """What is left of the limits for one zip with the zips in it."""

    files: int = MAX_ZIP_FILES
    size: int = MAX_ZIP_BYTES
    inner_size: int = MAX_INNER_ZIP_BYTES

    def take(self, members: Sequence[zipfile.ZipInfo]) -> None:
        self.files -= len(members)
        self.size -= sum(member.file_size for member in members)
        self.inner_size -= sum(member.file_size for member in members if _is_zip(member.filename))
        if self.files < 0 or self.size < 0:
            _refuse(f"it holds more than {MAX_ZIP_FILES:,} files or expands past {MAX_ZIP_BYTES >> 30} GB; split it")
        if self.inner_size < 0:
            _refuse(f"the zips within it exceed {MAX_INNER_ZIP_BYTES >> 20} MB; unpack it first")


def _in_zip(
    source: Path | Callable[[], bytes], prefix: str, origin: str, folder: str, allowance: _Allowance
) -> Iterator[File]:
    try:
        archive = zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source()))
        members = {member.filename.replace("\\", "/"): member for member in archive.infolist() if not member.is_dir()}
        members = {name: member for name, member in members.items() if _is_wanted(name, f"{origin}/{name}")}
        allowance.take(list(members.values()))
    except (*_DAMAGE, OSError, DeskmateError) as error:
        cause = str(error) if isinstance(error, DeskmateError) else "it is damaged or not a zip; make it again"
        yield File(prefix or origin, origin, folder, partial(_refuse, cause))
        return
    for name, member in sorted(members.items()):
        inner, place = prefix + name.lstrip("/"), f"{origin}/{name}"
        if not _is_zip(name):
            yield File(inner, place, folder, partial(_read_member, archive, member))
        elif isinstance(source, Path):
            yield from _in_zip(partial(_read_member, archive, member), f"{inner[:-4]}/", place, folder, allowance)
        else:
            yield File(inner, place, folder, partial(_refuse, "it is a zip within a zip within a zip; unpack it"))


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _is_wanted(name: str, origin: str) -> bool:
    # "~$" marks the lock file of a document that is open in Word.
    if any(part.startswith((".", "~$", "__MACOSX", "__pycache__")) for part in PurePosixPath(name).parts):
        return False
    if not (wanted := is_supported(name) or _is_zip(name)):
        log.warning("%s: skipped, since its format is not supported", printable(origin))
    return wanted


def _read_file(path: Path) -> bytes:
    check_readable(path.name, path.stat().st_size)
    return path.read_bytes()


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if not _is_zip(member.filename):
        check_readable(member.filename, member.file_size)
    if member.flag_bits & 1:
        _refuse("the zip is protected by a password; unpack it first")
    # zipfile bounds what it expands in one step only for deflate.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        _refuse("the zip uses an unusual compression; unpack it first")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except _DAMAGE:
        return _refuse("it is damaged within the zip; make the zip again")


def _refuse(cause: str) -> bytes:
    raise DeskmateError(cause)
