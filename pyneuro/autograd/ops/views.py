"""Views: other ways to look at the same memory. A backward looks at the gradient the old way."""

import math
from collections.abc import Sequence
from typing import Any

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.graph import Grads, record, record_many, view_of, wrap
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.shapes import Dims, Shape, as_axes, as_axis, as_ints, with_size
from pyneuro.backends import Array, run
lazy from pyneuro.autograd.tensor import Tensor


def _complete_shape(name: str, sizes: Sequence[Any], old: Shape) -> Shape:
    """``sizes`` with its −1 worked out, so that it holds as many entries as ``old``."""
    asked = shape = as_ints(name, sizes)
    count = math.prod(old)
    if asked.count(-1) == 1 and (known := -math.prod(asked)) > 0:
        shape = tuple([count // known if size == -1 else size for size in asked])
    if math.prod(shape) != count or (shape and min(shape) < 0):
        raise RuntimeError(
            f"{name}: shape {asked} is invalid for a tensor of shape {old}; "
            f"the sizes must multiply to {count}, with at most one -1 to be worked out"
        )
    return shape


def _reshaped(name: str, input: Tensor, shape: Shape, may_copy: bool = True) -> Tensor:
    backend, x, old_shape = input._backend, input._array, input._array.shape
    try:
        out = view_of(input, x.reshape(shape, copy=False))
    except ValueError:
        if not may_copy:
            raise RuntimeError(
                f"view: shape {shape} is not compatible with the strides {input.stride()} of a "
                f"tensor of shape {old_shape}; use reshape, which copies when it must"
            ) from None
        out = wrap(raw.copy(backend, x).reshape(shape), backend)

    def backward(grad: Array) -> Grads:
        return (raw.reshape(backend, grad, old_shape),)

    return record(name, out, (input,), backward)


def view(input: Tensor, *shape: int | Sequence[int]) -> Tensor:
    """The same entries in another shape, never copied."""
    return _reshaped("view", input, _complete_shape("view", shape, input.shape), may_copy=False)


def reshape(input: Tensor, *shape: int | Sequence[int]) -> Tensor:
    """The same entries in another shape: a view if the strides allow, or else a copy."""
    backend_of("reshape", input)
    return _reshaped("reshape", input, _complete_shape("reshape", shape, input.shape))


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from ``start_dim`` to ``end_dim`` inclusive."""
    backend_of("flatten", input)
    shape = input.shape
    start, end = (as_axis("flatten", dim, len(shape)) for dim in (start_dim, end_dim))
    if start > end:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    if shape and start == end:
        return input  # as in PyTorch, so that hooks and ``.grad`` are those of ``input``
    merged = math.prod(shape[start : end + 1])
    return _reshaped("flatten", input, (*shape[:start], merged, *shape[end + 1 :]))


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Divide one axis into several."""
    backend_of("unflatten", input)
    shape, axis = input.shape, as_axis("unflatten", dim, input.ndim)
    parts = _complete_shape("unflatten", sizes, shape[axis : axis + 1])
    return _reshaped("unflatten", input, (*shape[:axis], *parts, *shape[axis + 1 :]))


@numpy_keywords
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Drop the axes of size 1, or those of them that ``dim`` names."""
    axes = () if dim in ((), []) else as_axes("squeeze", dim, input.ndim)
    kept = (size for axis, size in enumerate(input.shape) if size != 1 or axis not in axes)
    return _reshaped("squeeze", input, tuple(kept))


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1."""
    shape, axis = input.shape, as_axis("unsqueeze", dim, input.ndim + 1)
    return _reshaped("unsqueeze", input, (*shape[:axis], 1, *shape[axis:]))


def permute(input: Tensor, *dims: int | Sequence[int]) -> Tensor:
    """Put the axes in another order."""
    order = [as_axis("permute", dim, input.ndim) for dim in as_ints("permute", dims)]
    if sorted(order) != list(range(input.ndim)):
        raise RuntimeError(f"permute: {tuple(order)} must name each axis of {input.shape} once")
    out = view_of(input, input._array.transpose(order))

    def backward(grad: Array) -> Grads:
        return (grad.transpose([order.index(axis) for axis in range(len(order))]),)

    return record("permute", out, (input,), backward)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    x = input._array
    first, second = as_axis("transpose", dim0, x.ndim), as_axis("transpose", dim1, x.ndim)
    if x.ndim == 0:
        return view(input, ())
    out = view_of(input, x.swapaxes(first, second))

    def backward(grad: Array) -> Grads:
        return (grad.swapaxes(first, second),)

    return record("transpose", out, (input,), backward)


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if input.ndim > 2:
        raise RuntimeError(f"t: expected at most 2 axes, got {input.shape}; use transpose or mT")
    return transpose(input, 0, -1)


def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move axes to new places; the others keep their order."""
    sources, places = (
        [as_axis("movedim", dim, input.ndim) for dim in as_ints("movedim", (dims,))]
        for dims in (source, destination)
    )
    if not len(sources) == len(set(sources)) == len(places) == len(set(places)):
        raise RuntimeError(f"movedim: {source} and {destination} must pair off different axes")
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(input.ndim) if axis not in sources)
    return permute(input, [moved[i] if i in moved else next(others) for i in range(input.ndim)])


def expand(input: Tensor, *sizes: int | Sequence[int]) -> Tensor:
    """Repeat axes of size 1, and add axes in front, without copying. −1 keeps a size."""
    backend, old_shape, asked = input._backend, input.shape, as_ints("expand", sizes)
    added = len(asked) - len(old_shape)
    padded = (1,) * added + old_shape
    shape = tuple(
        padded[axis] if size == -1 and axis >= added else size for axis, size in enumerate(asked)
    )
    if added < 0 or any(
        new < 0 or old not in (1, new) for old, new in zip(padded, shape, strict=True)
    ):
        raise RuntimeError(f"expand: {old_shape} cannot become {asked}; only sizes of 1 can grow")
    out = view_of(input, raw.expand(input._array, shape))

    def backward(grad: Array) -> Grads:
        return (raw.sum_to(backend, grad, old_shape),)

    return record("expand", out, (input,), backward)


def sliced(name: str, input: Tensor, key: tuple[Any, ...]) -> Tensor:
    """The view ``input[key]``, for a key of integers, slices and None that has been checked."""
    backend, old_shape = input._backend, input._array.shape
    key = (*key, ...)  # without the ..., NumPy may give a scalar
    out = view_of(input, input._array[key])
    if not input.requires_grad:  # as for data, which is what is sliced most often
        return out

    def backward(grad: Array) -> Grads:
        whole = raw.full(backend, old_shape, 0, grad.dtype)
        run(backend.kernels.copy, grad, whole[key])
        return (whole,)

    return record(name, out, (input,), backward, fresh=True)


def _existing_axis(name: str, input: Tensor, dim: int) -> tuple[int, int]:
    """The axis ``dim``, and its size."""
    if input.ndim == 0:
        raise IndexError(f"{name}: a 0-d tensor has no axes")
    axis = as_axis(name, dim, input.ndim)
    return axis, input.shape[axis]


def check_position(name: str, index: int, axis: int, size: int) -> None:
    """Raise unless ``index``, which may count from the end, lies on an axis of this size."""
    if not -size <= index < size:
        raise IndexError(f"{name}: index {index} is out of bounds for axis {axis} of size {size}")


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """One position along an axis, which disappears."""
    axis, size = _existing_axis("select", input, dim)
    (index,) = as_ints("select", (index,))
    check_position("select", index, axis, size)
    return sliced("select", input, (*(slice(None),) * axis, index))


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """``length`` positions along an axis."""
    axis, size = _existing_axis("narrow", input, dim)
    start, length = as_ints("narrow", (start, length))
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise RuntimeError(f"narrow: {length} entries from {start} do not fit in size {size}")
    return sliced("slice", input, (*(slice(None),) * axis, slice(first, first + length)))


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of ``size`` that start ``step`` apart, each along a new last axis."""
    axis, length = as_axis("unfold", dimension, input.ndim), input.size(dimension)
    if not 0 <= size <= length or step < 1:
        raise RuntimeError(f"unfold: expected size ≤ {length} and step ≥ 1, got {size} and {step}")
    backend, x, input_shape = input._backend, input._array, input.shape
    step = min(step, length + 1)  # which gives the same windows, and keeps the stride in range
    window_count, stride = (length - size) // step + 1, x.strides[axis]
    shape = (*with_size(input_shape, axis, window_count), size)
    strides = (*with_size(x.strides, axis, step * stride), stride)
    out = view_of(input, raw.as_strided(x, shape, strides))

    def backward(grad: Array) -> Grads:
        # An element's gradient is the sum over the windows that contain it.
        positions = backend.empty((length,), int64)
        run(backend.kernels.arange, 0, 1, positions)
        index_strides = (
            *with_size((0,) * len(input_shape), axis, step * int64.itemsize),
            int64.itemsize,
        )
        index = raw.as_strided(positions, shape, index_strides)
        order = [*range(axis + 1), len(input_shape), *range(axis + 1, len(input_shape))]
        merged_shape = with_size(input_shape, axis, window_count * size)
        grad, index = (
            raw.reshape(backend, a.transpose(order), merged_shape) for a in (grad, index)
        )
        grad_input = raw.full(backend, input_shape, 0, grad.dtype)
        run(backend.kernels.scatter, grad, axis, index, False, True, grad_input)
        return (grad_input,)

    return record("unfold", out, (input,), backward, fresh=True)


def _parts(name: str, input: Tensor, axis: int, parts: Sequence[slice | int]) -> tuple[Tensor, ...]:
    """Views that together cover an axis once. They share a node, whose backward joins them."""
    backend, shape, dtype = input._backend, input.shape, input.dtype
    outs = tuple([view_of(input, raw.along(input._array, axis, part)) for part in parts])

    def backward(*grads: Array | None) -> Grads:
        whole = backend.empty(shape, dtype)
        for part, grad in zip(parts, grads, strict=True):
            run(backend.kernels.copy, 0 if grad is None else grad, raw.along(whole, axis, part))
        return (whole,)

    record_many(name, outs, (input,), backward, fresh=True)
    return outs


def split(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut an axis into pieces of one size (the last may be shorter), or of the listed sizes."""
    axis, total = _existing_axis("split", input, dim)
    sizes = as_ints("split", (split_size,))
    if not isinstance(split_size, Sequence) and (size := sizes[0]) > 0:
        sizes = tuple(min(size, total - start) for start in range(0, total or 1, size))
    if sum(sizes) != total or any(size < 0 for size in sizes):
        raise RuntimeError(f"split: sizes {split_size} cannot make up an axis of size {total}")
    return _parts("split", input, axis, consecutive_slices(sizes))


def consecutive_slices(sizes: Sequence[int]) -> list[slice]:
    """Slices of these lengths, each starting where the one before it stops."""
    slices, start = [], 0
    for size in sizes:
        slices.append(slice(start, start + size))
        start += size
    return slices


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut an axis into at most ``chunks`` pieces of one size (the last may be shorter)."""
    _, total = _existing_axis("chunk", input, dim)
    if chunks < 1:
        raise RuntimeError(f"chunk: expected at least 1 chunk, got {chunks}")
    return split(input, math.ceil(total / chunks) if total else [0] * chunks, dim)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Every position along an axis, which disappears."""
    axis, total = _existing_axis("unbind", input, dim)
    return _parts("unbind", input, axis, range(total))
