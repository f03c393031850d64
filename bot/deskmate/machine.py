"""The cores, memory and disk that this process may use. In a container, that is less than it sees."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

from deskmate.errors import DeskmateError

CGROUPS = Path("/sys/fs/cgroup")


def cores(cgroups: Path = CGROUPS) -> int:
    """Rounded down: llama.cpp's threads wait for each other, so one that is throttled stalls them all."""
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
    """Postgres stops when its disk is full, and with it every answer."""
    if (free := free_bytes(path)) - needed_bytes < floor_mb * 10**6:
        raise DeskmateError(
            f"The disk has {free // 10**6:,} MB free, which would leave less than {floor_mb:,} MB. "
            "Free some space, or lower DESKMATE_MIN_FREE_MB."
        )


def _own_groups(cgroups: Path) -> list[Path]:
    """A service under systemd is in a group below the root, and any group above it may set a limit."""
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        return [cgroups / group for group in (own, *own.parents)]
    return [cgroups]


def _numbers(file: Path) -> list[int]:
    """No limit is written as "max" or as -1."""
    with suppress(OSError):
        return [int(word) for word in file.read_text().split() if word.isdigit()]
    return []
