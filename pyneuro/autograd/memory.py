"""Where arrays lie in memory: what a write in place needs to know about views."""

from collections.abc import Sequence

from pyneuro.autograd import raw
from pyneuro.backends import Array, Backend
from pyneuro.backends.views import address_of, byte_span, may_overlap, strided
lazy from pyneuro.autograd.tensor import Tensor


def has_internal_overlap(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether two elements may share an address, as after ``expand`` or ``unfold``."""
    reach = 0  # of the axes with smaller strides
    for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in shape
        reach += stride * (size - 1)
    return False


def apart_from(backend: Backend, x: Array, destination: Array) -> Array:
    """``x``, or a copy if writing to ``destination`` might change it."""
    return raw.copy(backend, x) if may_overlap(x, destination) else x


def is_same_view(a: Array, b: Array) -> bool:
    """Whether two arrays are the same entries in the same order."""
    return a.shape == b.shape and a.strides == b.strides and address_of(a) == address_of(b)


def find_overlapping(tensors: Sequence[Tensor]) -> set[int]:
    """The indices of the tensors whose address range intersects that of another in ``tensors``."""
    versions = {x._version for x in tensors if x._version.external is None}
    if len(versions) == len(tensors):  # separate allocations, so no address need be read
        return set()
    ranges = []
    for index, x in enumerate(tensors):
        if span := byte_span(x.shape, x._array.strides, x._array.itemsize):
            address = address_of(x._array)
            ranges.append((address + span.start, address + span.stop, index))
    overlapping = set()
    max_stop, max_stop_index = 0, 0
    for start, stop, index in sorted(ranges):
        if start < max_stop:
            overlapping |= {index, max_stop_index}
        if stop > max_stop:
            max_stop, max_stop_index = stop, index
    return overlapping


class Placement:
    """Where a view lies within its base, so that the same entries of a gradient can be found."""

    def __init__(self, base: Array, view: Array) -> None:
        if has_internal_overlap(base.shape, base.strides):
            raise RuntimeError(
                "gradients cannot follow a write into part of an expanded or unfolded tensor; "
                "clone() it first"
            )
        self._dtype = base.dtype
        self._base_layout = base.shape, base.strides
        shape = view.shape
        if view.size:  # an expanded axis is a single element of the base
            axes = zip(shape, view.strides, strict=True)
            shape = tuple(size if stride else 1 for size, stride in axes)
        if has_internal_overlap(shape, view.strides):
            raise RuntimeError(
                "gradients cannot follow overlapping windows from unfold() after a write to their "
                "memory; call unfold() after the write, or clone() the windows before it"
            )
        self._view_layout = shape, view.strides
        span = byte_span(base.shape, base.strides, base.itemsize)
        self._length = len(span) // base.itemsize
        self._base_offset = -span.start
        self._view_offset = address_of(view) - address_of(base) - span.start if view.size else 0

    def allocate(self, backend: Backend) -> tuple[Array, Array]:
        """A new array laid out as the base, and the part of it that matches the view."""
        memory = backend.empty((self._length,), self._dtype)
        whole = strided(memory, self._base_offset, *self._base_layout)
        return whole, strided(memory, self._view_offset, *self._view_layout)
