"""Follows the memory that kernels touch, and copies its values before anything can change them."""

import weakref
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pyneuro.autograd.inspection import peek
from pyneuro.backends import Array, find_backend
from pyneuro.backends.views import address_of, owner_of
from pyneuro.teach.explanation.labels import Buffer
from pyneuro.teach.explanation.layout import Layout
from pyneuro.teach.explanation.values import Value, Write


def on_host(array: Array) -> Array:
    """An array of any backend as NumPy's."""
    return array if isinstance(array, np.ndarray) else peek(find_backend("cuda"), array)


def distinct(array: Array) -> Array:
    """A view without the repeats that broadcasting makes."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


@dataclass(eq=False)
class Allocation:
    """What is known of one buffer for as long as it lives."""

    owner: weakref.ref[Array]
    address: int
    buffer: Buffer = field(default_factory=Buffer)
    latest: Write | None = None
    is_used: bool = False  # by a kernel, as opposed to only held by a variable
    # The last copy without gaps. Later steps that read the same values share it.
    _copy: weakref.ref[Array] | None = None
    _copied: Layout = field(default=Layout(0, (0,), (1,)))

    def layout_of(self, array: Array) -> Layout:
        offset = address_of(array) - self.address if array.size else 0
        axes = zip(array.shape, array.strides, strict=True)
        strides = tuple(stride // array.itemsize if size > 1 else 0 for size, stride in axes)
        return Layout(offset // array.itemsize, array.shape, strides)

    def value(self, argument: str, array: Array, is_input: bool, is_generic: bool) -> Value:
        """A record of an array in this buffer, as it is now."""
        buffer, layout = self.buffer, self.layout_of(array)
        copy, latest = self._snapshot(array, layout), self.latest if is_input else None
        version, nickname = buffer.version, buffer.nickname
        return Value(buffer, layout, version, nickname, argument, copy, latest, is_generic)

    def _snapshot(self, array: Array, layout: Layout) -> Array:
        """A read-only copy of an array in this buffer."""
        now = on_host(distinct(array))
        flat = self._copy() if self._copy else None
        if array.size == 0 or not layout.is_dense:
            return np.broadcast_to(now.copy(), array.shape)
        if flat is not None and self._copied.covers(layout):
            shared = layout.within(flat, self._copied.span.start)
            if np.array_equal(distinct(shared), now):
                return shared
        flat = np.empty(len(layout.span), array.dtype)
        distinct(layout.within(flat, layout.span.start))[...] = now
        flat.flags.writeable = False
        self._copy, self._copied = weakref.ref(flat), layout
        return layout.within(flat, layout.span.start)


class Memory:
    """The allocations that a trace has met. It keeps none of them alive."""

    def __init__(self) -> None:
        self._by_id: dict[int, Allocation] = {}

    def used(self, array: Array) -> Allocation | None:
        """The allocation that holds an array, if a kernel has read or written it."""
        allocation = self._find(array)
        return allocation if allocation is not None and allocation.is_used else None

    def place(self, array: Array) -> tuple[Allocation, Layout]:
        """The allocation that holds an array, and where in it."""
        allocation = self._find(array)
        if allocation is None:
            owner = owner_of(array)
            reference = weakref.ref(
                owner, partial(_remove_allocation, weakref.ref(self), id(owner))
            )
            allocation = self._by_id[id(owner)] = Allocation(reference, address_of(owner))
        return allocation, allocation.layout_of(array)

    def _find(self, array: Array) -> Allocation | None:
        return self._by_id.get(id(owner_of(array)))


def _remove_allocation(memory_reference: weakref.ref[Memory], owner_id: int, _: object) -> None:
    """The callback for a freed buffer. A strong reference to ``Memory`` would make a cycle."""
    if (memory := memory_reference()) is not None:
        memory._by_id.pop(owner_id, None)
