"""A private Postgres in DESKMATE_HOME. The first command to need it starts it, and the last one stops it."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from psycopg import pq
from psycopg.conninfo import make_conninfo

from deskmate.conda import installed_programs
from deskmate.db import system_user
from deskmate.errors import DeskmateError

NEW_CLUSTER_VERSION = "18"
START_SECONDS = 120
_PORT = 5432  # It only names the socket file, and is given explicitly so that PGPORT cannot change it.
_CONFIGURATION = f"""
listen_addresses = ''
port = {_PORT}
unix_socket_permissions = 0700
jit = off
# Errors would otherwise copy students' words into the log.
log_error_verbosity = terse
log_min_error_statement = panic
log_checkpoints = off
"""


class EmbeddedPostgres:
    """Its methods block: call them from a thread."""

    def __init__(self, home: Path, cache: Path) -> None:
        self._data = home / "postgres"
        self._cache = cache
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not cache.exists():
            cache.mkdir(parents=True, exist_ok=True)
            cache.chmod(0o755)
        self._starting = FileLock(home / "postgres.lock")
        # Every user of the server holds this lock shared. The kernel frees it when one is killed.
        self._in_use = (home / "postgres.users").open("a")

    def conninfo(self) -> str:
        """Where to connect, after creating or starting the server if need be."""
        with self._starting:
            fcntl.flock(self._in_use, fcntl.LOCK_SH)
            if not self._data.exists():
                self._create()
            deadline = time.monotonic() + START_SECONDS
            while (state := self._ping()) == pq.Ping.REJECT and time.monotonic() < deadline:
                time.sleep(0.1)  # It is recovering from a crash, or shutting down.
            if state == pq.Ping.NO_RESPONSE:
                self._start()
            return self._address()

    def release(self) -> None:
        """Stops the server, unless another process still uses it."""
        with self._starting, self._in_use:
            try:
                fcntl.flock(self._in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            if (sockets := self._socket_folder()) and self._ping() == pq.Ping.OK:
                self._run("pg_ctl", self._data, "stop", "--mode=fast")
                with suppress(OSError):
                    sockets.rmdir()

    def _create(self) -> None:
        unfinished = self._data.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(mode=0o700)
        system_user.hand_over(unfinished)
        locale = ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        self._run("initdb", unfinished, "--auth=trust", "--username=deskmate", "--encoding=UTF8", *locale)
        with (unfinished / "postgresql.conf").open("a") as configuration:
            configuration.write(_CONFIGURATION)
        unfinished.rename(self._data)

    def _start(self) -> None:
        if not self._has_process():
            system_user.hand_over(self._data)
        # The socket is not put in the home folder, since a socket's path holds only about 100 bytes.
        sockets = Path(tempfile.mkdtemp(prefix="deskmate-", dir="/tmp"))
        if os.geteuid() == 0:
            os.chown(sockets, self._data.stat().st_uid, self._data.stat().st_gid)
        try:
            self._run(
                "pg_ctl", self._data, "start", "--log=server.log", f"--timeout={START_SECONDS}", "-o", f"-k {sockets}"
            )
        except DeskmateError:
            shutil.rmtree(sockets)
            raise

    def _socket_folder(self) -> Path | None:
        try:
            folder = (self._data / "postmaster.pid").read_text().splitlines()[4]
        except (FileNotFoundError, IndexError):
            return None
        # After a reboot the folder is gone, and anybody could make another of that name.
        with suppress(FileNotFoundError):
            if folder and os.lstat(folder).st_uid == self._data.stat().st_uid:
                return Path(folder)
        return None

    def _address(self) -> str:
        return make_conninfo(host=str(self._socket_folder()), port=_PORT, user="deskmate", dbname="postgres")

    def _ping(self) -> int:
        return pq.PGconn.ping(self._address().encode()) if self._socket_folder() else pq.Ping.NO_RESPONSE

    def _has_process(self) -> bool:
        """A server that does not answer may still be running, and its files must not change owner meanwhile."""
        try:
            os.kill(int((self._data / "postmaster.pid").read_text().split()[0]), 0)
        except (OSError, ValueError, IndexError):
            return False
        return True

    def _run(self, program: str, data: Path, *arguments: str) -> None:
        version = data / "PG_VERSION"
        major = version.read_text().strip() if version.exists() else NEW_CLUSTER_VERSION
        programs = installed_programs(
            self._cache / f"postgres-{major}",
            [f"postgresql {major}.*", "pgvector"],
            f"Postgres {major} with pgvector",
            "set DESKMATE_DATABASE_URL to a Postgres with pgvector",
        )
        owner = data.stat() if os.geteuid() == 0 else None
        # The child enters the folder while it is still root. Naming it through /proc then lets
        # Postgres work below folders that are closed to its user, without our opening them.
        name = "/proc/self/cwd" if owner and sys.platform == "linux" else str(data)
        try:
            subprocess.run(
                [programs / program, "--pgdata", name, *arguments],
                cwd=data,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                user=owner.st_uid if owner else None,
                group=owner.st_gid if owner else None,
                extra_groups=[] if owner else None,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                start_new_session=True,
                check=True,
            )
        except PermissionError as error:
            raise DeskmateError(
                f"The user who runs Postgres cannot run {programs / program}. "
                "Set DESKMATE_CACHE to a folder that all users can enter."
            ) from error
        except subprocess.CalledProcessError as error:
            cause = " ".join(error.stderr.split())
            raise DeskmateError(f"The embedded Postgres failed ({cause}). Its log is {data / 'server.log'}.") from error
