"""How many cores and how much memory this process may use."""

import ctypes
import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _fields(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup folders and their parents: each one's limit applies."""
    for line in _fields(OWN_CGROUPS):
        if line.count(":") < 2:
            continue
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for folder in (own, *own.parents):
                yield CGROUP_ROOT / controllers / folder


@cache
def _cpu_quota() -> float:
    cores = math.inf
    for folder in _cgroups("cpu"):
        fields = _fields(folder / "cpu.max") or (
            _fields(folder / "cpu.cfs_quota_us") + _fields(folder / "cpu.cfs_period_us")
        )
        if len(fields) == 2 and fields[0].isdigit():
            cores = min(cores, math.ceil(int(fields[0]) / int(fields[1])))
    return cores


def usable_cores() -> int:
    """Return the cores allowed by affinity, the cgroup quota and `OMP_NUM_THREADS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, _cpu_quota()]
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        limits.append(int(requested))
    return int(min(limits))


@cache
def usable_memory() -> int:
    """Return the bytes of physical memory, or the cgroup's limit where that is lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory"):
        fields = _fields(folder / "memory.max") or _fields(folder / "memory.limit_in_bytes")
        if fields and fields[0].isdigit():
            limits.append(int(fields[0]))
    return min(limits)


def return_free_memory() -> None:
    """Have glibc hand freed pages back to the system. Other allocators do so by themselves."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
