"""Measures of spread and size. They are built from reductions, which supply the gradients."""

import math

from pyneuro.autograd.checks import backend_of, float_backend_of
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.ops.casts import as_float
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.ops.reductions import amax, amin, mean, sum
from pyneuro.autograd.shapes import Dims, as_axes
lazy from pyneuro.autograd.tensor import Tensor


@numpy_keywords
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """Σ (x − mean)² / (n − correction). The correction is 1, or 0 if not ``unbiased``."""
    float_backend_of("var", input)
    if isinstance(dim, bool):  # PyTorch's var(x, unbiased)
        return var(input, None, dim, keepdim, correction=correction)
    count = math.prod(input.shape[axis] for axis in as_axes("var", dim, input.ndim))
    freedom = max(0, count - (int(unbiased) if correction is None else correction))
    return sum((input - mean(input, dim, keepdim=True)) ** 2, dim, keepdim) / freedom


@numpy_keywords
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """``var`` and ``mean``."""
    variance = input.var(dim, unbiased, keepdim, correction=correction)
    return variance, input.mean(None if isinstance(dim, bool) else dim, keepdim)


def _root(x: Tensor, degree: float) -> Tensor:
    """x^(1 / degree), with slope 0 at 0, where the chain rule would go on to give ∞ · 0."""
    is_zero = x == 0
    return (x.masked_fill(is_zero, 1) ** (1 / degree)).masked_fill(is_zero, 0)


@numpy_keywords
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of ``var``."""
    return _root(var(input, dim, unbiased, keepdim, correction=correction), 2)


@numpy_keywords
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """ln Σ exp(x), worked out as peak + ln Σ exp(x − peak) so that it cannot overflow."""
    x = as_float("logsumexp", input)
    if x.numel() == 0:
        return sum(x, dim, keepdim).log()
    peak = amax(x.detach(), dim, keepdim=True)
    peak = peak.masked_fill(peak.isinf(), 0)
    total = sum((x - peak).exp(), dim, keepdim)
    return total.log() + peak.view(total.shape)


@numpy_keywords
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """(Σ |x|ᵖ)^(1/p). "fro" means 2, ±∞ the largest or smallest |x|, and 0 counts the non-zeros.

    The slope at a zero entry is taken to be 0, as at any corner.
    """
    backend_of("norm", input)
    x = input if dtype is None else input.to(dtype)
    float_backend_of("norm", x)
    if p is None or p in ("fro", 2):
        return _root(sum(x**2, dim, keepdim), 2)
    if isinstance(p, str):
        raise ValueError(f"norm: p must be a number or 'fro', got {p!r}")
    sizes = x.abs()
    if p == 0:
        return sum(sizes.masked_fill(x.isnan(), 1).sign(), dim, keepdim)
    extreme = amax if p > 0 else amin
    if math.isinf(p):
        return extreme(sizes, dim, keepdim)
    if p == 1 or (p > 0 and x.numel() == 0):
        return sum(sizes, dim, keepdim)
    # ‖x‖ = m ‖x / m‖. With m the entry that counts most, no power is above 1, so none overflows.
    peak = extreme(sizes.detach(), dim, keepdim=True)
    settled = (peak == 0) | (peak == math.inf)  # then the norm is m itself
    ratios = sizes.masked_fill(settled, 0) / peak.masked_fill(settled, 1)
    relative = _root(sum(_root(ratios, 1 / p), dim, keepdim), p)
    return relative.masked_fill(settled.view(relative.shape), 1) * peak.view(relative.shape)
