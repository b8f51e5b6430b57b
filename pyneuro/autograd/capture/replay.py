"""Runs a recorded step again."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from pyneuro.autograd.capture.arena import plan_arena
from pyneuro.autograd.capture.fusion import drop_final_copies, fuse
from pyneuro.autograd.capture.pytree import map_tensors
from pyneuro.autograd.capture.recorder import CaptureError, Recorder, find_leaves, forbid_backward
from pyneuro.autograd.capture.tape import Buffer, BufferView, Step
from pyneuro.autograd.generator import undo_draw
from pyneuro.autograd.graph import Version, wrap
from pyneuro.autograd.tensor import Tensor
from pyneuro.backends import Array, Backend, Binary
from pyneuro.backends.program import Movable, Program, Script
from pyneuro.backends.views import is_writable, may_overlap, strided

NOT_REPLAYED: Any = object()
"""Returned by a replay that has changed nothing. The caller must run the function instead."""

_WORD = np.dtype(np.float64)
_INDEXING_KERNELS = ("gather", "scatter", "embedding", "cross_entropy")


class Replay:
    """The program's slots hold the inputs, the results, any new gradients, and last the arena."""

    def __init__(self, recorder: Recorder, backend: Backend, result: Any) -> None:
        """``result`` is what the step returned."""
        tape, builder = recorder.tape, recorder.builder
        self._backend, self._tape, self._live = backend, tape, recorder.live
        self._input_count = len(recorder.inputs)
        self._results: list[tuple[tuple[int, ...], np.dtype[Any], Backend]] = []
        self._result_leaves: dict[int, list[Tensor]] = {}  # of the results that require grad
        self._tree = map_tensors(result, self._add_result)

        uses = [(x, use) for use in recorder.gradients.values() if (x := use.tensor()) is not None]
        self._gradient_inputs = [x for x, use in uses if use.is_input]
        self._gradients = [(x, x._grad) for x, use in uses if use.is_set]
        initial_grads = [u.initial for _, u in uses if u.initial is not None and not u.is_input]
        external = [*builder.tensors, *(x for x, _ in uses), *initial_grads]
        external_buffers = {tape.find(x._array) for x in external}
        written = tape.get_written_buffers()

        # The gradients that the step allocates. Replays reuse their memory until one is exposed.
        self._new_gradients = [
            (x, tape.get_view(grad._array))
            for x, grad in self._gradients
            if grad is not None and tape.find(grad._array) in written - external_buffers
        ]
        self._gradient_buffers = {view.buffer: view.dtype for _, view in self._new_gradients}
        self._gradient_versions = [
            x._grad._version for x, _ in self._new_gradients if x._grad is not None
        ]
        self._allocates_gradients = False
        assigned = {grad._version for _, grad in self._gradients if grad is not None}
        for version in {*self._gradient_versions, *{x._version for x in initial_grads} - assigned}:
            version.is_exposed = False  # only the step itself has read them

        self._external_versions = {x._version for x in external}
        self._written_versions = {x._version for x in external if tape.find(x._array) in written}
        self._written_slots = [b.slot for b in written if b.slot is not None and not b.is_result]
        # An input that the step also reaches by name must be that same tensor in a replay.
        self._external_ids = {key for key, x in builder.objects.items() if isinstance(x, Tensor)}
        self._pinned_inputs = [
            (slot, x) for slot, x in enumerate(recorder.inputs) if id(x) in self._external_ids
        ]

    def _add_result(self, tensor: Tensor) -> Tensor:
        """Store a result's layout, and return a placeholder that holds none of its memory."""
        if leaves := find_leaves(tensor):
            self._result_leaves[len(self._results)] = leaves
        self._results.append((tensor._array.shape, tensor._array.dtype, tensor._backend))
        return wrap(tensor._backend.empty((), _WORD), tensor._backend)

    @cached_property
    def _program(self) -> Program:
        """Built at the first replay, so that a shape that occurs only once costs little."""
        steps = drop_final_copies(fuse([Step(s.kernel, dict(s.args)) for s in self._tape.steps]))
        offsets, size = plan_arena(steps, self._backend.alignment, self._backend.arena_reuse_delay)
        arena = sum(buffer.slot is not None for buffer in self._tape.buffers)

        def locate(view: BufferView) -> Array | Movable:
            buffer, layout = view.buffer, (view.shape, view.strides, view.dtype)
            if buffer.kept is not None:
                return Movable(0, view.offset, *layout).within(buffer.kept)
            if buffer.slot is not None:
                return Movable(buffer.slot, view.offset, *layout)
            return Movable(arena, offsets[buffer] + view.offset, *layout)

        for step in steps:
            step.map_views(locate)
        calls = [(step.kernel, tuple(step.args.values())) for step in steps]
        script = Script(calls, self._live, self._input_count, arena - self._input_count, size)
        return self._backend.program(script)

    def accepts(self, arguments: dict[int, Tensor]) -> bool:
        """Whether the arguments are the same external tensors as in the recording, if any."""
        if not self._pinned_inputs and not self._gradient_inputs:
            return self._external_ids.isdisjoint(arguments)
        inputs = enumerate(self._get_inputs(arguments))
        found = [(slot, id(x)) for slot, x in inputs if id(x) in self._external_ids]
        return found == [(slot, id(x)) for slot, x in self._pinned_inputs]

    def _get_inputs(self, arguments: dict[int, Tensor]) -> list[Any]:
        return [*arguments.values(), *[x._grad for x in self._gradient_inputs]]

    def run(self, arguments: dict[int, Tensor]) -> Any:
        """Return the step's results, or ``NOT_REPLAYED``."""
        inputs: Any = self._get_inputs(arguments) if self._gradient_inputs else arguments.values()
        slots = []
        for tensor in inputs:
            if tensor._version in self._written_versions:
                return NOT_REPLAYED  # the kernel calls assume that inputs do not overlap outputs
            slots.append(tensor._array)
        input_versions = self._get_written_input_versions(inputs) if self._written_slots else ()
        if input_versions is None:
            return NOT_REPLAYED
        for version in self._gradient_versions:
            if version.is_exposed:
                self._stop_reusing_gradients()
                break

        results = []
        for shape, dtype, backend in self._results:
            slots.append(array := backend.empty(shape, dtype))
            results.append(wrap(array, backend))
        gradients = (
            self._allocate_gradients(slots) if self._allocates_gradients else self._gradients
        )
        try:
            self._program(slots)
        except (IndexError, ZeroDivisionError) as error:
            self._roll_back(error)
            return NOT_REPLAYED

        for version in self._written_versions:
            version.count += 1
        for version in input_versions:
            version.count += 1
        for tensor, grad in gradients:
            tensor._grad = grad
        for index, leaves in self._result_leaves.items():
            forbid_backward(results[index], leaves)
        if type(self._tree) is Tensor:
            return results[0]
        return map_tensors(self._tree, lambda _: results.pop(0))

    def _get_written_input_versions(self, inputs: Collection[Tensor]) -> list[Version] | None:
        """Return None if one of those inputs is read-only, or shares memory with another tensor."""
        tensors, versions = list(inputs), []
        for slot in self._written_slots:
            target = tensors[slot]
            if target._version in self._external_versions or not is_writable(target._array):
                return None
            for other in tensors[:slot] + tensors[slot + 1 :]:
                if _may_share_memory(target, other):
                    return None
            versions.append(target._version)
        return versions

    def _stop_reusing_gradients(self) -> None:
        """The caller may keep a ``.grad``, so from now on each replay returns new ones."""
        first_slot = self._input_count + len(self._results)
        for slot, buffer in enumerate(self._gradient_buffers, first_slot):
            buffer.slot, buffer.kept = slot, None
        replaced = {id(tensor) for tensor, _ in self._new_gradients}
        self._gradients = [pair for pair in self._gradients if id(pair[0]) not in replaced]
        self._allocates_gradients, self._gradient_versions = True, []
        vars(self).pop("_program", None)

    def _allocate_gradients(self, slots: list[Array]) -> list[tuple[Tensor, Tensor | None]]:
        """Append the gradients' buffers to ``slots``, and return each tensor with its ``.grad``."""
        backend, gradients = self._backend, list(self._gradients)
        memory: dict[Buffer, tuple[Array, Version]] = {}
        for buffer, dtype in self._gradient_buffers.items():
            slots.append(backend.empty((buffer.size // dtype.itemsize,), dtype))
            memory[buffer] = slots[-1], Version()
        for tensor, view in self._new_gradients:
            array, version = memory[view.buffer]
            version.is_exposed = True
            array = strided(array, view.offset, view.shape, view.strides)
            gradients.append((tensor, wrap(array, backend, version)))
        return gradients

    def _roll_back(self, error: Exception) -> None:
        """Undo a failed replay, so that the function itself can run and raise at the right line."""
        steps = self._tape.steps
        last = max(
            (index for index, step in enumerate(steps) if _can_raise(step)), default=len(steps)
        )
        for step in steps[: last + 1]:
            for buffer in (view.buffer for view in step.get_views("written")):
                if not (
                    buffer.is_temporary or buffer.is_result or buffer in self._gradient_buffers
                ):
                    raise CaptureError(
                        f"a replay raised {type(error).__name__}: {error}; it may have updated "
                        "some tensors in place, so validate the input before the call"
                    ) from error
        for array, values in self._live:
            if array.dtype.kind == "i":
                undo_draw(values)


def _can_raise(step: Step) -> bool:
    """Whether a kernel call can raise, for an invalid index or an integer divisor of 0."""
    if step.name == "binary" and step.args["out"].dtype.kind == "i":
        return step.args["op"] not in (Binary.ADD, Binary.SUB, Binary.MUL)
    return step.name in _INDEXING_KERNELS


def _may_share_memory(a: Tensor, b: Tensor) -> bool:
    if a._version.external is None and b._version.external is None:
        return a._version is b._version
    return a._backend is b._backend and may_overlap(a._array, b._array)
