"""Keeps the kernels to one thread in a forked process.

OpenMP's threads do not survive a fork, and GNU's OpenMP would wait for them for ever.
"""

import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

_FORKED_WITHOUT_EXEC = 0x40  # one of Linux's flags for a process


@cache
def import_watching_forks(name: str) -> ModuleType:
    """Import the binding, and tell it of every fork that matters, past or to come."""
    too_late = _may_have_inherited_openmp()
    binding = import_module(name)
    if too_late:
        binding.after_fork()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=binding.after_fork)
    return binding


def _may_have_inherited_openmp() -> bool:
    """PyTorch may have started the threads in the parent, and we would share its OpenMP."""
    with suppress(OSError):
        after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        if int(after_name[6]) & _FORKED_WITHOUT_EXEC:
            return b"libgomp" in Path("/proc/self/maps").read_bytes()
    return False
