"""Every limit on the size of a file, a model or a request, and the check that a job fits in memory.

A ``Limit`` is the same on every machine. Below the limits, ``require_memory`` refuses what this
machine has no room for, before it is allocated. docs/limits.md states the same numbers.
"""

from typing import NamedTuple

from pyneuro.backends import find_backend, machine
from pyneuro.backends.machine import in_units as in_units


class TooLargeError(MemoryError):
    """A job was refused before it began. The message says what it needs, and what would work."""


class Limit(NamedTuple):
    """The ``most`` that there may be of something, which ``unit`` names in the plural."""

    most: int
    unit: str

    def check(self, count: int, owner: str, remedy: str, memory: float = 0) -> None:
        """Refuse a ``count`` past the limit. ``memory`` is the bytes that it would take."""
        if count > self.most:
            needs = f", and would need about {in_units(memory)} of memory" if memory else ""
            raise ValueError(
                f"{owner} has {count:,} {self.unit}, over the limit of {self.most:,}{needs}; "
                f"{remedy}"
            )


FILE_BYTES = Limit(500_000_000, "bytes")

VOCABULARY = Limit(1_000_000, "kinds of token")
TOKEN_LENGTH = Limit(1000, "characters")
VOCABULARY_SOURCE = Limit(20_000_000, "characters")
SENTENCE = Limit(512, "tokens")

CELLS = Limit(100_000_000, "cells")
COLUMNS = Limit(100_000, "columns")
SHEET_ROWS = Limit(1_048_576, "rows")  # Excel's own
MISSING_WORDS = Limit(100, "spellings")
CLASSES = Limit(1000, "classes")
LOGITS = Limit(200_000_000, "rows × classes")
CATEGORIES = Limit(1000, "categories")
INDICATORS = Limit(100_000_000, "rows × categories")  # over all columns
LAGS = Limit(1000, "lags")
WINDOW_VALUES = Limit(200_000_000, "rows × lags")
AHEAD = Limit(100_000, "rows ahead")

JOINTS = Limit(500, "joints")
SECONDS = Limit(7200, "seconds")
CODEBOOK_DEPTH = Limit(8, "blocks at each level")  # each reaches three times as far as the last

PARAMETERS = Limit(20_000_000_000, "parameters")
LAYERS = Limit(1000, "layers")
CONTEXT = Limit(131_072, "tokens of context")
STEPS = Limit(1_000_000_000, "steps")

NEW_TOKENS = Limit(1_000_000_000, "new tokens")
BEAMS = Limit(10_000, "beams")
PAGE_TOKENS = Limit(1024, "tokens")
PAGE_TOKENS_IF_LARGE = Limit(128, "tokens")
PAGE_PARAMETERS = Limit(1_000_000_000, "parameters")


def require_memory(job: str, remedy: str, *, host: float = 0, tensors: float = 0) -> None:
    """Refuse a job whose bytes do not fit beside what is in use."""
    if problem := shortage(host=host, tensors=tensors):
        raise TooLargeError(f"{job} {problem}; {remedy}")


def shortage(*, host: float = 0, tensors: float = 0) -> str | None:
    """Why so many bytes do not fit, or None if they do.

    ``tensors`` lie on the current backend, which may be a GPU with memory of its own.
    """
    if host + tensors < machine.UNCHECKED_BYTES:
        return None
    if tensors and (backend := find_backend()).on_gpu:
        if tensors > backend.device_memory:
            return _needs(tensors, f"the GPU has {in_units(backend.device_memory)}")
        tensors = 0
    if host + tensors <= _room():
        return None
    find_backend().release_spare_memory()  # after a training, that can be most of what is in use
    if host + tensors > (room := _room()):
        return _needs(host + tensors, f"this process can have {in_units(room)}")
    return None


def _room() -> float:
    share = min(machine.usable_memory(), machine.free_memory()) // machine.ranks_here()
    return min(share, machine.get_rlimit_headroom())


def _needs(count: float, what_there_is: str) -> str:
    return f"needs about {in_units(count)} of memory, and {what_there_is}"
