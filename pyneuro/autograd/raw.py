"""Arithmetic on bare arrays, with no graph: allocate a result, and run a kernel to fill it.

Forward and backward passes are both written with these. NumPy only ever makes views here, so
that every value passes through a kernel of the tensor's backend.
"""

import ctypes
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib import stride_tricks

from pyneuro.autograd.dtypes import DType, bool_, float32, int64
from pyneuro.autograd.shapes import Shape, broadcast_shapes, with_size
from pyneuro.backends import Array, Backend, Binary, Reduction, Unary, run
from pyneuro.backends.contract import Operand
from pyneuro.backends.views import strided

# Making and moving values


def full(backend: Backend, shape: Shape, value: Operand, dtype: DType) -> Array:
    """A new array filled from a number, or from an array that broadcasts to ``shape``."""
    out = backend.empty(shape, dtype)
    run(backend.kernels.copy, value, out)
    return out


def copy(backend: Backend, x: Array) -> Array:
    """A contiguous copy."""
    return full(backend, x.shape, x, x.dtype)


def cast(backend: Backend, x: Array, dtype: DType) -> Array:
    """``x`` in another dtype, or itself if it has that one."""
    return x if x.dtype == dtype else full(backend, x.shape, x, dtype)


def arange(backend: Backend, count: int, step: int = 1) -> Array:
    """The first ``count`` multiples of ``step``, from 0."""
    out = backend.empty((count,), int64)
    run(backend.kernels.arange, 0, step, out)
    return out


# Layout: each of these copies only if it must.


def contiguous(backend: Backend, x: Array) -> Array:
    """``x`` in C order."""
    return x if x.flags.c_contiguous else copy(backend, x)


def dense_rows(backend: Backend, x: Array) -> Array:
    """``x`` with no gaps along its last axis."""
    return x if x.strides[-1] == x.itemsize or x.shape[-1] == 1 else copy(backend, x)


def reshape(backend: Backend, x: Array, shape: Shape) -> Array:
    """``x`` in another shape of the same size."""
    if x.flags.c_contiguous:  # NumPy is slow to read the keyword below
        return x.reshape(shape)
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return copy(backend, x).reshape(shape)


def rows(backend: Backend, x: Array, axis: int = -1) -> Array:
    """``x`` as a matrix with dense rows, each of which is one of its lines along ``axis``."""
    if x.ndim < 2:
        x = x.reshape(1, x.size)
    elif axis != -1:
        x = x.swapaxes(axis, -1)
    if x.ndim > 2:
        x = reshape(backend, x, (math.prod(x.shape[:-1]), x.shape[-1]))
    return dense_rows(backend, x)


def from_rows(backend: Backend, matrix: Array, shape: Shape, axis: int) -> Array:
    """Undo ``rows``, giving a contiguous array of ``shape``."""
    if axis >= len(shape) - 1:
        return matrix.reshape(shape)
    swapped = (*with_size(shape, axis, shape[-1])[:-1], shape[axis])
    return contiguous(backend, matrix.reshape(swapped).swapaxes(axis, -1))


def expand(x: Array, shape: Shape) -> Array:
    """A view that repeats ``x`` to fill ``shape``: a stride of 0 reads the same entries again."""
    if x.shape == shape:
        return x
    strides = [0] * len(shape)
    for axis in range(-x.ndim, 0):
        if x.shape[axis] == shape[axis]:
            strides[axis] = x.strides[axis]
    return as_strided(x, shape, strides)


def as_strided(x: Array, shape: Shape, strides: Sequence[int]) -> Array:
    """A view that starts at the first element of ``x``, with ``strides`` in bytes."""
    if not isinstance(x, np.ndarray):
        return strided(x, 0, shape, strides)
    if x.size and x.flags.c_contiguous:  # the usual case, which has a much quicker way
        return np.ndarray(shape, x.dtype, x, 0, strides)
    return stride_tricks.as_strided(x, shape, strides)


def along(x: Array, axis: int, part: slice | int) -> Array:
    """The view ``x[:, …, :, part]``, with ``part`` at ``axis``."""
    return x[(*(slice(None),) * axis, part, ...)]  # without the ..., NumPy may give a scalar


