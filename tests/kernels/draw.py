"""Seeded shapes and values for the cases."""

import math

import numpy as np

from tests.kernels.memory import poisoned

FLOAT32, FLOAT64, INT64, BOOL = map(np.dtype, ("float32", "float64", "int64", "bool"))
FLOATS = (FLOAT32, FLOAT64)
EVERY_DTYPE = (*FLOATS, INT64, BOOL)

INF, NAN = math.inf, math.nan

# Vectors have 2, 4, 8 or 16 lanes, and loops take up to four vectors at a time.
WIDTHS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 97, 128, 129, 257)


class Draw:
    """Makes arrays of one dtype. If ``repeating``, most repeat along an axis, as if broadcast."""

    def __init__(self, seed, dtype, repeating=False):
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype
        self.repeating = repeating
        self.is_float = dtype in FLOATS

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def maybe(self, value):
        return self.pick(value, value, None)

    def row_shapes(self):
        """(rows, n) for every interesting width, and the empty shapes."""
        return [(0, 5), (3, 0), (67, 3)] + [(self.pick(1, 2, 3, 5, 7), n) for n in WIDTHS]

    def shape(self):
        """A shape of up to four axes."""
        leading = [self.pick(1, 2, 3) for _ in range(self.pick(0, 1, 1, 2, 3))]
        return (*leading, self.pick(*WIDTHS[:17]))

    def normal(self, *shape, scale=1.0, shift=0.0, dtype=None):
        return self._finish(self.rng.normal(shift, scale, shape), dtype or self.dtype)

    def weights(self, outputs, inputs):
        """A matrix that turns numbers of about size 1 into others of about size 1."""
        return self.normal(outputs, inputs, scale=max(inputs, 1) ** -0.5)

    def integers(self, low, high, *shape, dtype=INT64):
        return self._finish(self.rng.integers(low, high, shape), dtype)

    def numbers(self, *shape, dtype=None):
        """Ordinary values of any dtype. Floats fit float32, so that mixing dtypes rounds none."""
        dtype = dtype or self.dtype
        if dtype in FLOATS:
            return self.normal(*shape, scale=3, dtype=FLOAT32).astype(dtype)
        low, high = (0, 2) if dtype == BOOL else (-9, 10)
        return self.integers(low, high, *shape, dtype=dtype)

    def special(self):
        """The dtype's awkward values."""
        if self.dtype == BOOL:
            return self.array([False, True])
        if self.dtype == INT64:
            return self.array([0, 1, -1, 2, -3, 63, 64, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)])
        limits = np.finfo(self.dtype)
        sizes = [0, 4 * limits.tiny, 1e-20, 1e-5, 0.5, 1, 1.5, 2, 3, 1000, 1e20, limits.max, INF]
        return self.array([NAN, *sizes, *(-float(size) for size in sizes)])

    def key(self):
        return self.integers(-(2**63), 2**63, 1)

    def array(self, values, dtype=None):
        return np.array(values, dtype or self.dtype)

    def blank(self, *shape, dtype=None):
        return poisoned(shape, dtype or self.dtype)

    def like(self, array):
        """A blank output in the shape of an array, or None for None."""
        return None if array is None else poisoned(array.shape, array.dtype)

    def _finish(self, values, dtype):
        values = np.array(values, dtype)
        if self.repeating and values.size > 1 and self.pick(True, True, False):
            values[...] = values.take([0], axis=self.rng.integers(values.ndim))
        return values
