"""The observers that watch a captured function run."""

import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from pyneuro.autograd import raw
from pyneuro.autograd.capture.guard_builder import GuardBuilder, NotReplayable
from pyneuro.autograd.capture.guards import (
    AttributeGuard,
    EntryGuard,
    Guard,
    ResultGuard,
    find_failed,
)
from pyneuro.autograd.capture.monitoring import monitor_thread
from pyneuro.autograd.capture.pytree import is_branch, map_tensors, walk
from pyneuro.autograd.capture.tape import Tape
from pyneuro.autograd.capture.tracer import Tracer
from pyneuro.autograd.grad_mode import is_grad_enabled
from pyneuro.autograd.graph import Grads, Node, record, wrap
from pyneuro.autograd.origins import user_frame
from pyneuro.autograd.tensor import LEAF_HOOKS_ADDED, Tensor
from pyneuro.backends import Array, Backend, Observer, find_backend, observing
from pyneuro.backends.program import Live, Movable

_Immutable = Number | str | bytes | np.bool_ | np.dtype | None

_aliased_inputs: dict[int, Recorder] = {}
"""By the tensor's id. Two threads cannot record with the same input at the same time."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_aliased_inputs.clear)


class CaptureError(RuntimeError):
    """A captured function did something that a replay could not repeat."""


class Inspector(Observer):
    """Raises if Python needs a tensor's values. It runs on every backend, so that all agree."""

    error: CaptureError | None = None

    def on_host(self, what: str) -> None:
        self.error = CaptureError(
            f"{get_user_location()}: {what} cannot be part of a captured function, whose Python "
            "runs only while it is being recorded; do this outside, and pass tensors in and out"
        )
        raise self.error

    def call(self, function: Callable[[], Any]) -> Any:
        """Call ``function`` under this observer. It cannot suppress a ``CaptureError``."""
        try:
            with observing(self):
                result = function()
        except Exception as error:
            if self.error in (None, error):
                raise
        if self.error is not None:
            raise self.error
        return result


@dataclass
class GradientUse:
    """What a step did with one tensor's ``.grad``."""

    tensor: weakref.ref[Tensor]
    initial: Tensor | None  # None unless the step read it before setting it
    is_read_first: bool
    is_input: bool = False
    is_set: bool = False


