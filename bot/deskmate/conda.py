"""Installs programs from conda-forge into the cache when they are first needed."""

import asyncio
import logging
import shutil
from pathlib import Path

from filelock import FileLock

from deskmate.errors import DeskmateError, first_line

log = logging.getLogger(__name__)

_CHANNEL = "conda-forge"


def installed_programs(prefix: Path, packages: list[str], title: str, other_fix: str) -> Path:
    """The folder with the packages' programs. `title` names them to the user, and `other_fix` is a way round them."""
    # Conda packages hold their own path, so they cannot be installed aside and renamed into place.
    complete = prefix / "complete"
    if not complete.exists():
        with FileLock(f"{prefix}.lock"):
            if not complete.exists():
                log.info("Installing %s (once)", title)
                downloads = Path(f"{prefix}-downloads")
                shutil.rmtree(prefix, ignore_errors=True)
                try:
                    asyncio.run(_install(prefix, downloads, packages))
                except Exception as error:  # Rattler's errors have no common base.
                    raise DeskmateError(
                        f"Could not install {title} from conda-forge: {first_line(error)}. "
                        f"Check the network, or {other_fix}."
                    ) from error
                _let_all_read(prefix)
                complete.touch()
                shutil.rmtree(downloads)
    return prefix / "bin"


async def _install(prefix: Path, downloads: Path, packages: list[str]) -> None:
    import rattler

    records = await rattler.solve(
        [_CHANNEL],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def _let_all_read(prefix: Path) -> None:
    """Opens the programs to all users despite the umask, since root runs them as the database's own user."""
    for path in (prefix, *prefix.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & 0o100 else 0o044))
