"""A kernel call becomes a plan: a list of launches, complete but for the arrays' addresses.

Planning takes far longer than launching. So a kernel keeps its plans, by the arguments' layouts,
and a repeated call only fills in addresses.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from pyneuro.backends.base import Backend
from pyneuro.backends.contract import Array
from pyneuro.backends.cupy.cublas import Lane
from pyneuro.backends.cupy.sources import BOOL, THREADS, Variant, pieces
from pyneuro.backends.cupy.view import View
from pyneuro.backends.program import Movable
from pyneuro.backends.views import address_of
lazy from pyneuro.backends.cupy.backend import CupyBackend

MOST_STEPS = 4096
"""A kernel forgets its plans when they hold more steps than this."""
SCRATCH = -1
"""The slot of the memory that a plan has for its own use."""


class Step(Protocol):
    """One launch. It only reads ``inputs``, and may write any of ``outputs`` that is writable."""

    inputs: list[View]
    outputs: list[View]
    cooperative: bool

    def __call__(self, addresses: Sequence[int], lane: Lane) -> None: ...


def as_word(value: float | None) -> int:
    """The 8 bytes of a double, an integer of either sign or a null pointer, read as an int64."""
    if isinstance(value, float):
        return int(struct.unpack("q", struct.pack("d", value))[0])
    return (int(value or 0) + 2**63) % 2**64 - 2**63


def _flattened(args: Iterable[Any]) -> Iterator[Any]:
    for arg in args:
        if isinstance(arg, tuple | list):
            yield from _flattened(arg)
        else:
            yield arg


class Launch:
    """One step of a plan. Its arguments are one block of words, which launch.cuh takes apart."""

    def __init__(
        self, kernel: Any, blocks: int, threads: int, shared: int, cooperative: bool, args: Any
    ) -> None:
        self._kernel, self._grid, self._block, self._shared = kernel, (blocks,), (threads,), shared
        flat = list(_flattened(args))
        self.cooperative = cooperative
        self.inputs: list[View] = []
        self.outputs = [arg for arg in flat if isinstance(arg, View)]
        self._views = [(i, v.slot, v.offset) for i, v in enumerate(flat) if isinstance(v, View)]
        words = np.array([0 if isinstance(arg, View) else as_word(arg) for arg in flat], np.int64)
        self._words = words.data
        self._args = (by_value(words),)

    def __call__(self, addresses: Sequence[int], lane: Lane) -> None:
        words = self._words
        for i, slot, offset in self._views:
            words[i] = addresses[slot] + offset
        self._kernel(
            self._grid, self._block, self._args, shared_mem=self._shared, stream=lane.stream
        )


def by_value(words: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """CuPy passes a NumPy array as a struct if it has exactly one entry."""
    return words.view(f"V{words.nbytes}")


class Plan:
    """The steps of one kernel call."""

    def __init__(self, backend: CupyBackend) -> None:
        self.device = backend.device
        self.fault = address_of(backend.faults.note)
        self.steps: list[Step] = []
        self.cache: dict[Any, Any] = {}
        """Intermediate results that later steps of this plan may use again."""
        self.scratch_spans: list[range] = []
        self.scratch_size = 0
        self._alignment = backend.alignment

    def scratch(self, shape: Sequence[int], dtype: np.dtype[Any]) -> View:
        """A contiguous array that lasts as long as the call."""
        view = View(SCRATCH, self.scratch_size, (), (), dtype).reshaped(*shape)
        self.scratch_size += pieces(view.size * dtype.itemsize, self._alignment) * self._alignment
        self.scratch_spans.append(range(view.offset, self.scratch_size))
        return view

    def add(self, step: Step) -> None:
        self.steps.append(step)

    def launch(
        self,
        variant: Variant,
        name: str,
        blocks: int,
        *args: Any,
        threads: int = THREADS,
        shared: int = 0,
        cooperative: bool = False,
    ) -> None:
        """Add a launch, unless it has no blocks. A tuple among ``args`` is a struct."""
        if blocks:
            kernel = self.device.kernel(variant, name, shared, cooperative)
            self.add(Launch(kernel, blocks, threads, shared, cooperative, args))

    def launch_each(self, variant: Variant, name: str, count: int, *args: Any) -> None:
        """Add a launch of at least ``count`` threads."""
        self.launch(variant, name, pieces(count, THREADS), *args)


class Kernel:
    """One kernel of the contract. ``planner(plan, *args)`` gets a View in place of each array."""

    def __init__(self, backend: CupyBackend, planner: Callable[..., None]) -> None:
        self.backend = backend
        self.__name__ = planner.__name__
        self._planner = planner
        self.array_types: tuple[type[Array], type[Movable]] = backend.array_type, Movable
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._steps_kept = 0

    def __call__(self, *args: Any) -> None:
        plan, arrays = self.prepare(args)
        device = plan.device
        addresses = [array.data.ptr for array in arrays]
        if plan.scratch_size:  # once it is freed, only later launches can be given it
            scratch = device.empty((plan.scratch_size,), BOOL)
            addresses.append(address_of(scratch))
        with device.lock:
            for step in plan.steps:
                step(addresses, device.lane)

    def prepare(self, args: Sequence[Any]) -> tuple[Plan, list[Any]]:
        """The plan for these arguments, and the arrays that belong in its slots."""
        arrays: list[Any] = []
        key = Backend.matmul_precision, *self._describe(args, arrays)
        plan = self._plans.get(key)
        if plan is None:
            plan = Plan(self.backend)
            self._planner(plan, *self._as_views(args, iter(range(len(arrays)))))
            if self._steps_kept > MOST_STEPS:
                self._plans, self._steps_kept = {}, 0
            self._plans[key] = plan
            self._steps_kept += max(1, len(plan.steps))
        return plan, arrays

    def _describe(self, args: Sequence[Any], arrays: list[Any]) -> list[Any]:
        marks: list[Any] = []
        for arg in args:
            if isinstance(arg, self.array_types):
                arrays.append(arg)
                marks += arg.shape, arg.strides, arg.dtype
            elif arg is None or isinstance(arg, int):
                marks.append(arg)
            elif isinstance(arg, float):
                marks.append(arg.hex())  # unlike the number, this tells −0 from 0 and 1.0 from 1
            elif isinstance(arg, list | tuple):
                marks.append(tuple(self._describe(arg, arrays)))
            elif isinstance(arg, np.generic):
                marks += self._describe([arg.item()], arrays)
            else:
                raise TypeError(
                    f"{self.__name__}: the cupy backend's kernels take CuPy arrays and Python "
                    f"numbers, not {type(arg).__module__}.{type(arg).__name__}"
                )
        return marks

    def _as_views(self, args: Sequence[Any], slots: Iterator[int]) -> list[Any]:
        def convert(arg: Any) -> Any:
            if isinstance(arg, self.array_types):
                return View(next(slots), 0, arg.shape, arg.strides, arg.dtype)
            if isinstance(arg, list | tuple):
                return self._as_views(arg, slots)
            return arg.item() if isinstance(arg, np.generic) else arg

        return [convert(arg) for arg in args]
