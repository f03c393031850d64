"""The documents in a folder or in a git repository."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from deskmate.plugin import DeskmateError, File
from deskmate_sync.network import MAX_FILE_BYTES, MAX_FILES
from deskmate_sync.web import Readable, Site

_CLONE_SECONDS = 600


def in_folder(folder: Path, is_readable: Readable) -> Iterator[File]:
    """The readable files in a folder. Symbolic links are skipped, since one could lead to any file on the server."""
    if not folder.is_dir():
        raise DeskmateError(f"There is no folder at {folder}. Check the path.")
    paths = []
    for parent, folders, names in os.walk(folder, onerror=_fail):
        # Static site generators do not publish these folders.
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and name not in ("_drafts", "node_modules")
        )
        paths += [
            Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$")) and is_readable(name)
        ]
        if len(paths) > MAX_FILES:
            raise DeskmateError(f"It has more than {MAX_FILES:,} documents. Name a part of it.")
    for path in paths:
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                yield File(path.relative_to(folder).as_posix(), file.read(MAX_FILE_BYTES + 1))


def _fail(error: OSError) -> None:
    raise error


def in_repository(address: str, site: Site | None, is_readable: Readable) -> Iterator[File]:
    """The files of the default branch. git takes the route that was checked, and gets no credentials."""
    if not shutil.which("git"):
        raise DeskmateError("git is not installed on the server. The operator can install it.")
    options = {"protocol.allow": "never", f"protocol.{site.route.scheme if site else 'file'}.allow": "always"}
    options |= {"http.followRedirects": "false", "transfer.fsckObjects": "true"}
    if site and (ip := site.route.ip):
        options["http.curloptResolve"] = f"{site.route.host}:{site.route.port}:{f'[{ip}]' if ':' in ip else ip}"
    with tempfile.TemporaryDirectory() as scratch:
        variables = {
            "HOME": scratch,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "PATH": os.environ.get("PATH", os.defpath),
        }
        if site and site.route.proxy:  # It may hold a password, which other users could read in a command line.
            variables[f"{site.route.scheme}_proxy"] = site.route.proxy
        if authorities := os.environ.get("SSL_CERT_FILE"):
            variables["GIT_SSL_CAINFO"] = authorities
        command = [
            "git",
            *(word for name, value in options.items() for word in ("-c", f"{name}={value}")),
            "clone",
            "--quiet",
        ]
        # A server that only serves files cannot make a shallow copy.
        for depth in (["--depth=1"], []):
            try:
                words = [*command, *depth, "--", site.start if site else address, f"{scratch}/copy"]
                clone = subprocess.run(words, env=variables, capture_output=True, text=True, timeout=_CLONE_SECONDS)
            except subprocess.TimeoutExpired:
                raise DeskmateError("The repository took too long to fetch. Name a smaller one.") from None
            if "shallow" not in clone.stderr:
                break
        if clone.returncode:
            raise DeskmateError("git cannot fetch it. Check that it is public, and that the address is its final one.")
        yield from in_folder(Path(scratch, "copy"), is_readable)
