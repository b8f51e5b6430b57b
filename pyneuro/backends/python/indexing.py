"""Moving entries by position. Scatter-add is the backward pass of gather."""

from collections.abc import Iterator

import numpy as np

from pyneuro.backends.contract import Array, InOut, Out
from pyneuro.backends.python.lists import Vector, flatten, store


def gather(x: Vector | Array, index: list[int]) -> Vector:
    """y_j = x[index_j]."""
    return [x[i] for i in index]


def scatter(x: Vector, index: list[int], values: Vector) -> Vector:
    """x, with x[index_j] replaced by values_j. Where a position repeats, the last value stays."""
    result = list(x)
    for i, value in zip(index, values, strict=True):
        result[i] = value
    return result


def scatter_add(x: Vector, index: list[int], values: Vector) -> Vector:
    """x, with values_j added to x[index_j]. Where a position repeats, the values add up."""
    result = list(x)
    for i, value in zip(index, values, strict=True):
        result[i] += value
    return result


def nonzero(mask: list[bool]) -> list[int]:
    """The positions at which the mask is true."""
    return [i for i, is_true in enumerate(mask) if is_true]


def arange(start: float, step: float, count: int) -> Vector:
    """y_i = start + i · step. Adding the step again and again would pile up rounding errors."""
    return [start + i * step for i in range(count)]


# The same, for arrays.


def gather_kernel(x: Array, axis: int, index: Array, wrap: bool, out: Out) -> None:
    _check_range(index, x.shape[axis], wrap)
    for x_line, index_line, out_line in _lines(axis, x, index, out):
        # x stays an array: it may be a whole corpus, from which a batch takes a few entries.
        out_line[:] = gather(x_line, index_line.tolist())


def scatter_kernel(
    values: Array, axis: int, index: Array, wrap: bool, add: bool, out: InOut
) -> None:
    _check_range(index, out.shape[axis], wrap)
    place = scatter_add if add else scatter
    for values_line, index_line, out_line in _lines(axis, values, index, out):
        store(out_line, place(out_line.tolist(), index_line.tolist(), values_line.tolist()))


def nonzero_kernel(mask: Array, out: Out) -> None:
    store(out, nonzero(mask.tolist()))


def arange_kernel(start: float, step: float, out: Out) -> None:
    store(out, arange(start, step, out.size))


def _check_range(index: Array, size: int, wrap: bool) -> None:
    lowest = -size if wrap else 0
    for i in flatten(index):
        if not lowest <= i < size:
            raise IndexError(f"index {i} is out of range for size {size}")


def _lines(axis: int, *arrays: Array) -> Iterator[list[Array]]:
    """Views of the arrays' matching vectors along an axis."""
    views = [np.moveaxis(array, axis, -1) for array in arrays]
    for position in np.ndindex(views[0].shape[:-1]):
        yield [view[position] for view in views]
