"""A list of kernel calls that can be run again, on buffers that may move between runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyneuro.backends.contract import Array
from pyneuro.backends.views import address_of

type Call = tuple[Callable[..., None], tuple[Any, ...]]
"""A kernel and its arguments. In a program, a ``Movable`` may stand in for any array."""

type Live = tuple[Array, Callable[[], Sequence[float]]]
"""An array, and where to get the values that it must have on each run."""

type Program = Callable[[list[Array]], None]
"""Makes the calls, given a new list of the inputs and then room for the results."""


@dataclass(frozen=True)
class Script:
    """What a backend makes a program from. The slots are the inputs, the results and the arena."""

    calls: Sequence[Call]
    live: Sequence[Live]
    inputs: int
    results: int
    arena_size: int
    """The bytes that the temporaries need. The program finds that memory itself."""


@dataclass(frozen=True)
class Movable:
    """An array that starts ``offset`` bytes after the first entry of whatever is in a slot."""

    slot: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    def within(self, base: Any) -> Array:
        """The array itself. It counts as nobody's view, but keeps the memory of base alive."""
        if isinstance(base, np.ndarray):
            return np.asarray(_Window(self, base))
        array: Array = type(base)(self.shape, self.dtype, base.data + self.offset, self.strides)
        return array


class _Window:
    def __init__(self, movable: Movable, base: Array) -> None:
        self.owner = base
        self.__array_interface__ = {
            "version": 3,
            "data": (address_of(base) + movable.offset, not base.flags.writeable),
            "shape": movable.shape,
            "strides": movable.strides,
            "typestr": movable.dtype.str,
        }


def map_arguments(args: Sequence[Any], kind: type, change: Callable[[Any], Any]) -> tuple[Any, ...]:
    """``args`` with ``change`` applied to everything of a kind, in lists too."""
    return tuple(
        change(arg)
        if isinstance(arg, kind)
        else map_arguments(arg, kind, change)
        if isinstance(arg, list | tuple)
        else arg
        for arg in args
    )
