"""The few questions about an array's memory that NumPy and CuPy answer in different ways."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pyneuro.backends.contract import Array


def address_of(array: Any) -> int:
    """Where an array's first entry is."""
    if isinstance(array, np.ndarray):
        return int(array.__array_interface__["data"][0])
    return int(array.data.ptr)


def byte_span(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> range:
    """The bytes that an array's entries lie among, counted from its first entry."""
    if 0 in shape:
        return range(0)
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return range(sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + itemsize)


def may_overlap(a: Array, b: Array) -> bool:
    """Whether the spans of two arrays meet.

    CuPy's own function says no for any two arrays that came through DLPack at different addresses.
    """
    if isinstance(a, np.ndarray):
        return np.may_share_memory(a, b)
    span, other = (byte_span(x.shape, x.strides, x.itemsize) for x in (a, b))
    distance = address_of(b) - address_of(a)
    return max(span.start, other.start + distance) < min(span.stop, other.stop + distance)


def is_writable(array: Array) -> bool:
    """Only NumPy has read-only arrays."""
    return getattr(array.flags, "writeable", True)


def owner_of(array: Array) -> Array:
    """The array of which this one is a view, or else itself."""
    if not isinstance(array, np.ndarray):
        first = array if array.base is None else array.base
        return getattr(first, "owner", first)
    while True:
        base = array.base
        if not isinstance(base, np.ndarray):  # as_strided puts an object of its own in between
            base = getattr(base, "base", None)
        if not isinstance(base, np.ndarray):
            return array
        array = base


def strided(base: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Any view of ``base``, which is contiguous if it is NumPy's. All is measured in bytes."""
    if isinstance(base, np.ndarray):
        return np.ndarray(shape, base.dtype, base, offset, strides)
    view = _with_owner(base.__class__)(shape, base.dtype, base.data + offset, strides)
    view.owner = owner_of(base)
    return view  # type: ignore[no-any-return]


@cache
def _with_owner(array_type: type) -> Any:
    """A CuPy array that is made from a pointer has no ``base``, and no room for attributes."""
    has_room = "__slots__" not in vars(array_type)
    return array_type if has_room else type(array_type.__name__, (array_type,), {})
