"""Recurrent layers, each a single node however long the sequence.

Only W_hh h has to wait for the step before. So W_ih x is one product over all the steps, a scan
kernel runs the loop over time, and each weight's gradient is again one product over all the steps.

``ended`` (T, B) marks the steps at which a row's sequence is already over. The outputs there mean
nothing and must not be used, but they stay finite, and an LSTM's cell waits unchanged.
"""

import math

from pyneuro.autograd import raw
from pyneuro.autograd.checks import check_shape, float_backend_of
from pyneuro.autograd.graph import Backward, Grads, needs_grad, record_many, wrap
from pyneuro.autograd.ops.linear import dense_or_none, linear_gradients
from pyneuro.backends import Activation, Array, run
lazy from pyneuro.autograd.tensor import Tensor


class _Layer:
    """What the three layers share: the work before and after the scan.

    Buffers are stored in time order, and ``in_scan_order`` turns them round for a reversed layer.
    """

    def __init__(
        self,
        name: str,
        gate_count: int,
        x: Tensor,
        starts: tuple[Tensor, ...],
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None,
        b_hh: Tensor | None,
        reverse: bool,
    ) -> None:
        backend = self.backend = float_backend_of(name, x, *starts, w_ih, w_hh, b_ih, b_hh)
        if x.ndim != 3 or w_hh.ndim != 2 or w_ih.shape[1:] != x.shape[2:]:
            raise RuntimeError(
                f"{name}: expected an input (steps, batch, features) and weight matrices, with "
                f"as many features as weight_ih has columns; got {x.shape} and {w_ih.shape}"
            )
        (self.steps, self.batch, self.features), self.width = x.shape, w_hh.shape[1]
        self.gate_width = gate_count * self.width
        check_shape(name, "weight_ih", w_ih, (self.gate_width, self.features))
        check_shape(name, "weight_hh", w_hh, (self.gate_width, self.width))
        for bias in (b_ih, b_hh):
            check_shape(name, "a bias", bias, (self.gate_width,))
        for start in starts:
            check_shape(name, "the initial state", start, (self.batch, self.width))

        self.name, self.dtype, self.direction = name, x.dtype, -1 if reverse else 1
        self.x, self.w_ih = self.as_rows(x._array), w_ih._array
        self.w_hh, self.b_hh = raw.dense_rows(backend, w_hh._array), dense_or_none(backend, b_hh)
        self.input_needs = needs_grad(x), needs_grad(w_ih), needs_grad(b_ih)
        self.hidden_needs = False, needs_grad(w_hh), needs_grad(b_hh)
        self.states = self.history(starts[0])

    def in_scan_order(self, x: Array) -> Array:
        """Turn time order into the order in which the scan takes the steps, or back."""
        return x[:: self.direction]

    def as_rows(self, x: Array) -> Array:
        """A matrix with a row for each step and example."""
        return raw.reshape(self.backend, x, (self.steps * self.batch, x.shape[2]))

    def buffer(self, width: int, extra_steps: int = 0) -> Array:
        """Room for a vector at each step, in scan order."""
        shape = self.steps + extra_steps, self.batch, width
        return self.in_scan_order(self.backend.empty(shape, self.dtype))

    def history(self, start: Tensor) -> Array:
        """Room for a state before and after each step, with the first one filled in."""
        states = self.buffer(self.width, extra_steps=1)
        run(self.backend.kernels.copy, start._array, states[0])
        return states

    def project(self, b_ih: Tensor | None) -> Array:
        """W_ih x + b_ih for every step."""
        gates, bias = self.buffer(self.gate_width), dense_or_none(self.backend, b_ih)
        rows = self.as_rows(self.in_scan_order(gates))
        run(self.backend.kernels.linear, self.x, self.w_ih, bias, rows, None, None, None)
        return gates

    def force(self, gates: Array, gate: int, value: float, ended: Tensor | None) -> None:
        """Where a row has ended, overwrite a gate's input with ±∞, at which its slope is 0."""
        if ended is not None:
            check_shape(self.name, "ended", ended, (self.steps, self.batch))
            part = gates[:, :, gate * self.width : (gate + 1) * self.width]
            mask = self.in_scan_order(ended._array)[:, :, None]
            run(self.backend.kernels.where, mask, value, part, part)

    def finish(
        self,
        histories: tuple[Array, ...],
        inputs: tuple[Tensor | None, ...],
        backward: Backward,
    ) -> list[Tensor]:
        """Record the layer. The results are every step's state, then the end of each history."""
        states = self.in_scan_order(self.states[1:])
        if any(map(needs_grad, inputs)):  # the caller may write to it, and backward needs it whole
            states = raw.copy(self.backend, states)
        outputs = wrap(states, self.backend)
        ends = [wrap(raw.copy(self.backend, history[-1]), self.backend) for history in histories]
        saved = inputs[:3]  # x and the two weights
        record_many(self.name, [outputs, *ends], inputs, backward, saved, fresh=True)
        return [outputs, *ends]

    def step_gradients(self, grad: Array | None) -> Array:
        """The gradient of the outputs, in scan order."""
        if grad is None:
            zeros = raw.full(self.backend, (self.width,), 0, self.dtype)
            return raw.expand(zeros, (self.steps, self.batch, self.width))
        return self.in_scan_order(raw.dense_rows(self.backend, grad))

    def carried_gradient(self, grad: Array | None) -> Array:
        """A copy of a last state's gradient, which the scan turns into the first state's."""
        values = 0 if grad is None else grad
        return raw.full(self.backend, (self.batch, self.width), values, self.dtype)

    def gradients(self, grad_inputs: Array, grad_hidden: Array) -> Grads:
        """From the gradients of W_ih x + b_ih and W_hh h + b_hh: x, W_ih, W_hh, b_ih and b_hh."""
        previous, grad_inputs, grad_hidden = (
            self.as_rows(self.in_scan_order(x))
            for x in (self.states[:-1], grad_inputs, grad_hidden)
        )
        grad_x, grad_w_ih, grad_b_ih = linear_gradients(
            self.backend, self.x, self.w_ih, grad_inputs, self.input_needs
        )
        _, grad_w_hh, grad_b_hh = linear_gradients(
            self.backend, previous, self.w_hh, grad_hidden, self.hidden_needs
        )
        if grad_x is not None:
            grad_x = grad_x.reshape(self.steps, self.batch, self.features)
        return grad_x, grad_w_ih, grad_w_hh, grad_b_ih, grad_b_hh