# Element-wise arithmetic: the arrays share a dtype, and at least one operand is an array.


def unary(backend: Backend, op: Unary, x: Array) -> Array:
    """op(x)."""
    out = backend.empty(x.shape, x.dtype)
    run(backend.kernels.unary, op, x, out)
    return out


def binary(
    backend: Backend, op: Binary, a: Operand, b: Operand, dtype: DType | None = None
) -> Array:
    """op(a, b), in the operands' dtype unless another is given."""
    if isinstance(a, (float, int)):
        assert not isinstance(b, (float, int))
        like, shape = b, b.shape
    else:
        like, shape = a, a.shape
        if not isinstance(b, (float, int)) and b.shape != shape:
            shape = broadcast_shapes(op.name.lower(), shape, b.shape)
    out = backend.empty(shape, like.dtype if dtype is None else dtype)
    run(backend.kernels.binary, op, a, b, out)
    return out


def add(backend: Backend, a: Operand, b: Operand) -> Array:
    """a + b."""
    return binary(backend, Binary.ADD, a, b)


def sub(backend: Backend, a: Operand, b: Operand) -> Array:
    """a − b."""
    return binary(backend, Binary.SUB, a, b)


def mul(backend: Backend, a: Operand, b: Operand) -> Array:
    """a · b."""
    return binary(backend, Binary.MUL, a, b)


def div(backend: Backend, a: Operand, b: Operand) -> Array:
    """a / b."""
    return binary(backend, Binary.DIV, a, b)


def rounded_like(value: Operand, other: Operand) -> Operand:
    """A number as the array ``other`` would store it: a float32 0.1 is not Python's 0.1."""
    if isinstance(value, float) and not isinstance(other, (float, int)):
        return ctypes.c_float(value).value if other.dtype == float32 else value
    return value


def compare(backend: Backend, op: Binary, a: Operand, b: Operand) -> Array:
    """The bools op(a, b)."""
    return binary(backend, op, rounded_like(a, b), rounded_like(b, a), bool_)


def where(backend: Backend, condition: Array, a: Operand, b: Operand, dtype: DType) -> Array:
    """a where ``condition`` holds, and b elsewhere."""
    shape = condition.shape
    for operand in (a, b):
        shape = broadcast_shapes("where", shape, getattr(operand, "shape", ()))
    out = backend.empty(shape, dtype)
    run(backend.kernels.where, condition, a, b, out)
    return out


def zero_where(backend: Backend, condition: Array, x: Array) -> Array:
    """``x`` with zeros where ``condition`` holds, even over NaN, which a product would keep."""
    return where(backend, condition, 0, x, x.dtype)


# Reductions


def around(backend: Backend, x: Array, start: int, stop: int) -> Array:
    """``x`` as (outer, n, inner), where n covers the axes from ``start`` up to ``stop``."""
    shape = x.shape
    sizes = math.prod(shape[:start]), math.prod(shape[start:stop]), math.prod(shape[stop:])
    return reshape(backend, x, sizes)


def reduce(backend: Backend, op: Reduction, x: Array, axes: Shape) -> Array:
    """Combine along the ascending ``axes``, which stay with size 1. The result is a new array."""
    dtype = x.dtype
    if dtype.kind == "b" and op in (Reduction.SUM, Reduction.PROD):
        dtype = int64
    if not axes:
        return full(backend, x.shape, x, dtype)
    start = axes[0]
    for axis in axes:  # the kernel combines one run of neighbouring axes at a time
        if axis - 1 not in axes:
            start = axis
        if axis + 1 not in axes:
            shape, block = x.shape, around(backend, x, start, axis + 1)
            out = backend.empty(block.shape[::2], dtype)
            run(backend.kernels.reduce, op, block, out)
            x = out.reshape(shape[:start] + (1,) * (axis + 1 - start) + shape[axis + 1 :])
    return x


def sum_to(backend: Backend, grad: Array, shape: Shape) -> Array:
    """Undo broadcasting: an entry that was used many times gets the sum of those gradients."""
    if grad.shape == shape:
        return grad
    padded = (1,) * (grad.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(grad.shape) if size != padded[axis])
    if axes:
        grad = reduce(backend, Reduction.SUM, grad, axes)
    return grad.reshape(shape)
