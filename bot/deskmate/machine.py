"""The cores, memory and disk that this process may use. A container's limits can be lower than the machine's."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

from deskmate.errors import DeskmateError

CGROUPS = Path("/sys/fs/cgroup")


def cores(cgroups: Path = CGROUPS) -> int:
    """A fractional CPU quota is rounded down, because one throttled llama.cpp thread stalls all the others."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [_numbers(folder / "cpu.max") for folder in _own_groups(cgroups)]
    limits.append(_numbers(cgroups / "cpu/cpu.cfs_quota_us") + _numbers(cgroups / "cpu/cpu.cfs_period_us"))
    return max(min([seen, *(math.floor(limit[0] / limit[1]) for limit in limits if len(limit) == 2)]), 1)


def memory_bytes(cgroups: Path = CGROUPS) -> int:
    files = [*(folder / "memory.max" for folder in _own_groups(cgroups)), cgroups / "memory/memory.limit_in_bytes"]
    return min(
        [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(n for file in files for n in _numbers(file))]
    )


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free


def check_room(path: Path, floor_mb: int, needed_bytes: int = 0) -> None:
    """Raises DeskmateError if a write would leave too little space, because a full disk stops Postgres and the bot."""
    if (free := free_bytes(path)) - needed_bytes < floor_mb * 10**6:
        raise DeskmateError(
            f"The disk has {free // 10**6:,} MB free, which would leave less than {floor_mb:,} MB. "
            "Free some space, or lower DESKMATE_MIN_FREE_MB."
        )


def _own_groups(cgroups: Path) -> list[Path]:
    """This process's cgroup and its ancestors, any of which may set a limit, as under systemd."""
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        return [cgroups / group for group in (own, *own.parents)]
    return [cgroups]


def _numbers(file: Path) -> list[int]:
    """The numbers in a cgroup file. "max" and -1 mean that there is no limit, and are left out."""
    with suppress(OSError):
        return [int(word) for word in file.read_text().split() if word.isdigit()]
    return []
