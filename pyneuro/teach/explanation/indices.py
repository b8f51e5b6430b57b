"""Choosing one entry of an array."""

import operator
from typing import Any

import numpy as np

from pyneuro.backends import Array
from pyneuro.teach.explanation.layout import Index


def checked_index(index: Any, shape: tuple[int, ...]) -> Index:
    """The user's index as one position an axis, none of them negative."""
    if 0 in shape:
        raise IndexError(f"why: a tensor of shape {shape} has no entries to explain")
    if index is None and all(size == 1 for size in shape):
        return (0,) * len(shape)
    given = () if index is None else tuple(index) if isinstance(index, tuple | list) else (index,)
    example = 0 if len(shape) == 1 else (0,) * len(shape)
    problem = (
        f"why explains one number, but the index is {index!r}; "
        f"give one whole number for each axis of the shape {shape}, such as {example}"
    )
    try:
        positions = [operator.index(i) for i in given]
    except TypeError, RuntimeError:
        raise TypeError(problem) from None
    if len(positions) != len(shape):
        raise IndexError(problem)
    for axis, (i, size) in enumerate(zip(positions, shape, strict=True)):
        if not -size <= i < size:
            raise IndexError(f"why: index {i} is out of range for axis {axis} of shape {shape}")
    return tuple(i % size for i, size in zip(positions, shape, strict=True))


def largest_entry(array: Array) -> Index:
    """The first NaN, or else the entry of largest size. −∞ is a mask, and counts for nothing."""
    sizes = np.where(np.isneginf(array), -1.0, np.abs(array.astype(np.float64)))
    return tuple(map(int, np.unravel_index(sizes.argmax(), array.shape)))


def telling_entry(kernel: str, array: Array) -> Index:
    """The entry of a kernel's result that is most worth a look."""
    if kernel.endswith("_scan") and len(array) > 1:  # the first state is given, not worked out
        t, *rest = largest_entry(array[1:])
        return t + 1, *rest
    if kernel == "attention":  # only the last query is sure to see every key
        example, head, column = largest_entry(array[:, :, -1])
        return example, head, array.shape[2] - 1, column
    return largest_entry(array)