class Recorder(Inspector):
    """Records the kernel calls of one call, and everything else that a replay must check or do."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.builder = GuardBuilder()
        self.builder.location = get_user_location()
        self.backend: Backend | None = None
        """The backend that can replay these calls, if any can."""
        self.array_types: set[type] = set()
        """No one program can hold both a CPU's kernels and a GPU's."""
        self.live: list[Live] = []
        self.gradients: dict[int, GradientUse] = {}
        self.inputs: list[Tensor] = []
        self.rejection: str | None = None
        """Why the step cannot be replayed, with the line and the fix."""
        self.modified: list[Guard] = []
        """The guards of the Python state that the step changed."""
        self.is_contended = False
        """Whether another thread was recording with one of the inputs."""
        self._original_arrays: list[Array] = []
        self._settings: list[Guard] = []
        self._start_time = Node("", find_backend(), (), tuple).time

    def record(
        self,
        function: Callable[..., Any],
        args: Any,
        kwargs: Any,
        inputs: Iterable[Tensor],
        objects: list[object],
    ) -> Any:
        """Call ``function``. ``inputs`` and ``objects`` are from ``build_key``."""
        modes = is_grad_enabled(), find_backend()
        try:
            for tensor in inputs:
                self._add_input(tensor)
            argument_guards = _guard_arguments((args, kwargs), self.inputs)
            self.builder.add_guard(AttributeGuard, LEAF_HOOKS_ADDED, "count", "a tensor's hooks")
            try:
                self.builder.add_object(function, "the captured function")
                self.builder.add_object((Tensor, *objects), "an argument")
            except NotReplayable as error:
                self.on_unreplayable(str(error))
            result = self.call(partial(self._trace, function, args, kwargs))
            if find_failed(argument_guards):
                raise CaptureError(
                    "a captured function cannot change a list or dict that it is given, or assign "
                    "to an argument's .data; return the new values, or write into a tensor with "
                    "copy_()"
                )
            check_results(result)
            self._check_side_effects(modes)
            if not self.is_replayable:
                return result
            with observing(self):
                result = copy_results(result)
        finally:
            self._restore_inputs()
        tensors = [node for node in walk(result) if isinstance(node, Tensor)]
        for slot, tensor in enumerate(tensors, len(self.inputs)):
            buffer = self.tape.get_view(tensor._array).buffer
            buffer.slot, buffer.is_result = slot, True
        return result

    @property
    def is_replayable(self) -> bool:
        return not (self.rejection or self.modified or self.is_contended)

    def _trace(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        with monitor_thread(Tracer(self.builder, self.on_unreplayable)):
            return function(*args, **kwargs)

    def _add_input(self, tensor: Tensor) -> None:
        """Give ``tensor`` a slot. An alias distinguishes its array from the one it is a view of."""
        if _aliased_inputs.setdefault(id(tensor), self) is not self:
            self.is_contended = True
            return
        array = tensor._array
        self._original_arrays.append(array)
        self.inputs.append(tensor)
        tensor._array = Movable(0, 0, array.shape, array.strides, array.dtype).within(array)
        self.tape.get_view(tensor._array).buffer.slot = len(self.inputs) - 1
        self.builder.input_ids.add(id(tensor))

    def _restore_inputs(self) -> None:
        for slot, tensor in enumerate(self.inputs):
            buffer = self.tape.find(tensor._array)
            if buffer is not None and buffer.slot == slot:
                tensor._array = self._original_arrays[slot]
            _aliased_inputs.pop(id(tensor), None)

    def _check_side_effects(self, modes: tuple[bool, Backend]) -> None:
        """Find the side effects that are not kernel calls."""
        if self.rejection:
            return
        self.modified = find_failed([*self.builder.guards.values(), *self._settings])
        written = self.tape.get_written_buffers()
        if modes != (is_grad_enabled(), find_backend()):
            self.on_unreplayable("the step changes the grad mode or the backend; use a with block")
        if any(tensor.requires_grad for tensor in self.inputs):
            self.on_unreplayable(
                "the step makes an argument require grad; apply that to argument.detach()"
            )
        if any(self.tape.find(array) in written for array in self.builder.arrays):
            self.on_unreplayable(
                "the step reads a NumPy array, and writes to it through a tensor; read the tensor"
            )
        for use in self.gradients.values():
            if use.is_set and (tensor := use.tensor()) is not None and tensor._grad is not None:
                buffer = self.tape.find(tensor._grad._array)
                if buffer is not None and buffer.slot is not None:
                    self.on_unreplayable(
                        "the step sets a .grad to an argument or another .grad; assign a clone()"
                    )

    def guard_gradients(self) -> None:
        """A step that adds to ``.grad`` makes other kernel calls than one that finds it None."""
        add_guard, label = self.builder.add_guard, "a tensor's `.grad`"
        for use in self.gradients.values():
            if (tensor := use.tensor()) is None:
                continue
            for name in ("_array", "_requires_grad"):
                add_guard(AttributeGuard, tensor, name, "a parameter")
            if use.initial is not None and (use.is_input or not self.tape.find(use.initial._array)):
                guard: Guard = ResultGuard(
                    partial(_get_grad_layout, tensor), None, label, self.builder.location
                )
                guard.expected = _get_layout(use.initial)
            elif use.is_read_first:
                guard = AttributeGuard(tensor, "_grad", label, self.builder.location)
                guard.expected = use.initial
                if use.initial is not None:
                    add_guard(AttributeGuard, use.initial, "_array", label)
            else:
                continue
            self.builder.guards[type(guard), id(tensor), "grad"] = guard

    # Events

    def on_kernel(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        kernel(*args)
        if not self.rejection:
            self.tape.append(kernel, args)
            self.backend = getattr(kernel, "backend", self.backend)
            self.array_types.add(getattr(kernel, "backend", Backend).array_type)

    def on_live(self, array: Array, values: Callable[[], Sequence[float]]) -> None:
        self.live.append((array, values))
        if array.dtype.kind == "f":  # a replay reads these once, so the step must not vary them
            label = "an optimiser's settings"
            self._settings.append(ResultGuard(values, None, label, self.builder.location))

    def on_backward(self, node: Any, grads: Sequence[Array | None]) -> None:
        if node.time < self._start_time:
            self.on_unreplayable(
                f"backward reaches a {node.operation} that ran before the step; compute it inside "
                "the step, or detach() its result"
            )

    def on_gradient(self, tensor: Tensor, reading: bool) -> None:
        if id(tensor) in self.builder.input_ids:
            self.on_unreplayable("the step uses an argument's .grad; use argument.detach()")
        use = self.gradients.get(id(tensor))
        if use is None or use.tensor() is not tensor:
            initial = tensor._grad if reading else None
            use = self.gradients[id(tensor)] = GradientUse(weakref.ref(tensor), initial, reading)
            if initial is not None and initial._version.is_exposed:  # it may be new on each call
                if id(initial) in self.builder.input_ids or id(initial) in self.builder.objects:
                    return
                use.is_input = True
                self._add_input(initial)
        use.is_set |= not reading

    def on_reliance(self, containers: Iterable[Any], choices: Callable[[], object] | None) -> None:
        add_guard, label = self.builder.add_guard, "an optimiser's groups or state"
        for container in containers:
            if type(container) is dict:  # its other entries are live settings
                items = [
                    add_guard(EntryGuard, container, key, label)
                    for key, value in container.items()
                    if key in ("params", "param_groups") or isinstance(value, dict | Tensor)
                ]
            else:
                items = self.builder.guard_items(container, label, is_limited=False)
            for item in items:
                if isinstance(item, Tensor):
                    add_guard(AttributeGuard, item, "_array", label)
        if choices is not None:
            add_guard(ResultGuard, choices, None, label, identity=choices)

    def on_unreplayable(self, reason: str) -> None:
        self.rejection = self.rejection or f"{self.builder.location}: {reason}"


def get_user_location() -> str:
    frame = user_frame()
    return "pyneuro" if frame is None else f"{frame.f_code.co_filename}, line {frame.f_lineno}"


def _get_layout(tensor: Tensor | None) -> object:
    if tensor is None:
        return None
    array = tensor._array
    return array.shape, array.strides, array.dtype, tensor._backend, tensor._requires_grad


def _get_grad_layout(tensor: Tensor) -> object:
    return _get_layout(tensor._grad)


def _guard_arguments(arguments: Any, inputs: list[Tensor]) -> list[Guard]:
    builder = GuardBuilder()
    for node in walk(arguments):
        if is_branch(node):
            builder.guard_items(node, "an argument", is_limited=False)
    for tensor in inputs:
        builder.add_guard(AttributeGuard, tensor, "_array", "an argument")
    return list(builder.guards.values())


def check_results(result: Any) -> None:
    for node in walk(result):
        # Every replay would return this one object, and overwrite any tensors inside it.
        if not is_branch(node) and not isinstance(node, Tensor | _Immutable):
            raise CaptureError(
                f"a captured function cannot return an object of type {type(node).__name__}; "
                "return tensors, alone or in tuples, named tuples, lists and plain dicts"
            )


def copy_results(result: Any) -> Any:
    """Return the results in memory of their own, without the graph that holds the temporaries."""

    def copy_tensor(x: Tensor) -> Tensor:
        out = wrap(raw.copy(x._backend, x._array), x._backend)
        return forbid_backward(out, find_leaves(x))

    return map_tensors(result, copy_tensor)


def find_leaves(tensor: Tensor) -> list[Tensor]:
    """The leaves that ``tensor.backward()`` would reach, or none if it would raise."""
    pending = [tensor.grad_fn or tensor] if tensor.requires_grad else []
    visited: dict[int, Node | Tensor] = {}
    while pending:
        if id(target := pending.pop()) not in visited:
            visited[id(target)] = target
            if isinstance(target, Node):
                if target.backward is None:
                    return []
                pending += (edge[0] for edge in target.edges if edge is not None)
    return [target for target in visited.values() if isinstance(target, Tensor)]


def forbid_backward(result: Tensor, leaves: Sequence[Tensor]) -> Tensor:
    """Make a gradient that flows into ``result`` an error, since it could not reach ``leaves``."""

    def backward(grad: Array) -> Grads:
        raise CaptureError(
            "backward cannot pass through the result of a captured function; call backward inside "
            "that function, or detach() the result"
        )

    return record("capture", result, leaves, backward)
