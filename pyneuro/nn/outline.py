"""Building a model in outline: its tensors have shapes and dtypes, but no memory and no values.

Every value moves through a backend, so all this takes is a backend whose kernels do nothing.
"""

import math
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyneuro.autograd import Tensor
from pyneuro.autograd.generator import get_rng_state, set_rng_state
from pyneuro.backends import Array, Backend, Kernels, find_backend, observing, use_backend
from pyneuro.backends.switch import standing_in
from pyneuro.limits import in_units


class _IdleKernels:
    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *args: None


class _Hollow(np.ndarray[Any, np.dtype[Any]]):
    """Laid out as a contiguous array, so that views work, but its entries must never be read."""

    def __repr__(self) -> str:
        return f"<outline of shape {self.shape}>"

    __str__ = __repr__


class Outline(Backend):
    """``held`` is the bytes that its arrays would take now, and ``peak`` the most at any time."""

    def __init__(self) -> None:
        super().__init__("cpu", cast(Kernels, _IdleKernels()), self._hollow)
        self.held = self.peak = 0

    def _hollow(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size, cell = math.prod(shape) * dtype.itemsize, np.empty(1, dtype)
        if size > sys.maxsize:
            raise OverflowError(f"a tensor of shape {shape} needs {in_units(size)} of memory")
        self._count(size)
        weakref.finalize(cell, self._count, -size)  # every view keeps the cell alive
        return as_strided(cell, (math.prod(shape),)).view(_Hollow).reshape(shape)

    def _count(self, size: int) -> None:
        self.held += size
        self.peak = max(self.peak, self.held)

    def upload(self, values: Array) -> Array:
        return self.empty(values.shape, values.dtype)

    def download(self, array: Array, what: str) -> Array:
        raise RuntimeError(
            f"summary: {what} needs a tensor's values, but the model is built without any; "
            "build the model yourself, and pass it to summary"
        )

    def live(self, values: Callable[[], Sequence[float]], dtype: np.dtype[Any]) -> Array:
        return self.empty((1,), dtype)  # ``values`` is not called, so no generator moves on


@contextmanager
def in_outline() -> Iterator[Outline]:
    """Make every new tensor in a ``with`` block an outline, whichever backend it asks for."""
    if isinstance(outer := find_backend(), Outline):
        yield outer
        return
    with observing(None):
        state, outline = get_rng_state(), Outline()
        try:
            # Within use_backend, even a constructor's set_backend ends with the block.
            with standing_in(outline), use_backend("cpu"):
                yield outline
        finally:
            set_rng_state(state)  # a constructor may have called manual_seed


def is_outline(tensor: Tensor) -> bool:
    """Whether a tensor has no values to set."""
    return isinstance(tensor._backend, Outline)
