"""Adds, replaces and removes a course's documents, so that a folder of them matches what was fetched."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from deskmate.plugin import Context, DeskmateError, File
from deskmate_sync.network import TooLarge

_LIMITS = ("staff_only", "release", "closes")


@dataclass(frozen=True, kw_only=True)
class RemoteFile(File):
    """A file that has only been listed. It is downloaded if its version is new."""

    version: str
    download: Callable[[], bytes]


class Mirror:
    """One pass over a place's files. The plugin's storage holds each one's state, so unchanged ones are skipped."""

    def __init__(self, context: Context, folder: str) -> None:
        self._context, self._folder = context, folder
        self._changed = 0
        self._held: list[str] = []
        self._faults: list[str] = []
        self._failed_downloads: list[str] = []

    def match(self, files: Iterable[File]) -> str:
        """Returns a report. Files are removed only if the whole fetch succeeds, so that an outage empties nothing."""
        storage, present = self._context.storage, set[str]()
        for file in files:
            present.add(key := f"file {self._folder}/{file.name}".lower())
            self._update(key, replace(file, name=f"{self._folder}/{file.name}"))
        if not present:
            raise DeskmateError("There is no document there that I can read. Check the address.")
        gone = [key for key in storage if key.startswith(f"file {self._folder}/".lower()) and key not in present]
        if failed := self._failed_downloads:
            for key in gone:  # The list was whole, so students must not go on seeing these while a download fails.
                self._hold(key)
            raise DeskmateError(f"{len(failed)} of {len(present)} files could not be downloaded. {failed[0]}")
        for key in gone:
            self._context.remove_document(key.removeprefix("file "))
            del storage[key]
        held = self._held
        kept = [f"Kept from students: {', '.join(held[:20])}{' and more' * (len(held) > 20)}."] * bool(held)
        counts = f"{len(present)} files, {self._changed} new or changed, {len(gone)} removed."
        return "\n".join([counts, *kept, *self._faults[:5]])

    def _update(self, key: str, file: File) -> None:
        before, state = self._context.storage.get(key, {}), _state_of(file)
        if before == state:
            return
        if not file.release_at and before.get("release", "None") != "None":
            # Without a release time the document would keep its old one.
            file = replace(file, release_at=min(self._context.now(), datetime.fromisoformat(before["release"])))
        is_open: bool | None
        try:
            if not isinstance(file, RemoteFile):
                is_open = self._context.add_document(file)
            elif before.get("version") == file.version:
                is_open = self._context.set_access(file.name, file.staff_only, file.release_at, file.closes_at)
            elif (data := self._download(file)) is not None:
                is_open = self._context.add_document(replace(file, data=data))
            else:
                if before and any(before[limit] != state[limit] for limit in _LIMITS):
                    self._hold(key)  # The new limits are meant for the new version, and the old ones are over.
                return
            self._changed += is_open is not None
            self._held += [file.name] * (is_open is False)
        except DeskmateError as error:
            self._context.remove_document(file.name)  # Its old version is out of date.
            self._faults.append(f"{file.name} was not added: {str(error).rstrip('.')}.")
        self._context.storage[key] = state

    def _download(self, file: RemoteFile) -> bytes | None:
        """One failed download must not keep the files after it from being updated or hidden."""
        try:
            return file.download()
        except TooLarge:
            raise
        except DeskmateError as error:
            self._failed_downloads.append(f"{file.name}: {error}")
            return None

    def _hold(self, key: str) -> None:
        if not (state := self._context.storage[key])["staff_only"]:
            self._context.set_access(key.removeprefix("file "), True, None, None)
            self._context.storage[key] = state | {"staff_only": True}


def _state_of(file: File) -> dict[str, Any]:
    if isinstance(file, RemoteFile):
        content = {"version": file.version}
    else:
        content = {"sha256": hashlib.sha256(file.data).hexdigest()}
    return content | dict(zip(_LIMITS, (file.staff_only, str(file.release_at), str(file.closes_at)), strict=True))
