"""A recorded step as a CUDA graph, which the GPU runs through without the host.

A graph's addresses are fixed, whereas each call brings new inputs and wants new results. So one
launch copies the inputs and the live values into the arena, and another copies the results out.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, compress
from typing import Any, NamedTuple, cast

from pyneuro.backends.contract import Array, get_access_modes
from pyneuro.backends.cupy.device import Device
from pyneuro.backends.cupy.plan import SCRATCH, Kernel, Plan, Step
from pyneuro.backends.cupy.schedule import Access, assign_streams
from pyneuro.backends.cupy.sources import BOOL, pieces
from pyneuro.backends.cupy.transfer import storing
from pyneuro.backends.cupy.view import View
from pyneuro.backends.program import Movable, Script
from pyneuro.backends.views import address_of, byte_span
lazy from pyneuro.backends.cupy.backend import CupyBackend

LARGEST_COPY = 64 * 2**20
MOST_GRAPHS = 8
STREAM_COUNT = 6
_QUAD = 16

_ALL_MULTIPROCESSORS = range(-1, 0)
"""Every cooperative launch writes this pseudo-address, so that no two run concurrently."""


class _Node(NamedTuple):
    step: Step
    addresses: list[int]
    access: Access


class Arena:
    """One block for all programs, which never run at once. It goes when the last of them does."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._block = device.empty((0,), BOOL)

    def address(self, size: int) -> int:
        """Where the block is, once it has at least this size."""
        if size > self._block.size:
            self._block = self._device.empty((0,), BOOL)  # so that both need not fit
            self._device.pool.free_all_blocks()
            self._block = self._device.empty((size,), BOOL)
        return address_of(self._block)


class _Ranges:
    """Stretches of addresses."""

    def __init__(self, ranges: Sequence[range]) -> None:
        ranges = sorted(filter(None, ranges), key=lambda each: each.start)
        self._starts = [each.start for each in ranges]
        self._furthest = list(accumulate((each.stop for each in ranges), max))

    def overlap(self, start: int, stop: int) -> bool:
        earlier = bisect_right(self._starts, stop - 1)
        return earlier > 0 and self._furthest[earlier - 1] > start


def _bytes_of(array: Any, first: int) -> range:
    span = byte_span(array.shape, array.strides, array.dtype.itemsize)
    return range(first + span.start, first + span.stop)


def _get_written_flags(kernel: Kernel, args: Sequence[Any]) -> Iterator[bool]:
    """For each array among ``args``, in order, whether the kernel writes it."""
    for arg, modes in zip(args, get_access_modes(kernel.__name__).values(), strict=True):
        for item in arg if isinstance(arg, tuple | list) else (arg,):
            if isinstance(item, kernel.array_types):
                yield "written" in modes


