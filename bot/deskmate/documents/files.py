"""Finds the files that a list of paths stands for, in folders and zips too, and names them."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from pathlib import Path, PurePosixPath

from deskmate.documents.formats import check_size, is_supported
from deskmate.documents.latex_projects import joined_projects
from deskmate.errors import DeskmateError
from deskmate.plugin.canvas import Access
from deskmate.plugin.cartridge import MANIFEST, cartridge_items, is_cartridge
from deskmate.text import printable

MAX_ZIP_FILES = 20_000
MAX_ZIP_BYTES = 4 * 2**30
MAX_INNER_ZIP_BYTES = 500 * 2**20  # For all zips within one zip together, since they are held in memory.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
# Canvas names each export differently, and the next one must replace the last.
_EXPORT = "Canvas export"


@dataclass(frozen=True)
class InputFile:
    name: str
    """Its own name, or its path within the folder or zip that was given."""
    origin: str
    """Where it is, for messages."""
    folder: str
    """The name of the folder or zip that `name` starts from."""
    read: Callable[[], bytes]
    """Raises DeskmateError or OSError, so that one bad file stops no other."""
    bundle: str = ""
    """The name of the folder or zip, if staff gave that as a whole and not the file alone."""
    access: Access | None = None
    """Who may see the file, and when, according to the course export that it is from."""
    replaces: str | None = None
    """The name to store it under, if that is not its own."""


@dataclass(frozen=True)
class FileListing:
    files: list[InputFile]
    skipped: list[InputFile]
    """The files within a folder or zip whose format is not supported."""


def named_files(paths: Sequence[Path], zone: tzinfo | None = None) -> FileListing:
    """The files at these paths. The deadlines of a course export are written out in `zone`."""
    found = [_files_at(path, zone) for path in {path.resolve(): path for path in paths}.values()]
    files = _with_unique_names([file for one in found for file in one.files])
    return _with_latex_joined(FileListing(files, [file for one in found for file in one.skipped]))


def sent_files(name: str, data: bytes, zone: tzinfo | None, folder: str = "") -> FileListing:
    """The files in an upload, which may be a zip. `folder` names the folder that it was uploaded with, if any."""
    if not _is_zip(name):
        return FileListing(_with_unique_names([InputFile(name, name, folder, lambda: data, _bundle(folder))]), [])
    prefix, folder = (f"{_stem(name)}/", folder) if folder else ("", PurePosixPath(name).stem)
    found = _listing_of(list(_in_zip(io.BytesIO(data), prefix, name, folder, _Allowance())), name, zone)
    return _with_latex_joined(replace(found, files=_with_unique_names(found.files)))


def _with_latex_joined(found: FileListing) -> FileListing:
    """Makes each LaTeX project one document, in place of its parts."""
    joined, parts = joined_projects({f.origin: f.read for f in found.files + found.skipped if not f.access})
    files = [replace(file, read=joined.get(file.origin, file.read)) for file in found.files if file.origin not in parts]
    return FileListing(files, [file for file in found.skipped if file.origin not in parts])


def _with_unique_names(files: Sequence[InputFile]) -> list[InputFile]:
    by_name: dict[str, InputFile] = {}
    for found in files:
        file = replace(found, name=" ".join(printable(found.name).split()))
        first = by_name.setdefault(file.name.lower(), file)
        if os.path.realpath(first.origin) != os.path.realpath(file.origin):
            raise DeskmateError(
                f"{first.origin} and {file.origin} would both be named {file.name}. "
                "Rename one, or add the folder that holds both."
            )
    return list(by_name.values())


def _files_at(path: Path, zone: tzinfo | None) -> FileListing:
    if path.is_file() and not _is_zip(path.name):
        return FileListing(
            [InputFile(path.name, str(path), path.absolute().parent.name, partial(_read_file, path))], []
        )
    if not (path.is_file() or path.is_dir()):
        raise DeskmateError(f"There is no file or folder at {path}. Check the path.")
    files = _in_folder(path) if path.is_dir() else _in_zip(path, "", str(path), path.stem, _Allowance())
    return _listing_of(list(files), str(path), zone)


def _listing_of(files: list[InputFile], origin: str, zone: tzinfo | None) -> FileListing:
    """Reads any course export among the files of a folder or zip, and sets aside those that cannot be read."""
    files = [replace(file, bundle=_bundle(file.folder)) for file in files]
    for manifest in [file for file in files if PurePosixPath(file.name).name == MANIFEST]:
        files = _with_export_read(files, manifest, zone)
    found = FileListing([], [])
    for file in files:
        (found.files if isinstance(file.read, _Refusal) or is_supported(file.name) else found.skipped).append(file)
    if not found.files:
        others = "".join(f" The format of {printable(file.name)} is not supported." for file in found.skipped[:5])
        raise DeskmateError(f"{origin} holds no document.{others} docs/reference/formats.md lists the formats.")
    return found


def _with_export_read(files: list[InputFile], manifest: InputFile, zone: tzinfo | None) -> list[InputFile]:
    """An export's own files are replaced by its documents, because only its settings say which are unpublished."""
    root, place = manifest.name.removesuffix(MANIFEST), manifest.origin.removesuffix(MANIFEST)
    inside = {file.name.removeprefix(root): file for file in files if file.name.startswith(root)}
    outside = [file for file in files if not file.name.startswith(root)]

    def read(path: str) -> bytes:
        return inside[path].read()

    try:
        if not is_cartridge(inside, read):
            return files
        items = cartridge_items(inside, read, is_supported, zone)
    except (DeskmateError, OSError) as error:
        return [*outside, replace(manifest, read=_Refusal(str(error)))]
    others = [file for name, file in inside.items() if name.startswith("web_resources/") and not is_supported(name)]
    bundle = manifest.bundle if root else _EXPORT
    return [
        *outside,
        *others,
        *(InputFile(root + i.name, place + i.name, manifest.folder, i.read, bundle, i.access) for i in items),
    ]


