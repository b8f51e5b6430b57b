"""Plans the launches of recurrent.cu."""

from collections.abc import Sequence
from typing import Any

from pyneuro.backends.cupy.elementwise import copy
from pyneuro.backends.cupy.matmul import matmul
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.scan import COUNTER_STEP, SCAN_THREADS, best_split
from pyneuro.backends.cupy.sources import INT64, variants
from pyneuro.backends.cupy.view import View, dense_rows
from pyneuro.backends.operators import Activation

SOURCE = variants("recurrent.cu", GATES=(1, 3, 4))


class _Layer:
    """The struct of this name. ``like`` is any array of shape (T, B, gates · H)."""

    def __init__(
        self,
        like: View,
        weight: View,
        bias: View | None = None,
        gates: View | None = None,
        states: View | None = None,
        memory: View | None = None,
        kind: Activation = Activation.TANH,
    ) -> None:
        self.weight, self.states = weight, states
        self.steps, self.batch, _ = like.shape
        self.width = weight.shape[1]
        self.is_empty = not like.size
        sequences = [dense_rows(array, 3) for array in (gates, states, memory)]
        self.words = self.steps, self.batch, self.width, kind, dense_rows(weight), bias, sequences

    def forward(self, plan: Plan) -> None:
        assert self.states is not None
        vectors = [self.states[t] for t in range(self.steps)]
        self._scan(plan, "forward", self.words, self.weight.T, vectors)

    def backward(
        self, plan: Plan, grad: View, state: View, cell: View | None, inputs: View, hidden: View
    ) -> None:
        """The arguments are the gradients of the outputs, and of what they name."""
        carried = dense_rows(state), dense_rows(cell)
        words = (
            self.words,
            dense_rows(grad, 3),
            carried,
            dense_rows(inputs, 3),
            dense_rows(hidden, 3),
        )
        vectors = [None, *(hidden[t] for t in reversed(range(self.steps)))]
        self._scan(plan, "backward", words, self.weight, vectors)

    def _scan(
        self, plan: Plan, name: str, words: Any, weight: View, vectors: Sequence[View | None]
    ) -> None:
        """Each round multiplies its vectors by ``weight``."""
        if self.is_empty:
            return
        dtype, batch, width = weight.dtype, self.batch, self.width
        sources, sums = (size // width for size in weight.shape)
        source = SOURCE[dtype, sources * sums]
        split = best_split(plan.device, batch, width, sources, sums, dtype.itemsize)
        if split is None:
            products = plan.scratch((batch, sums * width), dtype)
            for round, vector in enumerate(vectors):
                if vector:
                    matmul(plan, vector, weight, products)
                args = words, round, dense_rows(products)
                plan.launch_each(source, f"{name}_round", batch * width, args)
            return

        arrivals = plan.scratch((split.groups, COUNTER_STEP), INT64) if split.slices > 1 else None
        if arrivals:
            copy(plan, 0, arrivals)
        plan.launch(
            source,
            f"{name}_scan",
            split.groups * split.slices,
            (words, split[:5], arrivals),
            threads=SCAN_THREADS,
            shared=split.shared,
            cooperative=split.slices > 1,
        )


def rnn_scan(
    plan: Plan, kind: Activation, inputs: View, weight: View, bias: View | None, states: View
) -> None:
    _Layer(inputs, weight, bias, inputs, states, kind=kind).forward(plan)


def rnn_scan_backward(
    plan: Plan,
    kind: Activation,
    weight: View,
    states: View,
    grad: View,
    grad_state: View,
    grad_inputs: View,
) -> None:
    layer = _Layer(grad_inputs, weight, states=states, kind=kind)
    layer.backward(plan, grad, grad_state, None, grad_inputs, grad_inputs)


def lstm_scan(
    plan: Plan, gates: View, weight: View, bias: View | None, states: View, cells: View
) -> None:
    _Layer(gates, weight, bias, gates, states, cells).forward(plan)


def lstm_scan_backward(
    plan: Plan,
    gates: View,
    weight: View,
    cells: View,
    grad: View,
    grad_state: View,
    grad_cell: View,
    grad_inputs: View,
) -> None:
    layer = _Layer(gates, weight, gates=gates, memory=cells)
    layer.backward(plan, grad, grad_state, grad_cell, grad_inputs, grad_inputs)


def gru_scan(
    plan: Plan, gates: View, weight: View, bias: View | None, states: View, recalled: View
) -> None:
    _Layer(gates, weight, bias, gates, states, recalled).forward(plan)


def gru_scan_backward(
    plan: Plan,
    gates: View,
    weight: View,
    states: View,
    recalled: View,
    grad: View,
    grad_state: View,
    grad_inputs: View,
    grad_hidden: View,
) -> None:
    layer = _Layer(gates, weight, gates=gates, states=states, memory=recalled)
    layer.backward(plan, grad, grad_state, None, grad_inputs, grad_hidden)
