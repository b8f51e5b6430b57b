"""Where a kernel call comes from: the operation that the user asked for, and on which line.

It is all read off the call stack, by an observer, so it costs nothing when nobody is watching.
"""

import linecache
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from pyneuro.autograd import engine
from pyneuro.autograd.graph import Node
from pyneuro.autograd.tensor import Tensor
from pyneuro.backends.observer import Relay

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_LESSONS = os.path.join(_PACKAGE, "teach", "lessons")
_OPERATIONS = tuple(
    os.path.join(_PACKAGE, *place.split("/"))
    for place in ("autograd", "linalg", "nn/functional", "nn/init", "nn/utils", "optim")
)
# These stand between the user and an operation, and are none themselves.
_GO_BETWEENS = tuple(
    os.path.join(_PACKAGE, "autograd", place)
    for place in ("anomaly", "capture", "function", "grad_mode", "graph", "origins")
)


@dataclass(frozen=True)
class Origin:
    """An operation, such as ``"softmax"``, and the line of the user's code that led to it."""

    operation: str
    file: str = ""  # empty if the line is not known
    line: int = 0

    @property
    def code(self) -> str:
        """The text of the line, if Python still has it."""
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        if not self.file:
            return self.operation
        place = f"{self.operation} at {self.file}, line {self.line}"
        return f"{place}: {self.code}" if self.code else place


class OriginKeeper(Relay):
    """An observer that has each new node remember its origin, for when its backward runs."""

    def on_node(self, node: Node, tensor: Tensor) -> None:
        node.origin = node.origin or origin_here(node.operation)
        super().on_node(node, tensor)


def current_origin() -> Origin:
    """The origin of the kernel call being observed. In a backward pass, the forward operation's."""
    node = running_node()
    if node is None:
        return origin_here()
    return node.origin or Origin(node.operation)


def origin_here(unnamed: str = "") -> Origin:
    """The operation that is running now, and the nearest line of the user's."""
    call = operation_frame()
    operation = unnamed if call is None else call.f_code.co_name
    user = user_frame()
    if user is None:
        return Origin(operation)
    return Origin(operation, user.f_code.co_filename, user.f_lineno)


def running_node() -> Node | None:
    """The node whose backward function is running now, if any."""
    for frame in frames():
        if frame.f_code is engine._run.__code__:
            node: Node = frame.f_locals["node"]
            return node
    return None


def operation_frame() -> FrameType | None:
    """The call of the operation as the user knows it: ``mse_loss``, not the ``sub`` inside it."""
    found = None
    for frame in frames():
        code, file = frame.f_code, frame.f_code.co_filename
        if file.startswith(_OPERATIONS):
            is_public = not code.co_name.startswith("_") and "<" not in code.co_qualname
            if is_public and not file.startswith(_GO_BETWEENS):
                found = frame
        elif found is not None:
            break
    return found


def user_frame() -> FrameType | None:
    """The nearest frame of code that uses pyneuro and is not part of it, such as a lesson."""
    return next(filter(is_users, frames()), None)


def is_users(frame: FrameType) -> bool:
    """Whether a frame runs the user's code, other than an observer of their own."""
    file = frame.f_code.co_filename
    if file.startswith(_PACKAGE):
        return file.startswith(_LESSONS)
    return frame.f_code.co_name not in ("on_kernel", "on_node")


def frames() -> Iterator[FrameType]:
    """The call stack, from the innermost call outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back
