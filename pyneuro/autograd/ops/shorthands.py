"""PyTorch's names for short combinations of other operations, which supply the gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyneuro.autograd import factories
from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.dtypes import bool_, int64, promote_types
from pyneuro.autograd.ops.casts import Value
from pyneuro.autograd.ops.joining import cat
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.shapes import (
    as_axis,
    as_shape,
    broadcast_shapes,
    check_broadcasts_to,
    with_size,
)
lazy from pyneuro.autograd.tensor import Tensor

# Arithmetic


def _weighted_sum(name: str, input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    check_broadcasts_to(name, input.shape, product.shape)
    if alpha != 1:
        product = product * alpha
    if beta == 0:  # then not even a NaN in the input counts
        return product + input.masked_fill(input.new_ones((), dtype=bool_), 0)
    return product.add(input, alpha=beta)


def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta · input + alpha · mat1 @ mat2."""
    return _weighted_sum("addmm", input, mat1.mm(mat2), beta, alpha)


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """``addmm`` for batches of matrices."""
    return _weighted_sum("baddbmm", input, batch1.bmm(batch2), beta, alpha)


def nan_to_num(
    input: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and ±∞: by default with 0 and the largest finite values."""
    backend_of("nan_to_num", input)
    if not input.is_floating_point():
        return input.clone()
    largest = float(np.finfo(input.dtype).max)
    out = input.masked_fill(input.isnan(), nan)
    out = out.masked_fill(input == np.inf, largest if posinf is None else posinf)
    return out.masked_fill(input == -np.inf, -largest if neginf is None else neginf)


@numpy_keywords
def cumprod(input: Tensor, dim: int) -> Tensor:
    """Running products. Each round doubles the number of factors that an entry holds."""
    backend_of("cumprod", input)
    axis = as_axis("cumprod", dim, input.ndim)
    out = input.to(promote_types(input.dtype, int64), copy=True)
    size, reach = input.shape[axis] if input.ndim else 1, 1
    while reach < size:
        done, rest = out.split([reach, size - reach], axis)
        out = cat([done, rest * out.narrow(axis, 0, size - reach)], axis)
        reach *= 2
    return out


@numpy_keywords
def diff(input: Tensor, n: int = 1, dim: int = -1) -> Tensor:
    """x_(i+1) − x_i along an axis, ``n`` times over."""
    backend_of("diff", input)
    if n < 0:
        raise RuntimeError(f"diff: n cannot be negative, got {n}")
    out = input.clone() if n == 0 else input
    for _ in range(min(n, input.size(dim))):
        size = out.size(dim) - 1
        later, earlier = out.narrow(dim, 1, size), out.narrow(dim, 0, size)
        out = later ^ earlier if input.dtype == bool_ else later - earlier
    return out


def logspace(start: float, end: float, steps: int, base: float = 10.0, **options: Any) -> Tensor:
    """``base`` to the power of each of ``linspace(start, end, steps)``."""
    like = factories.linspace(start, end, steps, **options)
    exact: factories.Options = {"dtype": np.dtype(np.float64), "device": like.device}
    out = (base ** factories.linspace(start, end, steps, **exact)).to(like.dtype)
    return out.requires_grad_(like.requires_grad)


# Choosing entries


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The entries where the mask holds, as a vector. The two broadcast."""
    backend_of("masked_select", input, mask)
    check_dtype("masked_select", "the mask", mask, bool_)
    shape = broadcast_shapes("masked_select", input.shape, mask.shape)
    return input.expand(shape)[mask.expand(shape)]


def index_fill(input: Tensor, dim: int, index: Tensor, value: Value) -> Tensor:
    """``input`` with one value at the listed positions along an axis."""
    backend_of("index_fill", input, index)
    check_dtype("index_fill", "the index", index, int64)
    axis = as_axis("index_fill", dim, input.ndim)
    shape = tuple(size if other == axis else 1 for other, size in enumerate(input.shape))
    listed = input.new_zeros(shape, dtype=bool_)
    listed.flatten()[index] = True
    return input.masked_fill(listed, value)


# Arranging entries


def _with_axes(tensors: Sequence[Tensor], least: int) -> list[Tensor]:
    return [x.view((1,) * (least - x.ndim) + x.shape) for x in tensors]


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or matrices side by side."""
    parts = _with_axes(tensors, 1)
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join rows, or matrices, one below another."""
    return cat(_with_axes(tensors, 2))


def tile(input: Tensor, *dims: int | Sequence[int]) -> Tensor:
    """``repeat``, with counts for the last axes only."""
    counts = as_shape("tile", dims)
    return input.repeat((1,) * (input.ndim - len(counts)) + counts)


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str = "ij") -> tuple[Tensor, ...]:
    """Each vector, repeated along the others' axes. With "xy" the first two axes are swapped."""
    lines = [x for item in tensors for x in (item if isinstance(item, Sequence) else [item])]
    if indexing not in ("ij", "xy") or not lines or any(x.ndim > 1 for x in lines):
        raise RuntimeError("meshgrid: expected vectors, and indexing='ij' or 'xy'")
    shape = tuple(x.numel() for x in lines)
    grids = [
        x.view(with_size((1,) * len(shape), axis, shape[axis])).expand(shape)
        for axis, x in enumerate(lines)
    ]
    return tuple(x.transpose(0, 1) if indexing == "xy" and x.ndim > 1 else x for x in grids)
