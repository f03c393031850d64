"""Runs one job in a process of its own, which gives way to students."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec

from deskmate import machine
from deskmate.db.pool import Pool, fetch_value
from deskmate.errors import DeskmateError
from deskmate.learning.job_folder import Job, Workshop
from deskmate.progress import progress_bar
from deskmate.settings import Settings

LOWEST_PRIORITY = 19
_LOOK_SECONDS = 0.25
_CHECKPOINT_BYTES = 300 * 10**6
_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",
    "HF_HUB_OFFLINE": "1",
    # Or glibc hands each large tensor back to the kernel, and a fifth of the time goes on page faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
}


def check_installed() -> None:
    if not all(map(find_spec, ("accelerate", "datasets", "peft", "torch", "transformers", "trl"))):
        raise DeskmateError(
            "Training needs torch and its companions. In deskmate's folder, run `make install-train`, "
            "or `pip install '.[train]'`."
        )


async def students_wait(pool: Pool) -> bool:
    """A question that has been open for minutes was left by a bot that has stopped."""
    async with pool.connection() as connection:
        return bool(
            await fetch_value(
                connection,
                """SELECT 1 FROM (SELECT id, asked_at FROM questions ORDER BY id DESC LIMIT 200) latest
                   LEFT JOIN answers ON question_id = latest.id
                   WHERE asked_at > now() - interval '3 minutes' AND total_s IS NULL LIMIT 1""",
            )
        )


async def give_way(pool: Pool) -> None:
    while await students_wait(pool):
        await asyncio.sleep(_LOOK_SECONDS)


async def run_job(job: Job, workshop: Workshop, pool: Pool, settings: Settings) -> None:
    """Goes on from the workshop's checkpoint. People's words lie on the disk only while it runs."""
    workshop.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    workshop.job_file.write_text(json.dumps(asdict(job)), "utf-8")
    launch = (
        "-m",
        "accelerate.commands.launch",
        "--module",
        "deskmate.learning.trainers",
        workshop.folder,
        "--with-parent",
    )
    with workshop.log_file.open("wb") as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, *launch),
            env={**os.environ, "OMP_NUM_THREADS": str(settings.threads), **_ENVIRONMENT},
            stdin=asyncio.subprocess.PIPE,
            stdout=log,
            stderr=log,
            process_group=0,  # In a session of its own, Linux would give it a full share whatever its priority.
        )
    try:
        os.setpriority(os.PRIO_PGRP, process.pid, LOWEST_PRIORITY)
        await _follow(process, job, workshop, pool, settings.min_free_mb)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        workshop.job_file.unlink(missing_ok=True)
        workshop.pause_file.unlink(missing_ok=True)
        await process.wait()
    if not workshop.scores_file.exists():
        raise DeskmateError(
            f"Training stopped early: {_cause(workshop)}. {workshop.log_file} says more. "
            "Run the command again, and it goes on from its checkpoint."
        )


async def _follow(process: asyncio.subprocess.Process, job: Job, workshop: Workshop, pool: Pool, floor_mb: int) -> None:
    with progress_bar(label := f"Training ({job.method})") as update:
        while process.returncode is None:
            machine.check_room(workshop.folder, floor_mb, _CHECKPOINT_BYTES)
            if is_paused := await students_wait(pool):
                workshop.pause_file.touch()
            else:
                workshop.pause_file.unlink(missing_ok=True)
            if sys.stderr.isatty() and (curve := workshop.curve()):
                state = "waiting for students" if is_paused else f"loss {curve[-1]['loss']:.3f}"
                update(description=f"{label}, {state}", completed=curve[-1]["step"], total=curve[-1]["steps"])
            await asyncio.sleep(_LOOK_SECONDS)


def _cause(workshop: Workshop) -> str:
    """The launcher's own error comes last, and says only that its child failed."""
    lines = workshop.log_file.read_text("utf-8", "replace").split("\n")
    errors = [line for line in lines if line.partition(":")[0].endswith("Error") and "CalledProcess" not in line]
    return errors[0][:300].rstrip(".") if errors else "it was killed, perhaps for lack of memory"
