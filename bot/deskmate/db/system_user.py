"""The user who runs the embedded Postgres when deskmate is started as root, which Postgres refuses to be.

Whoever runs as that user can read the whole database, so it must not be `nobody`, whom other programs share.
"""

import fcntl
import logging
import os
import pwd
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from deskmate.errors import DeskmateError

log = logging.getLogger(__name__)

DATABASE_USER = "deskmate-db"
_SERVICE_USER = "deskmate"  # The systemd unit and the images run as this one, and must be able to open the data too.
_SHARED_USERS = ("root", "nobody")
_ADDING = (
    ("useradd", "--system", "--user-group", "--no-create-home", "--home-dir", "/nonexistent", "--shell", "/bin/false"),
    ("adduser", "-S", "-D", "-H"),  # BusyBox has no useradd.
)


def hand_over(data: Path) -> None:
    """Gives a folder and all in it to the database's own user, unless it has a user of its own already."""
    if os.geteuid() != 0:
        return
    owner = data.stat().st_uid
    name = next((user.pw_name for user in _users(owner)), None)
    if name and name not in _SHARED_USERS:
        return
    if not (user := _own_user()):
        fault = f"Postgres needs a user of its own, and none could be added. Add a system user named {DATABASE_USER}"
        if name != "nobody":
            raise DeskmateError(f"{fault}, or run deskmate as an ordinary user.")
        log.warning("%s. Until then it runs as nobody, as it did before.", fault)
        return
    # The folder itself goes last, so that a handover that is cut short is taken up at the next start. Links are not
    # followed and only the old owner's files are taken, since any program of that owner could have put one here.
    for _, folders, files, folder in os.fwalk(data, topdown=False):
        for entry in (*folders, *files):
            if os.lstat(entry, dir_fd=folder).st_uid == owner:
                os.chown(entry, user.pw_uid, user.pw_gid, dir_fd=folder, follow_symlinks=False)
    os.chown(data, user.pw_uid, user.pw_gid)


def _own_user() -> pwd.struct_passwd | None:
    for program, *options in _ADDING:
        path = shutil.which(program, path=f"/usr/sbin:/sbin:{os.defpath}")
        if path and not _users(DATABASE_USER, _SERVICE_USER):
            _add_user(path, options)
    return next(iter(_users(_SERVICE_USER, DATABASE_USER)), None)


def _add_user(program: str, options: list[str]) -> None:
    # Two runs of useradd at once both succeed, and the later gives the name a new id, which leaves the folder of the
    # earlier without an owner. The lock is on the program, since that is the one file that all homes have in common.
    with Path(program).open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _users(DATABASE_USER):
            log.info("Adding the system user %s, who runs the database", DATABASE_USER)
            subprocess.run([program, *options, DATABASE_USER], stdin=subprocess.DEVNULL, capture_output=True)


def _users(*wanted: str | int) -> list[pwd.struct_passwd]:
    """Looks up system users by name or id, and leaves out those that do not exist."""
    found = []
    for key in wanted:
        with suppress(KeyError):
            found.append(pwd.getpwnam(key) if isinstance(key, str) else pwd.getpwuid(key))
    return found
