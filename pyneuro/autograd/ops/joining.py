"""Building a new tensor out of copies: joined, repeated, rolled or reversed."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.dtypes import int64, promote_types
from pyneuro.autograd.graph import Grads, is_tensor, record, standalone, wrap
from pyneuro.autograd.ops.casts import cast, clone
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.ops.views import consecutive_slices
from pyneuro.autograd.shapes import Dims, Shape, as_axes, as_axis, as_ints, as_shape, with_size
from pyneuro.backends import Array, run
lazy from pyneuro.autograd.tensor import Tensor


def _in_common_dtype(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    if is_tensor(tensors) or not tensors or any(x is None for x in tensors):
        raise TypeError(f"{name}: expected a list of at least one tensor")
    backend_of(name, *tensors)
    dtypes = {x._array.dtype for x in tensors}
    if len(dtypes) == 1:
        return list(tensors)
    dtype = functools.reduce(promote_types, dtypes)
    return [cast(x, dtype) for x in tensors]


def _join(
    name: str, tensors: list[Tensor], shape: Shape, axis: int, places: Sequence[slice | int]
) -> Tensor:
    backend = tensors[0]._backend
    out = wrap(backend.empty(shape, tensors[0].dtype), backend)
    copy, whole, before = backend.kernels.copy, out._array, (slice(None),) * axis
    for x, place in zip(tensors, places, strict=True):
        run(copy, x._array, whole[(*before, place, ...)])

    def backward(grad: Array) -> Grads:
        return [raw.along(grad, axis, place) for place in places]

    return record(name, out, tensors, backward)


@numpy_keywords
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they have. ``tensor([])`` joins anything."""
    parts = _in_common_dtype("cat", tensors)
    shapes = [x._array.shape for x in parts]
    first = max(shapes, key=len) if shapes[0] == (0,) else shapes[0]
    axis = as_axis("cat", dim, len(first))
    if (0,) in shapes:  # reshaped rather than dropped, so that it stays in the graph
        parts = [x.view(with_size(first, axis, 0)) if x.shape == (0,) else x for x in parts]
        shapes = [x.shape for x in parts]
    for shape in dict.fromkeys(shapes):
        if not 0 < len(shape) == len(first) or with_size(shape, axis, first[axis]) != first:
            raise RuntimeError(
                f"cat: shapes {first} and {shape} must both have axis {dim} and agree on the "
                "others; to join along a new axis, use stack"
            )
    sizes = [shape[axis] for shape in shapes]
    return _join("cat", parts, with_size(first, axis, sum(sizes)), axis, consecutive_slices(sizes))


@numpy_keywords
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _in_common_dtype("stack", tensors)
    first = parts[0].shape
    axis = as_axis("stack", dim, len(first) + 1)
    for x in parts:
        if x._array.shape != first:
            raise RuntimeError(f"stack: the shapes must be equal, got {first} and {x.shape}")
    return _join(
        "stack", parts, (*first[:axis], len(parts), *first[axis:]), axis, range(len(parts))
    )


def _repeat_blocks(input: Tensor, start: int, times: int, shape: Shape) -> Tensor:
    """Say each block, made of the axes from ``start`` on, that many times in a row."""
    outer, inner = math.prod(input.shape[:start]), math.prod(input.shape[start:])
    blocks = input.reshape(outer, 1, inner).expand(outer, times, inner)
    return standalone(clone(blocks).view(shape))


def repeat(input: Tensor, *repeats: int | Sequence[int]) -> Tensor:
    """Tile ``input``, so many times along each axis."""
    counts = as_shape("repeat", repeats)
    if len(counts) < input.ndim:
        raise RuntimeError(f"repeat: shape {input.shape} needs a count for each axis, got {counts}")
    out = padded = input.view((1,) * (len(counts) - input.ndim) + input.shape)
    for axis, times in reversed(list(enumerate(counts))):
        if times != 1:
            shape = with_size(out.shape, axis, out.shape[axis] * times)
            out = _repeat_blocks(out, axis, times, shape)
    return clone(out) if out is padded else out


def _repeated_positions(counts: Tensor, size: int) -> Tensor:
    """Counts 2, 0, 1 give 0, 0, 2: a position is how many runs have ended by then."""
    check_dtype("repeat_interleave", "repeats", counts, int64)
    if counts.shape != (size,) or (counts < 0).any():
        raise RuntimeError(f"repeat_interleave: expected {size} counts, none of them negative")
    ends = counts.cumsum(0).bincount(minlength=1)
    return ends[:-1].cumsum(0)


@numpy_keywords
def repeat_interleave(input: Tensor, repeats: int | Tensor, dim: int | None = None) -> Tensor:
    """Repeat each position along an axis where it stands: 1, 2 becomes 1, 1, 2, 2.

    ``repeats`` is one count, or a vector with a count for each position.
    """
    x = input.flatten() if dim is None or input.ndim == 0 else input
    axis = as_axis("repeat_interleave", dim or 0, x.ndim)
    if is_tensor(repeats) and repeats.numel() != 1:
        return x.index_select(axis, _repeated_positions(repeats, x.shape[axis]))
    (times,) = as_shape("repeat_interleave", (repeats,))
    return _repeat_blocks(x, axis + 1, times, with_size(x.shape, axis, x.shape[axis] * times))


def roll(input: Tensor, shifts: int | Sequence[int], dims: Dims = None) -> Tensor:
    """Shift along axes; what falls off the end comes back at the start."""
    if dims is None:
        return standalone(roll(input.flatten(), shifts, 0).view(input.shape))
    steps, axes = as_ints("roll", (shifts,)), as_ints("roll", (dims,))
    if not 0 < len(steps) == len(axes):
        raise RuntimeError(f"roll: expected one shift for each axis, got {shifts} and {dims}")
    out = input
    for step, axis in zip(steps, axes, strict=True):
        size = out.size(axis)
        moved = step % (size or 1)
        head, tail = out.split([size - moved, moved], axis)
        out = cat([tail, head], axis)
    return out


def flip(input: Tensor, dims: int | Sequence[int], *more_dims: int) -> Tensor:
    """A copy with the order reversed along these axes."""
    backend = backend_of("flip", input)
    listed = as_ints("flip", (dims,)) + more_dims
    axes = as_axes("flip", listed, input.ndim) if listed else ()
    steps = [slice(None, None, -1 if axis in axes else 1) for axis in range(input.ndim)]
    key: tuple[Any, ...] = (*steps, ...)
    out = wrap(raw.copy(backend, input._array[key]), backend)

    def backward(grad: Array) -> Grads:
        return (grad[key],)

    return record("flip", out, (input,), backward)