def rnn_layer(
    x: Tensor,
    h0: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
    reverse: bool = False,
    nonlinearity: str = "tanh",
    ended: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """h_t = f(W_ih x_t + b_ih + W_hh h_{t−1} + b_hh). Gives every h (T, B, H), and the last."""
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"rnn: nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")
    kind = Activation.TANH if nonlinearity == "tanh" else Activation.RELU
    layer = _Layer("rnn", 1, x, (h0,), w_ih, w_hh, b_ih, b_hh, reverse)
    kernels, weight, states = layer.backend.kernels, layer.w_hh, layer.states
    inputs = layer.project(b_ih)
    layer.force(inputs, 0, -math.inf, ended)  # left alone, a ReLU's state could overflow
    run(kernels.rnn_scan, kind, inputs, weight, layer.b_hh, states)

    def backward(grad_outputs: Array | None, grad_h_n: Array | None) -> Grads:
        grad, grad_h = layer.step_gradients(grad_outputs), layer.carried_gradient(grad_h_n)
        grad_gates = layer.buffer(layer.gate_width)
        run(kernels.rnn_scan_backward, kind, weight, states, grad, grad_h, grad_gates)
        return *layer.gradients(grad_gates, grad_gates), grad_h

    outputs, h_n = layer.finish((states,), (x, w_ih, w_hh, b_ih, b_hh, h0), backward)
    return outputs, h_n


def gru_layer(
    x: Tensor,
    h0: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, Tensor]:
    """h_t = (1 − z) n + z h_{t−1}, with gates r, z, n. Gives every h (T, B, H), and the last."""
    layer = _Layer("gru", 3, x, (h0,), w_ih, w_hh, b_ih, b_hh, reverse)
    kernels, weight, states = layer.backend.kernels, layer.w_hh, layer.states
    gates, recalled = layer.project(b_ih), layer.buffer(layer.width)
    run(kernels.gru_scan, gates, weight, layer.b_hh, states, recalled)

    def backward(grad_outputs: Array | None, grad_h_n: Array | None) -> Grads:
        grad, grad_h = layer.step_gradients(grad_outputs), layer.carried_gradient(grad_h_n)
        grad_inputs, grad_hidden = layer.buffer(layer.gate_width), layer.buffer(layer.gate_width)
        kernel = kernels.gru_scan_backward
        run(kernel, gates, weight, states, recalled, grad, grad_h, grad_inputs, grad_hidden)
        return *layer.gradients(grad_inputs, grad_hidden), grad_h

    outputs, h_n = layer.finish((states,), (x, w_ih, w_hh, b_ih, b_hh, h0), backward)
    return outputs, h_n


def lstm_layer(
    x: Tensor,
    h0: Tensor,
    c0: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
    reverse: bool = False,
    ended: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """c_t = f c_{t−1} + i g and h_t = o tanh(c_t). Gives every h (T, B, H), the last h and c."""
    layer = _Layer("lstm", 4, x, (h0, c0), w_ih, w_hh, b_ih, b_hh, reverse)
    kernels, weight, states = layer.backend.kernels, layer.w_hh, layer.states
    gates, cells = layer.project(b_ih), layer.history(c0)
    layer.force(gates, 0, -math.inf, ended)  # i = 0: nothing enters the cell
    layer.force(gates, 1, math.inf, ended)  # f = 1: nothing leaves it
    run(kernels.lstm_scan, gates, weight, layer.b_hh, states, cells)

    def backward(grad_outputs: Array | None, *grad_ends: Array | None) -> Grads:
        grad, grad_gates = layer.step_gradients(grad_outputs), layer.buffer(layer.gate_width)
        grad_h, grad_c = map(layer.carried_gradient, grad_ends)
        run(kernels.lstm_scan_backward, gates, weight, cells, grad, grad_h, grad_c, grad_gates)
        return *layer.gradients(grad_gates, grad_gates), grad_h, grad_c

    outputs, h_n, c_n = layer.finish((states, cells), (x, w_ih, w_hh, b_ih, b_hh, h0, c0), backward)
    return outputs, h_n, c_n
