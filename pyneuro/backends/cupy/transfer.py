"""Launches transfer.cu. Its arguments differ on every call, so it has no plan."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from pyneuro.backends.contract import Array
from pyneuro.backends.cupy.device import Device
from pyneuro.backends.cupy.plan import by_value
from pyneuro.backends.cupy.sources import FLOAT32, THREADS, pieces, variants
from pyneuro.backends.views import address_of

SOURCE = variants("transfer.cu", (FLOAT32,))[FLOAT32]

MOST_MOVES = 24
_BYTES_A_BLOCK, _MOST_BLOCKS = 64 * THREADS, 512

Move = tuple[int, int, int]
"""A target's address; and a source's address and size, or else 0 and the word to store."""


def storing(array: Array, values: Sequence[float]) -> list[Move]:
    """The moves that fill a short vector of float64 or int64."""
    start, words = address_of(array), np.array(values, array.dtype).view(np.int64).tolist()
    return [(start + 8 * i, 0, word) for i, word in enumerate(words)]


class Transfer:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._kernel = device.kernel(SOURCE, "transfer", 0, False)
        self._words: Any = np.zeros(1 + 3 * MOST_MOVES, np.int64)
        self._args = (by_value(self._words),)

    def __call__(self, moves: Sequence[Move]) -> None:
        for start in range(0, len(moves), MOST_MOVES):
            some = moves[start : start + MOST_MOVES]
            longest = max(amount if source else 1 for _, source, amount in some)
            blocks = len(some) * min(pieces(longest, _BYTES_A_BLOCK), _MOST_BLOCKS)
            with self._device.lock:
                self._words[: 1 + 3 * len(some)] = [len(some), *chain.from_iterable(some)]
                self._kernel((blocks,), (THREADS,), self._args, stream=self._device.stream)