def _bundle(folder: str) -> str:
    """A folder's name without the "(1)" that a browser adds to a second download."""
    return " ".join(printable(re.sub(r"(?<=\S) ?\(\d+\)$", "", folder)).split())


def _in_folder(folder: Path) -> Iterator[InputFile]:
    label = folder.resolve().name
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
            yield InputFile(name, str(path), label, _Refusal("the folder cannot be opened; check its permissions"))
        elif path.is_file() and _is_wanted(name):
            if _is_zip(name):
                yield from _in_zip(path, f"{_stem(name)}/", str(path), label, _Allowance())
            else:
                yield InputFile(name, str(path), label, partial(_read_file, path))


@dataclass(frozen=True)
class _Refusal:
    """Stands in for reading a file that is known to be unreadable."""

    cause: str

    def __call__(self) -> bytes:
        return _refuse(self.cause)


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
    source: Path | io.BytesIO | Callable[[], bytes], prefix: str, origin: str, folder: str, allowance: _Allowance
) -> Iterator[InputFile]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(source()) if callable(source) else source)
        members = {member.filename.replace("\\", "/"): member for member in archive.infolist() if not member.is_dir()}
        members = {name: member for name, member in members.items() if _is_wanted(name)}
        allowance.take([m for name, m in members.items() if is_supported(name) or _is_zip(name)])
    except (*_DAMAGE, OSError, DeskmateError) as error:
        cause = str(error) if isinstance(error, DeskmateError) else "it is damaged or not a zip; make it again"
        yield InputFile(prefix or origin, origin, folder, _Refusal(cause))
        return
    for name, member in sorted(members.items()):
        inner, place = prefix + name.lstrip("/"), f"{origin}/{name}"
        if not _is_zip(name):
            yield InputFile(inner, place, folder, partial(_read_member, archive, member))
        elif not callable(source):
            yield from _in_zip(partial(_read_member, archive, member), f"{_stem(inner)}/", place, folder, allowance)
        else:
            yield InputFile(inner, place, folder, _Refusal("it is a zip within a zip within a zip; unpack it"))


def _is_zip(name: str) -> bool:
    return name.lower().endswith((".zip", ".imscc"))


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _is_wanted(name: str) -> bool:
    # Hidden files are skipped. "~$" marks the lock file of a document that is open in Word.
    return not any(part.startswith((".", "~$", "__MACOSX", "__pycache__")) for part in PurePosixPath(name).parts)


def _read_file(path: Path) -> bytes:
    check_size(path.stat().st_size)
    return path.read_bytes()


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if not _is_zip(member.filename):
        check_size(member.file_size)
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
