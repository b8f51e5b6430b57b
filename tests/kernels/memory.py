"""Lays a case's arrays out in memory, surrounded by poison that shows every stray access."""

import ctypes
import math
import sys
from enum import IntEnum

import numpy as np


class Strides(IntEnum):
    """What the contract allows of an array's layout, from least to most."""

    CONTIGUOUS = 0
    DENSE_ROWS = 1
    ANY = 2


LAYOUTS = ("contiguous", "transposed", "sliced", "reversed", "broadcast", "shifted")

GUARD_BYTES = 256  # four of the widest vectors
SANITIZED = sys.platform == "linux" and hasattr(ctypes.CDLL(None), "__asan_init")

# As a float this is a NaN that no arithmetic makes, so it spreads from wherever it is read.
# As an id it is far out of range, and as a bool it is neither 0 nor 1.
_POISON = {1: np.uint8(0xA5), 4: np.uint32(0x7FC5A5A5), 8: np.uint64(0x7FFDA5A5A5A5A5A5)}


def poisoned(shape, dtype):
    return np.full(shape, _POISON[dtype.itemsize]).view(dtype)


def bits(array):
    return array.view(_POISON[array.itemsize].dtype)


def holds_poison(array):
    return bool((bits(array) == _POISON[array.itemsize]).any())


class Buffer:
    """One array on a backend, in the nearest layout to the one asked for that is allowed."""

    def __init__(self, backend, values, layout, strides, writable):
        self.backend, self.shape, self.dtype = backend, values.shape, values.dtype
        self.writable = writable
        rank = values.ndim
        free = {
            Strides.CONTIGUOUS: [],
            Strides.DENSE_ROWS: [a for a in range(rank) if a < rank - 1 or self.shape[a] == 1],
            Strides.ANY: list(range(rank)),
        }[strides]

        self.order = list(range(rank))
        self.room = list(self.shape)
        self.slices = [slice(None)] * rank
        if layout == "transposed" and len(free) > 1:
            self.order[free[-2]], self.order[free[-1]] = free[-1], free[-2]
        if layout == "sliced" and free:
            for axis, size in enumerate(self.shape):
                step = 2 if axis in free[-2:] else 1
                self.room[axis] = step * size + 1
                self.slices[axis] = slice(1, None, step)
        for axis in free:
            if layout == "reversed":
                self.slices[axis] = slice(None, None, -1)
            if layout == "broadcast" and not writable and _repeats(values, axis):
                self.room[axis] = 1
                values = values.take([0], axis=axis)

        # The sanitizer has guards of its own, which even notice a read that changes no result.
        guard = 0 if SANITIZED and backend.name == "cython" else GUARD_BYTES // self.dtype.itemsize
        self.offset = guard + (layout == "shifted")  # by one entry, off every vector's boundary
        arena = poisoned(self.offset + math.prod(self.room) + guard, self.dtype)
        bits(self._view(arena))[...] = bits(values)
        self.before = arena
        self.arena = backend.upload(arena)
        self.array = self._view(self.arena)
        if not writable:
            self.array = np.broadcast_to(self.array, self.shape)  # which is also read-only

    def _view(self, arena):
        stored = arena[self.offset : self.offset + math.prod(self.room)]
        stored = stored.reshape([self.room[axis] for axis in self.order]).transpose(self.order)
        return stored[(*self.slices, ...)]

    def collect(self):
        """The array's values now. Fails if any byte changed that the kernel had no right to."""
        arena = self.backend.download(self.arena, "a test").copy()
        view = self._view(arena)
        values = view.copy()
        if self.writable:
            bits(view)[...] = bits(self._view(self.before))
        fault = "wrote outside its output" if self.writable else "changed an input"
        untouched = np.array_equal(bits(arena), bits(self.before))
        assert untouched, f"the kernel {fault} of shape {self.shape}"
        return values


def _repeats(values, axis):
    return values.size > 0 and bool((bits(values) == bits(values.take([0], axis=axis))).all())
