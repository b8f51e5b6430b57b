"""Turns recorded calls into native call lists."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from struct import Struct
from types import ModuleType

import numpy as np

from pyneuro.backends.contract import Array
from pyneuro.backends.program import Call, Movable, Program, Script, map_arguments

_Part = Callable[[Sequence[Array]], None]
_WORD = np.dtype(np.float64)


def native_program(binding: ModuleType, script: Script) -> Program:
    """Each run of compiled kernels becomes one call; the few kernels on NumPy stay between them."""
    parts: list[_Part] = []
    for native, group in groupby(script.calls, lambda call: isinstance(call[0], binding.Kernel)):
        run = list(group)
        parts.append(binding.Program(run) if native else partial(_call_each, run))
    empty, arena_shape = binding.empty, (script.arena_size // _WORD.itemsize,)
    # For a few numbers, struct is several times faster than assignment to a NumPy array.
    live = [
        (Struct(f"{array.size}{array.dtype.char}").pack_into, array.data, values)
        for array, values in script.live
    ]

    def program(slots: list[Array]) -> None:
        for pack_into, memory, values in live:
            pack_into(memory, 0, *values())
        # The same block is handed out each time, so all recordings share one arena.
        slots.append(empty(arena_shape, _WORD))
        for part in parts:
            part(slots)

    return program


def _call_each(calls: Sequence[Call], slots: Sequence[Array]) -> None:
    for kernel, args in calls:
        kernel(*map_arguments(args, Movable, lambda array: array.within(slots[array.slot])))
