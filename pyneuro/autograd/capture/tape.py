"""A recording of kernel calls, in which each array is a view of a buffer."""

import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyneuro.backends import Array, Backend
from pyneuro.backends.contract import get_access_modes
from pyneuro.backends.observer import kernel_name
from pyneuro.backends.program import map_arguments
from pyneuro.backends.views import address_of, owner_of


@dataclass(eq=False)
class Buffer:
    """One allocation, of which the step's arrays are views."""

    address: int
    size: int
    alive: weakref.ref[Array]
    kept: Array | None = None
    """The memory itself, if it outlives the step, as parameters and gradients do."""
    slot: int | None = None
    """Set for the step's arguments and results, which are other arrays on every call."""
    is_result: bool = False

    @property
    def is_temporary(self) -> bool:
        return self.kept is None and self.slot is None


@dataclass(frozen=True)
class BufferView:
    """An array, as a layout within a buffer. Offset and strides are in bytes."""

    buffer: Buffer
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    contiguous: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_whole(self) -> bool:
        """Whether this is all of its buffer, in order."""
        return self.contiguous and self.offset == 0 and self.size == self.buffer.size

    def laid_out_as(self, other: BufferView) -> BufferView:
        """This contiguous array, reshaped as another one is."""
        return replace(self, shape=other.shape, strides=other.strides)


@dataclass
class Step:
    """One kernel call. The arguments go by their names in the contract."""

    kernel: Callable[..., None]
    args: dict[str, Any]

    @property
    def name(self) -> str:
        return kernel_name(self.kernel)

    def get_views(self, access: str | None = None) -> Iterator[BufferView]:
        """All of the arrays, or those that are ``"read"`` or ``"written"``."""
        marks = get_access_modes(self.name)
        for name, arg in self.args.items():
            if access is None or access in marks[name]:
                items = arg if isinstance(arg, tuple) else (arg,)
                yield from (item for item in items if isinstance(item, BufferView))

    def map_views(self, change: Callable[[BufferView], Any]) -> None:
        changed = map_arguments(tuple(self.args.values()), BufferView, change)
        self.args = dict(zip(self.args, changed, strict=True))


@dataclass
class Tape:
    """It holds no temporary array, so recording takes no more memory than running does."""

    steps: list[Step] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    _by_id: dict[int, Buffer] = field(default_factory=dict)

    def find(self, array: Array) -> Buffer | None:
        """The buffer that holds an array, if the tape has met it."""
        owner = owner_of(array)
        buffer = self._by_id.get(id(owner))
        return buffer if buffer is not None and buffer.alive() is owner else None

    def get_view(self, array: Array) -> BufferView:
        buffer = self.find(array)
        if buffer is None:
            owner = owner_of(array)
            buffer = Buffer(address_of(owner), owner.nbytes, weakref.ref(owner))
            self._by_id[id(owner)] = buffer
            self.buffers.append(buffer)
        is_view = array.size and buffer.alive() is not array
        offset = address_of(array) - buffer.address if is_view else 0
        contiguous = array.flags.c_contiguous
        return BufferView(buffer, offset, array.shape, array.strides, array.dtype, contiguous)

    def append(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        known = len(self.buffers)
        array_type = getattr(kernel, "backend", Backend).array_type
        views = map_arguments(args, array_type, self.get_view)
        step = Step(kernel, dict(zip(get_access_modes(kernel_name(kernel)), views, strict=True)))
        self.steps.append(step)
        # What is read before the step has written it came from outside, and must be kept.
        read = {view.buffer for view in step.get_views("read")}
        for buffer in self.buffers[known:]:
            if buffer in read:
                buffer.kept = buffer.alive()

    def get_written_buffers(self) -> set[Buffer]:
        return {view.buffer for step in self.steps for view in step.get_views("written")}

    def finish(self) -> None:
        """Call this once the step has returned. Whatever is still alive then is not temporary."""
        for buffer in self.buffers:
            if buffer.slot is None:
                buffer.kept = buffer.alive()
