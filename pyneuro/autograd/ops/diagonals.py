"""The diagonal of a matrix: a view that steps along two axes at once."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.graph import Grads, record, view_of
from pyneuro.autograd.ops.casts import Value
from pyneuro.autograd.shapes import as_axis
from pyneuro.backends import Array, run
from pyneuro.backends.views import strided
lazy from pyneuro.autograd.tensor import Tensor


def _diagonal_of(x: Array, offset: int, first: int, second: int) -> Array:
    others = [axis for axis in range(x.ndim) if axis not in (first, second)]
    corner = x.transpose([*others, first, second])[..., max(-offset, 0) :, max(offset, 0) :]
    *steps, down, across = corner.strides
    layout = (*corner.shape[:-2], min(corner.shape[-2:])), (*steps, down + across)
    return as_strided(corner, *layout) if isinstance(x, np.ndarray) else strided(corner, 0, *layout)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the entries (i, i + offset) of two axes, which become one at the end."""
    backend, shape = backend_of("diagonal", input), input.shape
    first, second = (as_axis("diagonal", dim, input.ndim) for dim in (dim1, dim2))
    if first == second:
        raise RuntimeError(f"diagonal: dims {dim1} and {dim2} must be two axes of shape {shape}")
    out = view_of(input, _diagonal_of(input._array, offset, first, second))

    def backward(grad: Array) -> Grads:
        whole = raw.full(backend, shape, 0, grad.dtype)
        run(backend.kernels.copy, grad, _diagonal_of(whole, offset, first, second))
        return (whole,)

    return record("diagonal", out, (input,), backward, fresh=True)


def _check_matrix(name: str, input: Tensor) -> None:
    backend_of(name, input)
    if input.ndim != 2:
        raise RuntimeError(f"{name}: expected a matrix, got shape {input.shape}")


def trace(input: Tensor) -> Tensor:
    """Σ_i x_ii."""
    _check_matrix("trace", input)
    return diagonal(input).sum()


def fill_diagonal_(input: Tensor, fill_value: Value) -> Tensor:
    """x_ii = ``fill_value``."""
    _check_matrix("fill_diagonal_", input)
    diagonal(input).fill_(fill_value)
    return input
