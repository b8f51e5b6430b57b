"""Combining many entries into one, over any axes. A backward spreads the gradient out again."""

from typing import NamedTuple, overload

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, float_backend_of
from pyneuro.autograd.dtypes import DType, int64
from pyneuro.autograd.graph import Grads, is_tensor, record, standalone, wrap
from pyneuro.autograd.ops.arithmetic import maximum, minimum
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.shapes import Dims, Shape, as_axes
from pyneuro.backends import Array, Backend, Binary, Reduction, run
lazy from pyneuro.autograd.tensor import Tensor


class ValuesAndIndices(NamedTuple):
    """Chosen values, and where they were found."""

    values: Tensor
    indices: Tensor


class _Axes:
    """The axes that a reduction runs over, and the shapes on either side of it."""

    def __init__(self, name: str, input: Tensor, dim: Dims, keepdim: bool) -> None:
        self.backend: Backend = backend_of(name, input)
        shape = self.full_shape = input._array.shape
        axes = self.axes = as_axes(name, dim, len(shape))
        kept, dropped, self.count = list(shape), list(shape), 1
        for axis in reversed(axes):
            self.count *= dropped.pop(axis)
            kept[axis] = 1
        self.kept_shape = tuple(kept)
        self.out_shape: Shape = self.kept_shape if keepdim else tuple(dropped)

    def reduce(self, op: Reduction, x: Array) -> Array:
        """Combine ``x`` along the axes, which stay with size 1."""
        return raw.reduce(self.backend, op, x, self.axes)

    def result(self, kept: Array) -> Tensor:
        """The tensor that the caller asked for, with or without those axes."""
        return wrap(kept.reshape(self.out_shape), self.backend)

    def spread(self, grad: Array) -> Array:
        """A view that gives each entry of the input the gradient of the result it went into."""
        return raw.expand(grad.reshape(self.kept_shape), self.full_shape)

    def refuse_empty(self, name: str) -> None:
        """Raise if there is nothing to choose from."""
        if self.count == 0:
            raise IndexError(f"{name}: shape {self.full_shape} has no entries along {self.axes}")


def _in_dtype(input: Tensor, dtype: DType | None) -> Tensor:
    return input if dtype is None else input.to(dtype)


@numpy_keywords
def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Σ x. Bools are counted."""
    over, input = _Axes("sum", input, dim, keepdim), _in_dtype(input, dtype)
    out = over.result(over.reduce(Reduction.SUM, input._array))

    def backward(grad: Array) -> Grads:
        return (over.spread(grad),)

    return _in_dtype(record("sum", out, (input,), backward), dtype)


@numpy_keywords
def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Σ x / n."""
    over, input = _Axes("mean", input, dim, keepdim), _in_dtype(input, dtype)
    backend = float_backend_of("mean", input)
    out = over.result(raw.div(backend, over.reduce(Reduction.SUM, input._array), over.count))

    def backward(grad: Array) -> Grads:
        return (over.spread(raw.div(backend, grad, over.count)),)

    return record("mean", out, (input,), backward)


@numpy_keywords
def prod(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Π x. The slope for each entry is the product of the others."""
    over, input = _Axes("prod", input, dim, keepdim), _in_dtype(input, dtype)
    backend, x = input._backend, input._array
    out = over.result(over.reduce(Reduction.PROD, x))

    def backward(grad: Array) -> Grads:
        # Dividing the product by x fails at a zero, so the zeros are counted separately.
        is_zero = raw.compare(backend, Binary.EQ, x, 0)
        factors = raw.where(backend, is_zero, 1, x, x.dtype)
        others = raw.div(backend, over.reduce(Reduction.PROD, factors), factors)
        zeros = over.reduce(Reduction.SUM, is_zero)
        another_is_zero = raw.compare(backend, Binary.GT, zeros, raw.cast(backend, is_zero, int64))
        slope = raw.zero_where(backend, another_is_zero, others)
        return (raw.mul(backend, over.spread(grad), slope),)

    return _in_dtype(record("prod", out, (input,), backward, saved=(input,), fresh=True), dtype)


def _extreme(name: str, op: Reduction, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    over = _Axes(name, input, dim, keepdim)
    over.refuse_empty(name)
    backend, x = input._backend, input._array
    best = over.reduce(op, x)
    out = over.result(best)

    def backward(grad: Array) -> Grads:  # the winners share it equally; NaN is always a winner
        is_best = raw.compare(backend, Binary.EQ, x, best)
        wins = raw.binary(backend, Binary.OR, is_best, raw.compare(backend, Binary.NE, x, x))
        winners = raw.cast(backend, over.reduce(Reduction.SUM, wins), x.dtype)
        share = raw.div(backend, grad.reshape(best.shape), winners)
        return (raw.where(backend, wins, share, 0, x.dtype),)

    return record(name, out, (input,), backward, saved=(input, out), fresh=True)


@numpy_keywords
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest value."""
    return _extreme("amax", Reduction.MAX, input, dim, keepdim)


@numpy_keywords
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest value."""
    return _extreme("amin", Reduction.MIN, input, dim, keepdim)


def _position(name: str, op: Reduction, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    over = _Axes(name, input, None if dim is None else [dim], keepdim)
    over.refuse_empty(name)
    backend, axes = over.backend, over.axes or (0,)
    block = raw.around(backend, input._array, axes[0], axes[-1] + 1)
    out = backend.empty((block.shape[0], block.shape[2]), int64)
    run(backend.kernels.arg_reduce, op, block, out)
    return over.result(out)


@numpy_keywords
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first largest value, along an axis or in the flattened tensor."""
    return _position("argmax", Reduction.MAX, input, dim, keepdim)


@numpy_keywords
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first smallest value, along an axis or in the flattened tensor."""
    return _position("argmin", Reduction.MIN, input, dim, keepdim)


def _best(
    name: str, op: Reduction, input: Tensor, dim: int | None, keepdim: bool
) -> Tensor | ValuesAndIndices:
    if dim is None:
        return _extreme(name, op, input, None, keepdim)
    indices = _position(name, op, input, dim, keepdim=True)
    found = (input.gather(dim, indices), indices)
    return ValuesAndIndices(*(x if keepdim else standalone(x.squeeze(dim)) for x in found))


@overload
def max(input: Tensor, dim: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@numpy_keywords
def max(
    input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False
) -> Tensor | ValuesAndIndices:
    """The largest value; along an axis, its position too. Given a second tensor, ``maximum``."""
    if is_tensor(dim):
        return maximum(input, dim)
    return _best("max", Reduction.MAX, input, dim, keepdim)


@overload
def min(input: Tensor, dim: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices: ...
@numpy_keywords
def min(
    input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False
) -> Tensor | ValuesAndIndices:
    """The smallest value; along an axis, its position too. Given a second tensor, ``minimum``."""
    if is_tensor(dim):
        return minimum(input, dim)
    return _best("min", Reduction.MIN, input, dim, keepdim)


def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many entries are not zero."""
    return sum(input.bool(), dim)


@numpy_keywords
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some entry is not zero."""
    return sum(input.bool(), dim, keepdim) > 0


@numpy_keywords
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether no entry is zero."""
    return sum(input.logical_not(), dim, keepdim) == 0
