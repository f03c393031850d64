"""Who runs the embedded database, and commands that are started from a folder that is closed to them."""

import ctypes
import os
import pwd
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from deskmate.db import system_user
from deskmate.db.pool import fetch_value, open_pool
from deskmate.settings import Settings


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root changes user.")
async def test_as_root_the_database_has_its_own_user_also_in_a_home_of_the_last_release(tmp_path, monkeypatch):
    data, nobody = tmp_path / "postgres", pwd.getpwnam("nobody")

    def owners():
        return {pwd.getpwuid(path.lstat().st_uid).pw_name for path in (data, *data.rglob("*"))}

    async def course_and_user():
        async with open_pool(Settings(home=tmp_path)) as pool, pool.connection() as connection:
            name = await fetch_value(connection, "SELECT name FROM courses")
            return name, (data / "postmaster.pid").owner()

    async with open_pool(Settings(home=tmp_path)) as pool, pool.connection() as connection:
        await connection.execute("INSERT INTO courses (name) VALUES ('kept')")
    [own] = owners()
    assert own in ("deskmate", "deskmate-db")

    (outside := tmp_path / "outside").touch()
    (data / "link").symlink_to(outside)
    for path in (data, outside, *data.rglob("*")):
        os.lchown(path, nobody.pw_uid, nobody.pw_gid)
    with monkeypatch.context() as where_no_user_can_be_added:
        where_no_user_can_be_added.setattr(system_user, "_own_user", lambda: None)
        assert await course_and_user() == ("kept", "nobody")
    assert await course_and_user() == ("kept", own)
    assert (owners(), outside.owner()) == ({own}, "nobody")


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root changes user.")
def test_first_starts_at_the_same_moment_add_the_user_once(tmp_path, monkeypatch):
    """The stand-in acts as useradd does: two that run at once both succeed, and the later id replaces the earlier."""
    (added := tmp_path / "added").touch()
    (useradd := tmp_path / "useradd").write_text(f"#!/bin/sh\nsleep 0.3\necho >> '{added}'\n")
    useradd.chmod(0o700)

    def getpwnam(name):
        if name != "deskmate-db" or not (count := added.stat().st_size):
            raise KeyError(name)
        return pwd.struct_passwd((name, "x", 60_000 + count, 60_000, "", "/nonexistent", "/bin/false"))

    monkeypatch.setattr(system_user, "_ADDING", [(str(useradd),)])
    monkeypatch.setattr(pwd, "getpwnam", getpwnam)
    homes = [tmp_path / name for name in "abc"]
    for home in homes:
        home.mkdir()
    with ThreadPoolExecutor(len(homes)) as threads:
        list(threads.map(system_user.hand_over, homes))
    assert [home.stat().st_uid for home in homes] == [60_001] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="The systemd set-up is for Linux.")
def test_a_command_works_from_a_closed_folder_and_names_settings_that_it_cannot_read(deskmate, tmp_path, postgres):
    notes, closed = deskmate.write("notes.txt", "The lab is in Room 12."), tmp_path / "closed"
    closed.mkdir()
    if os.geteuid() == 0:  # Without its powers, root reaches the tests' database through its group.
        sockets = Path(conninfo_to_dict(postgres)["host"])
        for path in (sockets, *sockets.iterdir()):
            os.chown(path, -1, os.getegid())
            path.chmod(0o770)

    def close_the_folder():
        closed.chmod(0)
        # These let root ignore permissions: PR_CAPBSET_DROP of CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH.
        for capability in (1, 2) if os.geteuid() == 0 else ():
            assert ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0

    def run(*words):
        command, variables = [sys.executable, "-m", "deskmate", *words], os.environ | deskmate.variables
        try:
            return subprocess.run(
                command, cwd=closed, env=variables, preexec_fn=close_the_folder, capture_output=True, text=True
            )
        finally:
            closed.chmod(0o700)

    added = run("add", notes, "--course", "weather")
    assert added.returncode == 0, added.stderr
    deskmate.write("home/deskmate.toml", "").chmod(0)
    [line] = run("docs").stderr.splitlines()
    assert "Cannot read" in line and "deskmate.toml" in line
