"""The observer that makes a step of each kernel call, and reads its place off the call stack."""

import re
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from types import CodeType, FrameType
from typing import Any

from pyneuro.autograd import Tensor, engine, origins
from pyneuro.autograd.graph import Grads, Node
from pyneuro.autograd.inspection import KernelCall
from pyneuro.autograd.origins import Origin, OriginKeeper
from pyneuro.backends.observer import kernel_name
from pyneuro.nn import Module
from pyneuro.nn.utils import clip_grad
from pyneuro.optim import Optimizer
from pyneuro.teach.exercises.substitution import replacements
from pyneuro.teach.explanation.definitions import definition_of
from pyneuro.teach.explanation.journal import Journal
from pyneuro.teach.explanation.labels import Rank, View
from pyneuro.teach.explanation.steps import Phase, Place, Step

_PLAIN_WORDS = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negate",
    **{f"{cell}_layer": cell for cell in ("rnn", "lstm", "gru")},
    "scaled_dot_product_attention": "attention",
}


@dataclass
class _Forward:
    """What a node's backward steps need to know of the forward pass."""

    place: Place
    steps: list[weakref.ref[Step]]
    outputs: dict[int, View] = field(default_factory=dict)


class Recorder(OriginKeeper):
    """Fills a journal from the ``with`` block that runs in the frame ``block``."""

    def __init__(self, journal: Journal, block: FrameType) -> None:
        super().__init__()
        self._journal = journal
        self._block = block
        self._call: FrameType | None = None  # of the operation that is under way
        self._unclaimed: list[weakref.ref[Step]] = []  # its steps since it last made a node
        self._forwards: dict[int, _Forward] = {}  # by the node's time
        self._graded: dict[int, weakref.ref[Tensor]] = {}  # whose .grad has just been set

    def on_kernel(self, kernel: Callable[..., None], args: tuple[Any, ...]) -> None:
        name, journal = kernel_name(kernel), self._journal
        phase, place = self._look_around()
        node = origins.running_node()
        forward = None if node is None else self._forwards.get(node.time)
        if node is not None:
            place = forward.place if forward else Place(node.origin or Origin(node.operation))
        number = None if name == "copy" else journal.counted
        title = _title(name, args, place.origin.operation, phase, node)
        step = Step(number, phase, name, title, place, replacements=replacements(name, args))
        step.backend = getattr(getattr(kernel, "backend", None), "name", None)
        journal.record(step, KernelCall(kernel, args), lambda: self.outer.on_kernel(kernel, args))
        if forward is not None and not step.is_dropped:
            step.undoes = _counterpart(step, forward)
        elif phase == "forward" and number is not None:
            self._unclaimed.append(weakref.ref(step))

    def on_node(self, node: Node, tensor: Tensor) -> None:
        super().on_node(node, tensor)
        if node.time not in self._forwards:
            _, place = self._look_around(node.operation)
            self._forwards[node.time] = _Forward(place, self._unclaimed)
            self._unclaimed = []
            if len(self._forwards) > 4 * self._journal.max_steps:  # views make nodes but no steps
                del self._forwards[next(iter(self._forwards))]
        outputs = self._forwards[node.time].outputs
        outputs[tensor._output] = self._journal.names.tensor(tensor)

    def on_backward(self, node: Node, grads: Grads) -> None:
        super().on_backward(node, grads)
        forward = self._forwards.get(node.time)
        for position, output in forward.outputs.items() if forward else ():
            if (grad := grads[position]) is not None:
                self._journal.names.array(grad, (Rank.GRADIENT, output))

    def on_gradient(self, tensor: Tensor, reading: bool) -> None:
        super().on_gradient(tensor, reading)
        self._graded[id(tensor)] = weakref.ref(tensor)

    def catch_up(self) -> None:
        """Learn the names that have been given since the last operation began."""
        names = self._journal.names
        names.read_variables(self._block, Rank.VARIABLE)
        for reference in self._graded.values():
            if (tensor := reference()) is not None:
                names.tensor(tensor)
        self._graded.clear()

    def finish(self) -> None:
        """Learn the last names, and let go of the last operation, whose frame may hold this."""
        self.catch_up()
        self._call = None

    def _look_around(self, unnamed: str = "") -> tuple[Phase, Place]:
        """The phase and place of what is running now."""
        names, stack = self._journal.names, self._stack()
        call = origins.operation_frame()
        if call is not self._call:
            self._call, self._unclaimed = call, []
            self.catch_up()
            for frame in filter(origins.is_users, reversed(stack)):
                names.read_variables(frame, Rank.LOCAL)
            for argument in call.f_locals.values() if call else ():
                if isinstance(argument, Tensor):  # for its shape, if it has no name
                    names.tensor(argument)

        origin = origins.origin_here(unnamed)
        if any(frame.f_globals is vars(engine) for frame in stack):
            return "backward", Place(origin)
        place = Place(origin, summary=_summary(call.f_code) if call else "")
        owners = [frame.f_locals.get("self") for frame in stack if _is_method(frame.f_code)]
        for optimizer in owners:
            if isinstance(optimizer, Optimizer):
                if origin.operation == "step":
                    origin = replace(origin, operation=f"{type(optimizer).__name__}.step")
                return "optimizer", replace(place, origin=origin)
        if call is not None and call.f_globals is vars(clip_grad):
            return "optimizer", place
        modules = [owner for owner in owners if isinstance(owner, Module)]
        for module in reversed(modules):
            names.place_module(module)
        if modules and (path := names.path(modules[0])):
            place = replace(
                place, model=path[0], layer=path[1], layer_type=type(modules[0]).__name__
            )
        return "forward", place

    def _stack(self) -> list[FrameType]:
        """The calls that the block has made, from the innermost outwards."""
        stack = []
        # Not from the caller's frame: one that held itself would keep every tensor above it alive.
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and frame is not self._block:
            stack.append(frame)
            frame = frame.f_back
        return stack


