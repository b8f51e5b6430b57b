"""Errors that kernels find. They are raised late, so that the host need not wait for each."""

from enum import IntEnum

import numpy as np

from pyneuro.backends.cupy.device import Device
from pyneuro.backends.cupy.sources import INT64


class Kind(IntEnum):
    """As in faults.cuh."""

    BAD_INDEX = 1
    BAD_TOKEN = 2
    BAD_TARGET = 3
    ZERO_DIVISOR = 4


_ERRORS = {
    Kind.BAD_INDEX: (IndexError, "index {} is out of range for size {}"),
    Kind.BAD_TOKEN: (IndexError, "embedding: token id {} is out of range for a table of {} rows"),
    Kind.BAD_TARGET: (IndexError, "cross_entropy: target {} is out of range for {} classes"),
    Kind.ZERO_DIVISOR: (ZeroDivisionError, "integer division or modulo by zero"),
}
_FIRST_WITH_A_MEANING = 0x5EED << 48  # far beyond any array, and no round number


class Faults:
    """The note in the GPU's memory: a kind, a value and a limit."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.note = device.empty((3,), INT64)
        self._clear()
        self._meanings: dict[str, int] = {}

    def index_that_means(self, message: str) -> int:
        with self._device.lock:
            return self._meanings.setdefault(message, _FIRST_WITH_A_MEANING + len(self._meanings))

    def _clear(self) -> None:
        self._device.write(self.note, np.zeros(3, INT64))

    def check(self) -> None:
        """Wait for the GPU, and raise the first error since the last check."""
        kind, value, limit = self._device.read(self.note).tolist()
        if kind:
            self._clear()
            error_type, message = _ERRORS[kind]
            meant = [ValueError(text) for text, index in self._meanings.items() if index == value]
            error = meant[0] if meant else error_type(message.format(value, limit))
            error.add_note(
                "The GPU met this in an earlier operation, and what it worked out since may be "
                "wrong. The cython backend raises it at the line itself."
            )
            raise error
