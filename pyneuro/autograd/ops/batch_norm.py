"""Normalising each channel over a batch. The input is (N, C, …), and the rest are (C,)."""

import math

from pyneuro.autograd import raw
from pyneuro.autograd.checks import check_shape, float_backend_of
from pyneuro.autograd.graph import Grads, needs_grad, record, wrap
from pyneuro.autograd.ops.casts import Value, convert, unwrap
from pyneuro.autograd.ops.inplace import begin_write
from pyneuro.backends import Array, Backend, Binary, Reduction, Unary, run
from pyneuro.backends.contract import Operand
lazy from pyneuro.autograd.tensor import Tensor


class _Channels:
    """Arithmetic between a batch and vectors that have one entry for each channel."""

    def __init__(self, backend: Backend, input: Tensor) -> None:
        self.backend = backend
        self.batch, self.channels, *rest = input.shape
        self.length = math.prod(rest)
        self.spread = (slice(None), *[None] * (input.ndim - 2))

    def sum(self, x: Array) -> Array:
        """Each channel's total."""
        backend = self.backend
        if x.ndim > 2:
            x = raw.reduce(backend, Reduction.SUM, x, tuple(range(2, x.ndim)))
        totals = backend.empty((self.channels,), x.dtype)
        block = raw.reshape(backend, x, (1, self.batch, self.channels))
        run(backend.kernels.reduce, Reduction.SUM, block, totals[None])
        return totals

    def apply(self, op: Binary, x: Array, vector: Array, out: Array | None = None) -> Array:
        """op(x, vector), into ``out`` or a new array."""
        out = self.backend.empty(x.shape, x.dtype) if out is None else out
        run(self.backend.kernels.binary, op, x, vector[self.spread], out)
        return out


def _move_towards(running: Tensor | None, value: Array, momentum: Operand) -> None:
    """running ← running + momentum · (value − running)."""
    if running is not None:
        backend, old = running._backend, running._array
        begin_write("batch_norm", running, None)
        step = raw.mul(backend, raw.sub(backend, value, old), momentum)
        run(backend.kernels.binary, Binary.ADD, old, step, old)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: Value = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """y = x̂ · weight + bias, where x̂ = (x − mean) / √(variance + eps).

    In training these are the batch's statistics, and the running ones move towards them.
    Otherwise the running ones are used.
    """
    backend = float_backend_of("batch_norm", input, running_mean, running_var, weight, bias)
    if input.ndim < 2:
        raise ValueError(f"batch_norm: expected (N, C) or (N, C, L), got shape {input.shape}")
    vectors = {"running_mean": running_mean, "running_var": running_var, "weight": weight}
    for role, vector in (*vectors.items(), ("bias", bias)):
        check_shape("batch_norm", role, vector, input.shape[1:2])
    channels, x = _Channels(backend, input), input._array
    n = channels.batch * channels.length
    if training:
        if n < 2:
            raise ValueError(
                f"batch_norm: training needs more than one value for each channel, got shape "
                f"{input.shape}; use a larger batch, or call eval() first"
            )
        mean = raw.div(backend, channels.sum(x), n)
        centred = channels.apply(Binary.SUB, x, mean)
        squares = channels.sum(raw.mul(backend, centred, centred))
        variance = raw.div(backend, squares, n)
        share = unwrap(convert("batch_norm", momentum, input.dtype))
        _move_towards(running_mean, mean, share)
        _move_towards(running_var, raw.div(backend, squares, n - 1), share)  # the unbiased one
    elif running_mean is None or running_var is None:
        raise RuntimeError("batch_norm: outside training, give running_mean and running_var")
    else:
        centred, variance = channels.apply(Binary.SUB, x, running_mean._array), running_var._array
    std = raw.unary(backend, Unary.SQRT, raw.add(backend, variance, eps))
    gain = raw.div(backend, 1.0 if weight is None else weight._array, std)
    y = channels.apply(Binary.MUL, centred, gain)
    if bias is not None:
        channels.apply(Binary.ADD, y, bias._array, y)
    input_needs_grad = needs_grad(input)

    def backward(grad: Array) -> Grads:
        """With g = ∂L/∂y: ∂L/∂x = (weight / std) (g − mean(g) − x̂ mean(g x̂))."""
        grad_bias = channels.sum(grad)
        grad_x = raw.mul(backend, grad, centred)  # its memory is used again below
        grad_weight = raw.div(backend, channels.sum(grad_x), std)
        if not input_needs_grad:
            return None, grad_weight, grad_bias
        if training:  # the statistics depend on x too
            slope = raw.div(backend, grad_weight, raw.mul(backend, std, n))
            channels.apply(Binary.MUL, centred, slope, grad_x)
            channels.apply(Binary.ADD, grad_x, raw.div(backend, grad_bias, n), grad_x)
            run(backend.kernels.binary, Binary.SUB, grad, grad_x, grad_x)
            grad = grad_x
        return channels.apply(Binary.MUL, grad, gain, grad_x), grad_weight, grad_bias

    return record("batch_norm", wrap(y, backend), (input, weight, bias), backward, (), fresh=True)
