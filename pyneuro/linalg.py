"""Norms of vectors and matrices, under the path that PyTorch gives them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.shapes import Dims, as_axis
from pyneuro.missing import explain_missing

__all__ = ["matrix_norm", "norm", "vector_norm"]


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """‖x‖_p = (Σ |x|ᵖ)^(1/p) for p = ``ord``, over ``dim`` or else over every entry."""
    if isinstance(ord, str):
        raise TypeError(f"vector_norm: ord must be a number, got {ord!r}")
    return ops.norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """√(Σ a²) for "fro"; the largest Σ |a| of a column for 1, or of a row for ∞.

    −1 and −∞ take the smallest instead.
    """
    backend_of("matrix_norm", A)
    if A.ndim < 2 or len(dim) != 2:
        raise RuntimeError(f"matrix_norm: expected two axes, got dim={dim} of shape {A.shape}")
    if ord == "fro":
        return ops.norm(A, 2, dim, keepdim, dtype=dtype)
    if isinstance(ord, str) or abs(ord) not in (1, math.inf):
        raise ValueError(
            f"matrix_norm: ord={ord!r} is not supported; use 'fro', ±1 or ±inf, "
            "or vector_norm to treat the entries as one vector"
        )
    down, across = (as_axis("matrix_norm", axis, A.ndim) for axis in dim)
    totals = ops.norm(A, 1, down if abs(ord) == 1 else across, keepdim=True, dtype=dtype)
    return (ops.amax if ord > 0 else ops.amin)(totals, dim, keepdim)


def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """``vector_norm`` over one axis and ``matrix_norm`` over two. Without ``ord``, √(Σ x²)."""
    backend_of("linalg.norm", input)
    if ord is None:
        return vector_norm(input, 2, dim, keepdim, dtype=dtype)
    axes = tuple(range(input.ndim)) if dim is None else dim
    if isinstance(axes, Sequence) and len(axes) != 1:
        return matrix_norm(input, ord, axes, keepdim, dtype=dtype)
    if isinstance(ord, str):
        raise RuntimeError(f"linalg.norm: ord={ord!r} is for matrices; for a vector, give a number")
    return vector_norm(input, ord, axes, keepdim, dtype=dtype)


if not TYPE_CHECKING:
    __getattr__ = explain_missing(__name__)
