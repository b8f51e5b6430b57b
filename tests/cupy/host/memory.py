"""The pretend GPU's memory. It is poisoned when new and when freed, and lies between guards."""

import ctypes
import math
import threading
from bisect import bisect_right, insort
from collections import deque

import cupy
import numpy as np

from tests.cupy.host.compiler import IS_SANITIZED

POISON = 0xFF  # NaN, or −1
GUARD = 0 if IS_SANITIZED else 512
QUARANTINE = 64

_libc = ctypes.CDLL(None)
_libc.memalign.restype, _libc.memalign.argtypes = ctypes.c_void_p, [ctypes.c_size_t] * 2
_libc.free.argtypes = [ctypes.c_void_p]


def bytes_at(address, size):
    return np.frombuffer((ctypes.c_ubyte * size).from_address(address), np.uint8)


def _is_poison(address, size):
    return ctypes.string_at(address, size).count(POISON) == size


class _Block:
    def __init__(self, pool, size):
        self.pool, self.size = pool, size
        self.address = _libc.memalign(512, size + 2 * GUARD) + GUARD
        ctypes.memset(self.address - GUARD, POISON, size + 2 * GUARD)

    def __del__(self):
        with self.pool.lock:
            self.pool.release(self.address, self.size)


class Pool:
    def __init__(self, capacity):
        self.capacity = capacity
        self.complaints = []
        """Raised when the host next waits, as a GPU's errors are."""
        self._sizes, self._starts, self._freed = {}, [], deque()
        self._used = 0
        self.lock = threading.RLock()

    def empty(self, shape, dtype):
        size = math.prod(shape) * dtype.itemsize
        if self._used + size > self.capacity:
            raise cupy.cuda.memory.OutOfMemoryError(size, self._used)
        block = _Block(self, size) if size else None
        if block:
            with self.lock:
                self._sizes[block.address] = size
                insort(self._starts, block.address)
                self._used += size
        memory = cupy.cuda.UnownedMemory(block.address if block else 0, size, block, 0)
        return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))

    def release(self, address, size):
        self._used -= self._sizes.pop(address)
        self._starts.remove(address)
        if not (_is_poison(address - GUARD, GUARD) and _is_poison(address + size, GUARD)):
            self.complaints.append(f"a kernel wrote just outside an array of {size} bytes")
        if IS_SANITIZED or size > 2**20:
            return _libc.free(address - GUARD)
        ctypes.memset(address, POISON, size)
        self._freed.append((address, size))
        if len(self._freed) > QUARANTINE:
            address, size = self._freed.popleft()
            if not _is_poison(address, size):
                self.complaints.append(f"a kernel wrote to a freed array of {size} bytes")
            _libc.free(address - GUARD)
        return None

    def holds(self, address, size):
        """Whether these bytes all belong to one living array."""
        with self.lock:
            start = self._starts[bisect_right(self._starts, address) - 1]
            return start <= address and address + size <= start + self._sizes[start]

    def used_bytes(self):
        return self._used

    total_bytes = used_bytes

    def free_all_blocks(self):
        """Nothing is kept for reuse."""
