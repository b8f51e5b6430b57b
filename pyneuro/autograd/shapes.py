"""Arithmetic on shapes and axis numbers."""

import operator
from collections.abc import Sequence
from typing import Any

from pyneuro.backends.contract import MAX_DIMS

type Shape = tuple[int, ...]
type Dims = int | Sequence[int] | None


def as_ints(name: str, values: Sequence[Any]) -> Shape:
    """The integers of a call such as ``view(2, 3)``, or of its other spelling ``view((2, 3))``."""
    if len(values) == 1 and isinstance(values[0], (tuple, list)):
        values = values[0]
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(f"{name}: expected integers, got {tuple(values)}") from None


def as_shape(name: str, sizes: Sequence[Any]) -> Shape:
    """The shape of a new tensor."""
    shape = as_ints(name, sizes)
    if shape and min(shape) < 0:
        raise RuntimeError(f"{name}: sizes cannot be negative, got {shape}")
    if len(shape) > MAX_DIMS:
        raise too_many_axes(shape)
    return shape


def too_many_axes(shape: Shape) -> RuntimeError:
    """The error for a shape that the kernels cannot take."""
    return RuntimeError(f"a tensor has at most {MAX_DIMS} axes, but {shape} has {len(shape)}")


def as_axis(name: str, dim: int, ndim: int) -> int:
    """``dim`` counted from the front. A 0-d tensor passes for a vector of one entry."""
    count = ndim or 1
    if not -count <= dim < count:
        raise IndexError(f"{name}: dim {dim} is out of range; expected {-count} to {count - 1}")
    return operator.index(dim) % count


def as_axes(name: str, dims: Dims, ndim: int) -> Shape:
    """The axes that ``dims`` names, in ascending order. None or () names them all."""
    if dims is None:
        return tuple(range(ndim))
    if type(dims) is int and ndim:  # by far the commonest, and worth keeping quick
        return (as_axis(name, dims, ndim),)
    listed = as_ints(name, (dims,))
    axes = sorted(as_axis(name, dim, ndim) for dim in listed)
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"{name}: dims {dims} name an axis twice")
    return tuple(axes) if axes and ndim else tuple(range(ndim))


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    """``shape`` with one size replaced."""
    return (*shape[:axis], size, *shape[axis + 1 :])


def broadcast_shapes(name: str, first: Shape, second: Shape) -> Shape:
    """Line two shapes up from the right, and stretch each size of 1 to match the other."""
    if first == second or not second:
        return first
    longer, shorter = (first, second) if len(first) >= len(second) else (second, first)
    shape = list(longer)
    for axis, size in enumerate(shorter, len(longer) - len(shorter)):
        if shape[axis] == 1:
            shape[axis] = size
        elif size != 1 and size != shape[axis]:
            raise RuntimeError(
                f"{name}: shapes {first} and {second} do not broadcast; "
                "counting from the right, sizes must be equal or 1"
            )
    return tuple(shape)


def check_broadcasts_to(name: str, shape: Shape, target: Shape) -> None:
    """Raise unless ``shape`` can be stretched to ``target``."""
    if broadcast_shapes(name, shape, target) != target:
        raise RuntimeError(f"{name}: shape {shape} does not broadcast to {target}")
