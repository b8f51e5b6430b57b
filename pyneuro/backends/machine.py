"""How much of the machine's memory and processor time this process may use.

Linux sets such limits on nested control groups. A container, a cluster's job or a student's
session on a shared server is one of them, and the tightest limit on the way to the root holds.
A process may also have resource limits of its own, as ``ulimit`` sets them.
"""

import ctypes
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

UNCHECKED_BYTES = 64 << 20
"""Asking takes a fraction of a millisecond, so less than this is taken without asking."""

_PROC = Path("/proc")
_GROUPS = Path("/sys/fs/cgroup")

# A group's limit, its usage, and the prefix of its statistics, in each version of control groups.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]
# `ulimit -v` and `ulimit -d` in /proc/self/limits, each with its usage in /proc/self/status.
_RESOURCE_LIMITS = {"Max address space": "VmSize", "Max data size": "VmData"}
_QUOTA_FILES = [("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")]


def usable_memory() -> int:
    """The most bytes that this process could hold, without swap, which is too slow to train in."""
    return min([_installed_memory(), *(limit for limit, _ in _group_memory())])


def free_memory() -> int:
    """The bytes that this process can still take before the operating system kills it.

    Only Linux does that: the others grow their swap, or refuse the request.
    """
    rooms = [_installed_memory(), *(limit - used for limit, used in _group_memory())]
    with suppress(OSError, KeyError):
        kilobytes = _read_counts(_PROC / "meminfo")
        rooms.append(1024 * (kilobytes["MemAvailable"] + kilobytes["SwapFree"]))
    return max(0, min(rooms))


def get_rlimit_headroom() -> float:
    """The bytes that this process can still map under its resource limits; infinite without any.

    Unlike the machine's memory, these limits are not shared with other ranks.
    """
    return max(0, min((limit - used for limit, used in _read_rlimits()), default=math.inf))


def has_room(size: int, held: int = 0) -> bool:
    """Whether ``size`` more bytes fit beside arrays of ``held`` bytes.

    Linux counts no array until it has been written, which is why ``held`` matters.
    """
    return size + UNCHECKED_BYTES <= free_memory() and held + size <= usable_memory()


def require_room(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse an array that does not fit, before the operating system can end the process for it."""
    size = math.prod(map(int, shape)) * dtype.itemsize
    if size >= UNCHECKED_BYTES and not has_room(size):
        raise no_room_for(shape, dtype)


def no_room_for(shape: Sequence[int], dtype: np.dtype[Any]) -> MemoryError:
    """The error for an array that does not fit."""
    size = math.prod(map(int, shape)) * dtype.itemsize
    usable = min([usable_memory(), *(limit for limit, _ in _read_rlimits())])
    return MemoryError(
        f"no room for a {dtype} tensor of shape {tuple(shape)}: it needs {in_units(size)}, "
        f"beside what is in use of the {in_units(usable)} that this process may have"
    )


def in_units(count: float) -> str:
    """A number of bytes, in the unit that suits it."""
    for unit, size in [("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)]:
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} B"


def cpu_quota() -> float:
    """The cores' worth of time that this process may use; infinite if there is no quota."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            with suppress(OSError):
                time, period = " ".join((group / name).read_text("ascii") for name in names).split()
                if time.isdecimal():  # no limit is written as "max" or -1
                    quotas.append(int(time) / int(period))
    return min(quotas)


def ranks_here() -> int:
    """How many processes ``mpiexec`` or ``srun`` started on this machine; 1 without them."""
    names = "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"  # Open MPI's and MPICH's
    if counts := [int(os.environ[name]) for name in names if name in os.environ]:
        return max(counts)
    if is_interactive_slurm_step():
        return 1
    per_node = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1")  # such as "4(x2),3"
    return max(int(entry.partition("(")[0]) for entry in per_node.split(","))


def is_interactive_slurm_step() -> bool:
    """Whether this is a shell of ``srun --pty``, whose commands run on one task only."""
    return "SLURM_PTY_PORT" in os.environ


def _read_rlimits() -> Iterator[tuple[int, int]]:
    """Each soft resource limit on memory, and its usage, in bytes."""
    with suppress(OSError):
        table = (_PROC / "self/limits").read_bytes().decode("ascii")
        for name, counter in _RESOURCE_LIMITS.items():
            if limit := re.search(rf"^{name} +(\d+)", table, re.MULTILINE):  # or "unlimited"
                status = os.fsdecode((_PROC / "self/status").read_bytes())
                used = re.search(rf"^{counter}:\s+(\d+) kB", status, re.MULTILINE)
                yield int(limit[1]), 1024 * int(used[1]) if used else 0


def _installed_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, and then the total
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _group_memory() -> Iterator[tuple[int, int]]:
    """Each group's limit, and its usage without the cached files, which give way when asked."""
    installed = _installed_memory()
    for group in _groups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            with suppress(OSError):
                limit = (group / limit_file).read_text("ascii").strip()
                if limit.isdecimal() and int(limit) < installed:  # none is "max", or huge
                    yield int(limit), _usage(group, usage_file, prefix)


def _usage(group: Path, usage_file: str, prefix: str) -> int:
    with suppress(OSError, KeyError):  # some sandboxes tell the limit alone
        counts = _read_counts(group / "memory.stat")
        cached = counts[f"{prefix}active_file"] + counts[f"{prefix}inactive_file"]
        return (
            int((group / usage_file).read_text("ascii"))
            - cached
            - counts.get("slab_reclaimable", 0)
        )
    return 0


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the groups that hold this process. A container sees only some of them."""
    with suppress(OSError):
        for line in os.fsdecode((_PROC / "self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            root = _GROUPS / controller if controllers else _GROUPS  # version 2 has a single tree
            own = PurePosixPath(path.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))


def _read_counts(path: Path) -> dict[str, int]:
    """A file of lines that each start with a name and a number."""
    lines = (line.split() for line in path.read_text("ascii").splitlines())
    return {name.rstrip(":"): int(count) for name, count, *_ in lines}
