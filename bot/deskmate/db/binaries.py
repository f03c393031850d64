"""Installs conda-forge's Postgres and pgvector into the cache."""

import asyncio
import logging
import shutil
from pathlib import Path

from filelock import FileLock

from deskmate.errors import DeskmateError, first_line

log = logging.getLogger(__name__)


def postgres_programs(cache: Path, major: str) -> Path:
    """The folder with initdb and pg_ctl, installed on first use."""
    prefix = cache / f"postgres-{major}"
    # Conda packages hold their own path, so they cannot be installed aside and renamed into place.
    complete = prefix / "complete"
    if not complete.exists():
        with FileLock(cache / "postgres.lock"):
            if not complete.exists():
                log.info("Installing Postgres %s with pgvector (45 MB, once)", major)
                downloads = cache / "postgres-downloads"
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(prefix, downloads, major))
                _let_all_read(prefix)
                complete.touch()
                shutil.rmtree(downloads)
    return prefix / "bin"


async def _install(prefix: Path, downloads: Path, major: str) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {major}.*", "pgvector"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    except Exception as error:  # Rattler's errors have no common base.
        raise DeskmateError(
            f"Could not install Postgres from conda-forge: {first_line(error)}. "
            "Check the network, or set DESKMATE_DATABASE_URL to a Postgres with pgvector."
        ) from error


def _let_all_read(prefix: Path) -> None:
    """Opens the programs to all users despite the umask, since root runs them as the database's own user."""
    for path in (prefix, *prefix.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & 0o100 else 0o044))
