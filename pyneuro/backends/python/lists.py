"""From arrays to the plain lists that the definitions work on, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyneuro.backends.contract import Array, Operand, Out

type Vector = list[float]
type Matrix = list[Vector]
"""A list of rows."""

_INT64_LIMIT = 2**63


def is_float(x: Operand) -> bool:
    """Whether an array or number is floating-point, as opposed to integer or bool."""
    return np.asarray(x).dtype.kind == "f"


def flatten(x: Array) -> Vector:
    """Every entry of an array, row after row."""
    entries: Vector = x.ravel().tolist()
    return entries


def broadcast(x: Operand, shape: tuple[int, ...], number: type[float] | None = None) -> Vector:
    """The entries of x once it is repeated to fill a shape, as ``int`` or ``float`` if asked."""
    entries = flatten(np.broadcast_to(x, shape))
    return entries if number is None else list(map(number, entries))


def vector_or(x: Array | None, default: float, size: int) -> Vector:
    """The entries of an optional vector. A missing bias acts as zeros, a missing gain as ones."""
    return [default] * size if x is None else flatten(x)


def store(out: Out, values: float | Sequence[Any]) -> None:
    """Write a number, or flat or nested lists, into an array, converting as hardware does."""
    if out.dtype == np.int64:
        values = [to_int64(value) for value in np.array(values, object).flat]
    with np.errstate(all="ignore"):  # a number too large for float32 becomes ∞
        out[...] = np.array(values, out.dtype).reshape(out.shape)


def to_int64(value: float) -> int:
    """An integer wraps round at ±2⁶³. A float is truncated, or is −2⁶³ if it does not fit."""
    if isinstance(value, int):
        return (value + _INT64_LIMIT) % (2 * _INT64_LIMIT) - _INT64_LIMIT
    return int(value) if abs(value) < _INT64_LIMIT else -_INT64_LIMIT
