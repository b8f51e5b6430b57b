"""Reductions, which combine many numbers into one."""

from collections.abc import Callable, Iterator

import numpy as np

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.operators import Reduction
from pyneuro.backends.python.lists import Vector, store, to_int64
from pyneuro.backends.python.scalar import divide, is_nan


def total(x: Vector) -> float:
    """Σ_i x_i."""
    so_far: float = 0  # an int, so that a sum of integers stays exact
    for x_i in x:
        so_far += x_i
    return so_far


def mean(x: Vector) -> float:
    """(1/n) Σ_i x_i."""
    return divide(total(x), len(x))


def product(x: Vector) -> float:
    """Π_i x_i."""
    so_far: float = 1
    for x_i in x:
        so_far *= x_i
        if isinstance(so_far, int):  # Python's integers would grow without limit
            so_far = to_int64(so_far)
    return so_far


def argmax(x: Vector) -> int:
    """The position of the first largest entry, or of the first NaN."""
    best = 0
    for i, x_i in enumerate(x):
        if is_nan(x_i):
            return i
        if x_i > x[best]:
            best = i
    return best


def argmin(x: Vector) -> int:
    """The position of the first smallest entry, or of the first NaN."""
    return argmax([-x_i for x_i in x])


def largest(x: Vector) -> float:
    """max_i x_i, or NaN if there is one."""
    return x[argmax(x)]


def smallest(x: Vector) -> float:
    """min_i x_i, or NaN if there is one."""
    return x[argmin(x)]


REDUCTIONS: dict[Reduction, Callable[[Vector], float]] = {
    Reduction.SUM: total,
    Reduction.PROD: product,
    Reduction.MAX: largest,
    Reduction.MIN: smallest,
}


# The same, for arrays.


def reduce_kernel(op: Reduction, x: Array, out: Out) -> None:
    combine = REDUCTIONS[op]
    store(out, [combine(line) for line in _middle_lines(x)])


def arg_reduce_kernel(op: Reduction, x: Array, out: Out) -> None:
    find = argmax if op == Reduction.MAX else argmin
    store(out, [find(line) for line in _middle_lines(x)])


def _middle_lines(x: Array) -> Iterator[Vector]:
    """The vectors along the middle axis of (outer, n, inner), one at a time."""
    outer, _, inner = x.shape
    for i, j in np.ndindex(outer, inner):
        yield x[i, :, j].tolist()
