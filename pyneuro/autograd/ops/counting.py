"""Describing values by counting them: histograms, distinct values and the median."""

import math
from typing import NamedTuple

from pyneuro.autograd import factories
from pyneuro.autograd.checks import backend_of, check_dtype, float_backend_of
from pyneuro.autograd.dtypes import float64, int64
from pyneuro.autograd.graph import is_tensor, standalone, wrap
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.ops.reductions import ValuesAndIndices
from pyneuro.backends import run
lazy from pyneuro.autograd.tensor import Tensor


class Histogram(NamedTuple):
    """The height of each of n bars, and their n + 1 edges."""

    hist: Tensor
    bin_edges: Tensor


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, … occurs, or the sum of its ``weights``."""
    backend_of("bincount", input, weights)
    check_dtype("bincount", "the input", input, int64)
    if input.ndim != 1 or (input < 0).any() or minlength < 0:
        raise RuntimeError("bincount: expected a vector, with no negative entry or minlength")
    if weights is None:
        weights = input.new_ones(input.shape)
    elif not weights.is_floating_point():
        weights = weights.double()
    size = max(minlength, int(input.max()) + 1 if len(input) else 0)
    return weights.new_zeros(size).index_add_(0, input, weights.detach())


def _even_edges(values: Tensor, bins: int, range: tuple[float, float] | None) -> Tensor:
    if range is None:
        range = (values.min().item(), values.max().item()) if len(values) else (0.0, 1.0)
    low, high = range
    if not (-math.inf < low <= high < math.inf and bins >= 1):
        raise RuntimeError(f"histogram: expected a finite range and bins ≥ 1, got {range}, {bins}")
    if low == high:
        low, high = low - 0.5, high + 0.5
    return factories.linspace(low, high, bins + 1, dtype=values.dtype, device=values.device)


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: tuple[float, float] | None = None,
    density: bool = False,
) -> Histogram:
    """Count the values in even bins, or between given edges. The last bin has both its edges.

    With ``density`` the bars' areas add up to 1.
    """
    backend = float_backend_of("histogram", input, bins if is_tensor(bins) else None)
    values = input.detach().flatten()
    if not is_tensor(bins):
        edges = _even_edges(values, bins, range)
    elif bins.ndim != 1 or len(bins) < 2 or range is not None or not (bins[1:] >= bins[:-1]).all():
        raise RuntimeError("histogram: edges must be an ascending vector, given without a range")
    else:
        edges = bins.detach().clone()
    values = values[(values >= edges[0]) & (values <= edges[-1])]
    places = backend.empty((1, len(values)), int64)
    run(backend.kernels.search_sorted, edges._array[None, 1:-1], values._array[None], places)
    counts = bincount(wrap(places[0], backend), minlength=len(edges) - 1).to(float64)
    if density:
        counts = counts / len(values) / (edges[1:] - edges[:-1])
    return Histogram(counts.to(input.dtype), edges)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """The counts of ``histogram``. Equal bounds mean those of the values."""
    float_backend_of("histc", input)
    if min == max and input.numel():
        min, max = input.min().item(), input.max().item()
    return histogram(input, bins, range=(min - 1, max + 1) if min == max else (min, max)).hist


def unique(
    input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Tensor | tuple[Tensor, ...]:
    """The distinct values, ascending; if asked, which of them each entry is, and their counts."""
    backend_of("unique", input)
    values, order = input.detach().flatten().sort()
    is_first = values.new_ones(len(values), dtype=int64).bool()
    is_first[1:] = values[1:] != values[:-1]
    ranks = is_first.cumsum(0) - 1
    results = [values[is_first]]
    if return_inverse:
        results.append(ranks.scatter(0, order, ranks).reshape(input.shape))
    if return_counts:
        results.append(bincount(ranks))
    return tuple(results) if len(results) > 1 else results[0]


@numpy_keywords
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | ValuesAndIndices:
    """The middle value, or the lower of the middle two; along an axis, its position too."""
    backend_of("median", input)
    x, axis = (input.flatten(), 0) if dim is None else (input, dim)
    if dim is None and input.numel() == 0 and input.is_floating_point():
        return input.mean()  # NaN
    if x.ndim and x.size(axis) == 0:
        raise IndexError(f"median: shape {input.shape} has no entries to choose from")
    middle = x.argsort(axis)
    if x.ndim:
        middle = middle.narrow(axis, (x.size(axis) - 1) // 2, 1)
    is_nan = x.isnan()  # NaN wins, as it does in max
    first_nan = is_nan.long().argmax(axis, keepdim=True)
    indices = first_nan.where(is_nan.any(axis, keepdim=True), middle)
    values = x.gather(axis, indices)
    if dim is None:  # the largest of the entries that equal it, so that they share the gradient
        return x[(x == values) | is_nan].max()
    found = (values, indices)
    return ValuesAndIndices(*(x if keepdim else standalone(x.squeeze(axis)) for x in found))
