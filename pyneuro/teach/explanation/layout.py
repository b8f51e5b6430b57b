"""Where an array's entries lie in its buffer, which is what lets a trace see through views."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyneuro.backends import Array
from pyneuro.backends.views import byte_span

type Index = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Entry (i, j, …) is at position offset + i · strides[0] + j · strides[1] + ….

    Positions count entries, not bytes.
    """

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def span(self) -> range:
        """The positions from the lowest to the highest."""
        reach = byte_span(self.shape, self.strides, itemsize=1)
        return range(self.offset + reach.start, self.offset + reach.stop)

    @cached_property
    def is_dense(self) -> bool:
        """Whether every position of the span is used."""
        return math.prod(size for size, stride in self._axes() if stride) == len(self.span)

    def covers(self, other: Layout) -> bool:
        """Whether this is dense, and holds all of the other's entries."""
        mine, theirs = self.span, other.span
        return self.is_dense and mine.start <= theirs.start and theirs.stop <= mine.stop

    def is_reshape_of(self, other: Layout) -> bool:
        """Whether both are the same entries in the same order."""
        if self == other:
            return True
        if self.span != other.span or self.size != other.size:
            return False
        is_same_order = self._is_in_order and other._is_in_order
        return is_same_order or len(self.span) == 1 or self._long_axes() == other._long_axes()

    def transposed(self) -> Layout:
        """The same entries with the last two axes swapped."""
        shape, strides = ((*axes[:-2], *axes[-2:][::-1]) for axes in (self.shape, self.strides))
        return Layout(self.offset, shape, strides)

    def holds(self, other: Layout) -> bool:
        """Whether this is the other, or covers it."""
        return self == other or self.covers(other)

    def position(self, index: Index) -> int:
        """Where one entry is."""
        return self.offset + sum(i * stride for i, stride in zip(index, self.strides, strict=True))

    def positions(self) -> Array:
        """Where every entry is, as an array of this shape."""
        found = np.array(self.offset)
        for size, stride in self._axes():
            found = found[..., None] + stride * np.arange(size)
        return found

    def locate(self, position: int) -> Index | None:
        """The index of the entry at a position, if there is one."""
        span = self.span
        if position not in span:
            return None
        # Like reading off the digits of a number, from the longest stride to the shortest.
        rest, index = position - span.start, [0] * len(self.shape)
        for axis in sorted(range(len(index)), key=lambda axis: -abs(self.strides[axis])):
            size, stride = self.shape[axis], self.strides[axis]
            if size > 1 and stride:
                digit, rest = divmod(rest, abs(stride))
                if digit >= size:
                    return None
                index[axis] = digit if stride > 0 else size - 1 - digit
        return tuple(index) if rest == 0 else None

    def within(self, flat: Array, start: int) -> Array:
        """The array itself, given a vector of the buffer's entries from position ``start`` on."""
        strides = [stride * flat.itemsize for stride in self.strides]
        offset = (self.offset - start) * flat.itemsize
        return np.ndarray(self.shape, flat.dtype, flat, offset, strides)

    @property
    def _is_in_order(self) -> bool:
        return all(
            size == 1 or stride == math.prod(self.shape[axis + 1 :])
            for axis, (size, stride) in enumerate(self._axes())
        )

    def _long_axes(self) -> list[tuple[int, int]]:
        return [(size, stride) for size, stride in self._axes() if size != 1]

    def _axes(self) -> zip[tuple[int, int]]:
        return zip(self.shape, self.strides, strict=True)
