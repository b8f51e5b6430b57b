"""An array as a plan sees it: its layout is known, and its address comes later."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class View:
    """Starts ``offset`` bytes after the first entry of the call's array number ``slot``.

    Among a launch's arguments, a view stands for that address.
    """

    slot: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def steps(self) -> tuple[int, ...]:
        """The strides, counted in entries."""
        return tuple(stride // self.dtype.itemsize for stride in self.strides)

    def __getitem__(self, i: int) -> View:
        offset = self.offset + i * self.strides[0]
        return View(self.slot, offset, self.shape[1:], self.strides[1:], self.dtype)

    def laid_out(self, shape: Sequence[int], strides: Sequence[int]) -> View:
        return replace(self, shape=tuple(shape), strides=tuple(strides))

    def permuted(self, order: Sequence[int]) -> View:
        return self.laid_out([self.shape[a] for a in order], [self.strides[a] for a in order])

    @property
    def T(self) -> View:
        """Each matrix transposed."""
        return self.permuted([*range(len(self.shape) - 2), -1, -2])

    def unsqueezed(self, axis: int) -> View:
        shape, strides = self.shape, self.strides
        return self.laid_out(
            (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:])
        )

    def first_along(self, axis: int) -> View:
        """The entries at position 0 of an axis, which stays with size 1."""
        return replace(self, shape=(*self.shape[:axis], 1, *self.shape[axis + 1 :]))

    def broadcast(self, shape: Sequence[int]) -> View:
        own = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self.laid_out(shape, [0] * (len(shape) - len(own)) + own)

    def reshaped(self, *shape: int) -> View:
        """This contiguous view in another shape."""
        itemsize = self.dtype.itemsize
        return self.laid_out(
            shape, [itemsize * math.prod(shape[a + 1 :]) for a in range(len(shape))]
        )


def any_steps(view: View | None, rank: int) -> tuple[Any, ...]:
    """The words of a ``Vector``, ``Matrix`` or ``Lines``. A missing array has a null address."""
    return (0,) * (1 + rank) if view is None else (view, *view.steps)


def dense_rows(view: View | None, rank: int = 2) -> tuple[Any, ...]:
    """The words of ``Rows``, a ``Sequence`` or ``Heads``, whose last step is known to be 1."""
    return any_steps(view, rank)[:-1]


def merged_axes(
    shape: Sequence[int], strides: Sequence[Sequence[int]]
) -> list[tuple[int, list[int]]]:
    """The fewest axes that cover some arrays of one shape: each one's size, and their strides."""
    axes: list[tuple[int, list[int]]] = []
    for axis, size in enumerate(shape):
        inner = [each[axis] for each in strides]
        if size > 1 and axes and axes[-1][1] == [stride * size for stride in inner]:
            axes[-1] = axes[-1][0] * size, inner
        elif size > 1:
            axes.append((size, inner))
    return axes or [(1, [0] * len(strides))]
