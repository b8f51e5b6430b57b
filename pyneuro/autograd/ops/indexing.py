"""Reading and writing at listed positions. Gathering and scattering are each other's backward."""

import math
from typing import Literal, overload

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_dtype, check_shape
from pyneuro.autograd.dtypes import bool_, int64
from pyneuro.autograd.graph import (
    Grads,
    is_tensor,
    needs_grad,
    record,
    record_write,
    standalone,
    wrap,
)
from pyneuro.autograd.memory import apart_from
from pyneuro.autograd.ops.casts import Value, clone, convert, unwrap
from pyneuro.autograd.ops.inplace import begin_write
from pyneuro.autograd.ops.views import sliced
from pyneuro.autograd.shapes import Shape, as_axis, with_size
from pyneuro.backends import Array, Backend, Binary, Reduction, run
lazy from pyneuro.autograd.tensor import Tensor


def gather_array(backend: Backend, x: Array, axis: int, index: Array, wraps: bool) -> Array:
    """The ``gather`` kernel, into a new array."""
    out = backend.empty(index.shape, x.dtype)
    run(backend.kernels.gather, x, axis, index, wraps, out)
    return out


def _corner(name: str, x: Tensor, shape: Shape, axis: int | None = None) -> Tensor:
    """The part of ``x`` that an index of this shape covers; along ``axis``, all of it."""
    x = x if x.ndim else x.view(1)
    if x.ndim == len(shape) and axis is not None:
        shape = with_size(shape, axis, x.shape[axis])
    if shape == x.shape:
        return x
    if x.ndim != len(shape) or any(need > has for need, has in zip(shape, x.shape, strict=True)):
        raise RuntimeError(
            f"{name}: the index must have as many axes as the tensor of shape {x.shape}, and be "
            f"no larger off the indexed axis; it covers {shape}"
        )
    return sliced("slice", x, tuple(map(slice, shape)))


def _positions(name: str, input: Tensor, dim: int, index: Tensor) -> tuple[Backend, int, Array]:
    backend = backend_of(name, input, index)
    check_dtype(name, "the index", index, int64)
    positions = index._array if index.ndim else index._array[None]
    return backend, as_axis(name, dim, input.ndim), positions


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """out[i, j] = input[i, index[i, j]] for dim=1, and likewise along any axis."""
    backend, axis, positions = _positions("gather", input, dim, index)
    source = _corner("gather", input, positions.shape, axis)
    source_shape = source.shape
    out = gather_array(backend, source._array, axis, positions, False).reshape(index.shape)

    def backward(grad: Array) -> Grads:
        total = raw.full(backend, source_shape, 0, grad.dtype)
        grad = raw.reshape(backend, grad, positions.shape)
        run(backend.kernels.scatter, grad, axis, positions, False, True, total)
        return (total,)

    return record("gather", wrap(out, backend), (source,), backward, saved=(index,), fresh=True)


def _scatter(name: str, input: Tensor, dim: int, index: Tensor, src: Value, add: bool) -> Tensor:
    backend, axis, positions = _positions(name, input, dim, index)
    target = _corner(name, input, positions.shape, axis)
    if is_tensor(src):
        backend_of(name, input, src)
        check_dtype(name, "the source", src, input.dtype)
        src = _corner(name, src, positions.shape)
        values = apart_from(backend, src._array, target._array)
    else:
        value = raw.full(backend, (), unwrap(convert(name, src, input.dtype)), input.dtype)
        values = raw.expand(value, positions.shape)
    positions = apart_from(backend, positions, target._array)
    begin_write(name, target, src)
    run(backend.kernels.scatter, values, axis, positions, False, add, target._array)
    src_needs_grad = needs_grad(src)

    def backward(grad: Array) -> Grads:
        grad_src = gather_array(backend, grad, axis, positions, False) if src_needs_grad else None
        if add:
            return grad, grad_src
        grad_old = raw.copy(backend, grad)  # except where it was overwritten
        zeros = raw.expand(raw.full(backend, (), 0, grad.dtype), positions.shape)
        run(backend.kernels.scatter, zeros, axis, positions, False, False, grad_old)
        return grad_old, grad_src

    reads_index = src_needs_grad or not add
    record_write(name, target, src, backward, saved=(index,) if reads_index else None)
    return input


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Value | None = None, *, value: float | None = None
) -> Tensor:
    """input[i, index[i, j]] = src[i, j] for dim=1, and likewise along any axis."""
    source = value if src is None else src
    if source is None or (src is not None and value is not None):
        raise TypeError("scatter: give either src or value")
    return _scatter("scatter", input, dim, index, source, add=False)


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Value | None = None, *, value: float | None = None
) -> Tensor:
    """``scatter_`` into a copy."""
    return scatter_(clone(input), dim, index, src, value=value)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """input[i, index[i, j]] += src[i, j] for dim=1, and likewise along any axis."""
    return _scatter("scatter_add", input, dim, index, src, add=True)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """``scatter_add_`` into a copy."""
    return scatter_add_(clone(input), dim, index, src)


def _for_every_line(name: str, input: Tensor, dim: int, index: Tensor) -> Tensor:
    """A vector of positions, expanded so that each line along ``dim`` uses the same ones."""
    _, axis, positions = _positions(name, input, dim, index)
    if positions.ndim > 1:
        raise IndexError(f"{name}: the index must be a vector, got shape {index.shape}")
    if input.ndim == 0:
        return index.view(())
    column = index.view(with_size((1,) * input.ndim, axis, len(positions)))
    return column.expand(with_size(input.shape, axis, len(positions)))


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The listed positions along one axis."""
    return gather(input, dim, _for_every_line("index_select", input, dim, index))


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Add the slices of ``source`` at the listed positions along one axis."""
    positions = _for_every_line("index_add", input, dim, index)
    check_shape("index_add", "the source", source, positions.shape)
    return _scatter("index_add", input, dim, positions, source, add=True)


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """``index_add_`` into a copy."""
    return index_add_(clone(input), dim, index, source)


def true_positions(backend: Backend, mask: Array) -> Array:
    """Where a flattened mask is true. Python must read the count, to make room for them."""
    flat = raw.reshape(backend, mask, (mask.size,))
    count = raw.reduce(backend, Reduction.SUM, flat, (0,))
    out = backend.empty((backend.download(count, "counting a mask's entries").item(),), int64)
    run(backend.kernels.nonzero, flat, out)
    return out


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The coordinates of the non-zero entries: a row for each, or else a vector for each axis."""
    backend = backend_of("nonzero", input)
    shape = (input.shape or (1,)) if as_tuple else input.shape
    flat = true_positions(backend, raw.cast(backend, input._array, bool_))
    out = wrap(backend.empty((len(flat), len(shape)), int64), backend)
    for axis, size in enumerate(shape if len(flat) else ()):
        lines = raw.binary(backend, Binary.FLOOR_DIVIDE, flat, math.prod(shape[axis + 1 :]))
        run(backend.kernels.binary, Binary.REMAINDER, lines, size, out._array[:, axis])
    return tuple(map(standalone, out.unbind(1))) if as_tuple else out
