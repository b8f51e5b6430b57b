"""Convolution: the same small linear map, applied to every window of a signal.

A signal has one row a channel. Each of its windows t has a few taps k, and tap k reads position
i = t · stride + k · dilation − padding. Beyond the signal's ends there are only zeros.

These functions define the operation for one example and one group of channels. It has no kernel:
``autograd/windows.py`` gets the same numbers from ``matmul``, and is tested against this file. So
to step through a convolution, call them yourself:

>>> conv1d([[1.0, 2.0, 4.0, 7.0]], [[[-1.0, 1.0]]], [0.0], Spacing())
[[1.0, 2.0, 3.0]]
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from pyneuro.backends.python.lists import Matrix, Vector
from pyneuro.backends.python.reductions import total

type Filters = list[Matrix]
"""The weights W: a row of taps for each pair of channels."""


class Spacing(NamedTuple):
    """Where the windows lie."""

    stride: int = 1  # from one window to the next
    padding: int = 0  # the zeros before the signal, and after it
    dilation: int = 1  # from one tap to the next


def readings(windows: int, taps: int, length: int, spacing: Spacing) -> Iterator[tuple[int, ...]]:
    """Each window t and tap k, with the position i that it reads. The padding adds nothing."""
    for t, k in product(range(windows), range(taps)):
        i = t * spacing.stride + k * spacing.dilation - spacing.padding
        if 0 <= i < length:
            yield t, k, i


def conv1d(x: Matrix, weight: Filters, bias: Vector, spacing: Spacing) -> Matrix:
    """y[o, t] = b[o] + Σ_c Σ_k W[o, c, k] x[c, i]: each window is a weighted sum of its taps."""
    length, taps = len(x[0]), len(weight[0][0])
    span = (taps - 1) * spacing.dilation + 1
    windows = (length + 2 * spacing.padding - span) // spacing.stride + 1
    y = [[b] * windows for b in bias]
    for o, c in product(range(len(y)), range(len(x))):
        for t, k, i in readings(windows, taps, length, spacing):
            y[o][t] += weight[o][c][k] * x[c][i]
    return y


def conv1d_backward(
    x: Matrix, weight: Filters, spacing: Spacing, grad: Matrix
) -> tuple[Matrix, Filters, Vector]:
    """The gradients of x, W and b. Each product W x passes G = ∂L/∂y back to both its factors:

    ∂L/∂x[c, i] += W[o, c, k] G[o, t]      ∂L/∂W[o, c, k] += x[c, i] G[o, t]
    """
    length, taps, windows = len(x[0]), len(weight[0][0]), len(grad[0])
    grad_x = zeros_like(x)
    grad_weight = [zeros_like(rows) for rows in weight]
    for o, c in product(range(len(grad)), range(len(x))):
        for t, k, i in readings(windows, taps, length, spacing):
            grad_x[c][i] += weight[o][c][k] * grad[o][t]
            grad_weight[o][c][k] += x[c][i] * grad[o][t]
    grad_bias = [total(row) for row in grad]
    return grad_x, grad_weight, grad_bias


def conv_transpose1d(
    x: Matrix, weight: Filters, bias: Vector, spacing: Spacing, output_padding: int = 0
) -> Matrix:
    """y[o, i] += W[c, o, k] x[c, t], starting from b[o]: each x[c, t] is spread over window t.

    This is the sum by which ``conv1d_backward`` gets ∂L/∂x.
    """
    windows, taps = len(x[0]), len(weight[0][0])
    span = (taps - 1) * spacing.dilation + 1
    length = (windows - 1) * spacing.stride + span - 2 * spacing.padding + output_padding
    y = [[b] * length for b in bias]
    for c, o in product(range(len(x)), range(len(y))):
        for t, k, i in readings(windows, taps, length, spacing):
            y[o][i] += weight[c][o][k] * x[c][t]
    return y


def conv_transpose1d_backward(
    x: Matrix, weight: Filters, spacing: Spacing, grad: Matrix
) -> tuple[Matrix, Filters, Vector]:
    """The gradients of x, W and b. That of x is an ordinary convolution of G = ∂L/∂y:

    ∂L/∂x[c, t] += W[c, o, k] G[o, i]      ∂L/∂W[c, o, k] += x[c, t] G[o, i]
    """
    windows, taps, length = len(x[0]), len(weight[0][0]), len(grad[0])
    grad_x = zeros_like(x)
    grad_weight = [zeros_like(rows) for rows in weight]
    for c, o in product(range(len(x)), range(len(grad))):
        for t, k, i in readings(windows, taps, length, spacing):
            grad_x[c][t] += weight[c][o][k] * grad[o][i]
            grad_weight[c][o][k] += x[c][t] * grad[o][i]
    grad_bias = [total(row) for row in grad]
    return grad_x, grad_weight, grad_bias


def zeros_like(a: Matrix) -> Matrix:
    """A matrix of the same shape, for sums to start from."""
    return [[0.0] * len(row) for row in a]