class GraphProgram:
    """The arena holds the temporaries, then the kernels' scratch, then the slots' copies."""

    def __init__(self, backend: CupyBackend, script: Script) -> None:
        self._backend, self._script, self._arena = backend, script, backend.arena()
        self._device = backend.device
        calls = [(cast(Kernel, kernel), args) for kernel, args in script.calls]
        self._calls = [kernel.prepare(args) for kernel, args in calls]
        self._graphs: dict[tuple[Any, ...], Any] = {}

        self._written_flags = [list(_get_written_flags(*call)) for call in calls]
        written = [
            array
            for (_, arrays), flags in zip(self._calls, self._written_flags, strict=True)
            for array in compress(arrays, flags)
        ]
        fixed = [array for array in written if not isinstance(array, Movable)]
        self._overwritten = _Ranges([_bytes_of(array, address_of(array)) for array in fixed])
        changed = {array.slot for array in written if isinstance(array, Movable)}

        self._spans = self._slot_spans()
        self._inputs = [slot for slot in self._spans if slot < script.inputs]
        self._results = [slot for slot in self._spans if slot >= script.inputs]
        self._changed_inputs = [slot for slot in self._inputs if slot in changed]
        self._size = script.arena_size
        # Scratch memory is a ring buffer, so that consecutive plans need not wait for each other.
        sizes = [plan.scratch_size for plan, _ in self._calls]
        self._scratch_size = min(sum(sizes), 2 * max(sizes, default=0) + 2**22)
        self._scratch = self._reserve(self._scratch_size)
        self._copies = {
            slot: self._reserve(len(span) + _QUAD)
            for slot, span in self._spans.items()
            if slot in self._results or len(span) <= LARGEST_COPY
        }

    def _slot_spans(self) -> dict[int, range]:
        """The bytes of each input and result that the calls touch, from its first entry."""
        spans: dict[int, range] = {}
        arena = self._script.inputs + self._script.results
        for _, arrays in self._calls:
            for x in arrays:
                if isinstance(x, Movable) and x.slot < arena and (new := _bytes_of(x, x.offset)):
                    old = spans.get(x.slot, new)
                    spans[x.slot] = range(min(old.start, new.start), max(old.stop, new.stop))
        return spans

    def _reserve(self, size: int) -> int:
        alignment = self._backend.alignment
        start, self._size = self._size, self._size + pieces(size, alignment) * alignment
        return start

    def __call__(self, slots: list[Array]) -> None:
        before = [move for array, values in self._script.live for move in storing(array, values())]
        after = []
        real = {slot: address_of(slots[slot]) for slot in self._spans}
        with self._device.lock:
            arena = self._arena.address(self._size)
            used = [0] * len(slots) + [arena]
            for slot, span in self._spans.items():
                first = real[slot] + span.start
                if slot < self._script.inputs and self._must_stay(slot, real):
                    used[slot] = real[slot]
                    continue
                # cuBLAS rounds by its operands' alignment, so a copy of floats keeps theirs.
                copy = (
                    arena + self._copies[slot] + (first % _QUAD) * (slots[slot].dtype.kind == "f")
                )
                used[slot] = copy - span.start
                if slot < self._script.inputs:
                    before.append((copy, first, len(span)))
                else:
                    after.append((first, copy, len(span)))
            graph = self._graph(used)
            self._backend.transfer(before)
            graph.launch(self._device.stream)
            self._backend.transfer(after)

    def _must_stay(self, slot: int, real: dict[int, int]) -> bool:
        """Whether an input is used where it is: it is large, or the step writes to its memory."""
        start, stop = real[slot] + self._spans[slot].start, real[slot] + self._spans[slot].stop
        if slot not in self._copies or self._overwritten.overlap(start, stop):
            return True
        others = ((real[other], self._spans[other]) for other in self._changed_inputs)
        return any(at + span.start < stop and start < at + span.stop for at, span in others)

    def _graph(self, used: list[int]) -> Any:
        key = tuple(used)
        if key not in self._graphs:
            if len(self._graphs) == MOST_GRAPHS:
                del self._graphs[next(iter(self._graphs))]
            self._graphs[key] = _capture_nodes(self._backend, list(self._bind_nodes(used)))
        return self._graphs[key]

    def _bind_nodes(self, used: list[int]) -> Iterator[_Node]:
        """Every step, with the addresses that it has when the slots are at ``used``."""
        scratch_offset = 0
        for (plan, arrays), is_written in zip(self._calls, self._written_flags, strict=True):
            if scratch_offset + plan.scratch_size > self._scratch_size:
                scratch_offset = 0
            addresses = [
                used[x.slot] + x.offset if isinstance(x, Movable) else address_of(x) for x in arrays
            ]
            spans = list(map(_bytes_of, arrays, addresses, strict=True))
            addresses.append(used[-1] + self._scratch + scratch_offset)
            scratch_offset += plan.scratch_size
            for step in plan.steps:
                access = _find_access(plan, step, spans, is_written, addresses[SCRATCH])
                yield _Node(step, addresses, access)


def _find_access(
    plan: Plan, step: Step, spans: list[range], is_written: list[bool], scratch_address: int
) -> Access:
    """A view counts as its whole array, since a kernel may index beyond the view it is given."""

    def get_span(view: View) -> range:
        if view.slot != SCRATCH:
            return spans[view.slot]
        span = next((span for span in plan.scratch_spans if view.offset in span), range(0))
        return range(scratch_address + span.start, scratch_address + span.stop)

    writes = [get_span(x) for x in step.outputs if x.slot == SCRATCH or is_written[x.slot]]
    if step.cooperative:
        writes.append(_ALL_MULTIPROCESSORS)
    return Access([get_span(x) for x in (*step.inputs, *step.outputs)], writes)


def _capture_nodes(backend: CupyBackend, nodes: Sequence[_Node]) -> Any:
    """Make the launches on capturing streams. All fork from the first, and join it at the end."""
    lanes, event_type = backend.capture_lanes, backend.device.cupy.cuda.Event
    main = lanes[0].stream

    def record_event(stream: Any) -> Any:
        return stream.record(event_type(disable_timing=True))

    assignments = list(assign_streams([node.access for node in nodes], len(lanes)))
    awaited = {index for assignment in assignments for index in assignment.waits}
    sides = [lanes[index].stream for index in {each.stream for each in assignments} - {0}]
    events: dict[int, Any] = {}
    main.begin_capture()
    try:
        for side in sides:
            side.wait_event(record_event(main))
        for index, (node, assignment) in enumerate(zip(nodes, assignments, strict=True)):
            lane = lanes[assignment.stream]
            for earlier in assignment.waits:
                lane.stream.wait_event(events[earlier])
            node.step(node.addresses, lane)
            if index in awaited:
                events[index] = record_event(lane.stream)
        for side in sides:
            main.wait_event(record_event(side))
    except BaseException:
        with suppress(RuntimeError):  # the capture is invalid, but must still be ended
            main.end_capture()
        raise
    return main.end_capture()
