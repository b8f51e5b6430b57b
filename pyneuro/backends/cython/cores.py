"""How many threads the kernels should use."""

import os
from contextlib import suppress
from pathlib import Path

from pyneuro.backends.machine import cpu_quota, ranks_here

_CPUS = Path("/sys/devices/system/cpu")


def default_threads() -> int:
    """``OMP_NUM_THREADS`` if it is set, or else one a core; either within the container's quota."""
    # The variable may be a list, whose later numbers are for nested loops.
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip().removeprefix("+")
    wanted = int(first) if first.isdecimal() else 0
    return max(1, int(min(wanted or _own_share(), cpu_quota())))


def _own_share() -> float:
    """MPI's ranks divide their launcher's cores, unless it has tied each to fewer still."""
    own = _cores(os.getpid())
    if ranks_here() == 1:
        return own
    return min(own, min(_cores(os.getppid()), cpu_quota()) / ranks_here())


def _cores(process: int) -> int:
    """Hardware threads that share a core also share its vector units, so they count once."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    allowed = os.sched_getaffinity(process)
    with suppress(OSError):
        files = (_CPUS / f"cpu{n}/topology/thread_siblings_list" for n in allowed)
        return len({file.read_bytes() for file in files})
    return len(allowed)
