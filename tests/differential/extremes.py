"""Finds where a statement comes near the ends of its dtype's range.

There the order of the steps decides what overflows or vanishes, the python backend works in
float64 within a kernel, and the compiled kernels flush subnormals to zero.
"""

import re
from dataclasses import replace

import numpy as np

from pyneuro.backends import Observer, observing
from pyneuro.backends.observer import kernel_name
from tests.differential.engines import Backend, leading_backend
from tests.differential.trace import trace

EXTREME = 1 / 3
"""A number is extreme beyond this power of either end of the range: its cube does not fit."""

_ONE_STEP = ("unary", "binary", "activation", "copy", "where", "clamp")


class _Sizes(Observer):
    """Records each kernel call's statement, name, and the magnitudes of its finite numbers.

    A call in a node's backward function belongs to the statement that created the node.
    """

    def __init__(self):
        self.calls, self._node_statements = [], {}
        self._running_index = self._owner_index = 0

    def on_statement(self, index):
        self._running_index = self._owner_index = index

    def on_node(self, node, tensor):
        self._node_statements[node] = self._running_index

    def on_backward(self, node, grads):
        self._owner_index = self._node_statements[node]

    def on_kernel(self, kernel, args):
        kernel(*args)
        values = [x for arg in args for x in (arg if isinstance(arg, list | tuple) else [arg])]
        floats = [x for x in values if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
        sizes = [abs(x[np.isfinite(x) & (x != 0)]) for x in floats]
        self.calls.append((self._owner_index, kernel_name(kernel), sizes))


def _record_calls(program, indices):
    """The kernel calls of the statements at ``indices``."""
    led = trace(leading_backend(), program)
    with observing(observer := _Sizes()):  # on the python backend, which flushes nothing
        trace(Backend("python"), program.first(len(led)), led, observer.on_statement)
    return [(name, sizes) for index, name, sizes in observer.calls if index in indices]


def strains(program, indices, dtype):
    """Whether a statement at one of ``indices`` meets a number that is extreme for this dtype.

    A statement that is a single step has no order to choose, so there only a subnormal counts.
    """
    calls = _record_calls(program, indices)
    if len(calls) == 1 and calls[0][0] in _ONE_STEP:
        power = 1
    else:  # what float32 has already turned into 0 or ∞ shows in float64
        power, calls = EXTREME, calls + _record_calls(widened(program), indices)
    low, high = np.finfo(dtype).tiny ** power, np.finfo(dtype).max ** power
    return any(((x < low) | (x > high)).any() for _, sizes in calls for x in sizes)


def smaller_than(difference, power):
    """The entries that in both engines are below this power of the smallest normal number."""
    ours, theirs = difference.ours, difference.theirs
    if ours.dtype.kind != "f":
        return np.zeros(ours.shape, bool)
    return np.maximum(abs(ours), abs(theirs)) < np.finfo(ours.dtype).tiny ** power


def widened(program):
    """The program with float64 in place of float32."""
    program = program.with_values(lambda x: x.astype(float) if x.dtype == np.float32 else x)
    statements = [
        replace(x, text=re.sub(r"float32|(?<=\.)float(?=\()", "double", x.text))
        for x in program.statements
    ]
    return replace(program, statements=tuple(statements))