def _is_method(code: CodeType) -> bool:
    return code.co_varnames[:1] == ("self",) or "self" in code.co_cellvars


@cache
def _summary(code: CodeType) -> str:
    """The first sentence of an operation's docstring."""
    docstring = definition_of(code).formula.replace("``", "")
    return re.split(r"(?<=\.)\s", docstring)[0]


def _title(
    kernel: str, args: tuple[Any, ...], operation: str, phase: Phase, node: Node | None
) -> str:
    """The operation, and which piece of it this is if that is not plain."""
    if phase == "backward" and node is None:
        return "add up gradients" if kernel == "binary" else "copy a gradient"
    is_operator = isinstance(args[0], Enum) and "_scan" not in kernel
    piece = args[0].name.lower() if is_operator else kernel.removesuffix("_backward")
    is_plain = piece.partition("_")[0] in operation.lower() or kernel.endswith(("_step", "_norm"))
    if is_plain and (node is None or kernel.endswith("_backward") or piece == operation):
        title = _PLAIN_WORDS.get(operation, operation)
    else:
        title = f"{_PLAIN_WORDS.get(operation, operation)}: {_PLAIN_WORDS.get(piece, piece)}"
    return title if node is None else f"gradient of {title}"


def _counterpart(step: Step, forward: _Forward) -> Step | None:
    """Of a node's forward steps, the one that has most in common with a backward step."""
    buffers = {value.buffer for value in step.inputs.values()}

    def likeness(earlier: Step) -> tuple[int, bool, int]:
        values = (*earlier.inputs.values(), *earlier.outputs.values())
        shared = buffers & {value.buffer for value in values}
        return len(shared), step.kernel == f"{earlier.kernel}_backward", earlier.number or 0

    steps = [earlier for reference in forward.steps if (earlier := reference()) is not None]
    return max(steps, key=likeness, default=None)
