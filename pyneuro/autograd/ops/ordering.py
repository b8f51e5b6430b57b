"""Operations that depend on the order along an axis: sorting and running totals."""

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import DType, int64, promote_types
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.autograd.ops.indexing import gather
from pyneuro.autograd.ops.keywords import numpy_keywords
from pyneuro.autograd.ops.reductions import ValuesAndIndices
from pyneuro.autograd.shapes import as_axis, with_size
from pyneuro.backends import Array, Reduction, run
lazy from pyneuro.autograd.tensor import Tensor


def _best_positions(name: str, input: Tensor, k: int | None, dim: int, largest: bool) -> Tensor:
    backend, axis = backend_of(name, input), as_axis(name, dim, input.ndim)
    rows = raw.rows(backend, input._array, axis)
    count, size = rows.shape
    k = size if k is None else k
    if not 0 <= k <= size:
        raise RuntimeError(f"{name}: k is {k}, but the axis has only {size} entries")
    if k == 0 and input.ndim == 0:
        raise RuntimeError(f"{name}: a 0-d tensor has no axis to leave empty, so k must be 1")
    positions = backend.empty((count, k), int64)
    if k == 1 and largest:  # greedy decoding's case, which needs no sorting
        run(backend.kernels.arg_reduce, Reduction.MAX, rows[:, :, None], positions)
    else:
        run(backend.kernels.top_k, rows, bool(largest), positions)
    shape = with_size(input.shape, axis, k) if input.ndim else ()
    return wrap(raw.from_rows(backend, positions, shape, axis), backend)


def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The k largest or smallest values, best first. ``sorted=False`` allows any order."""
    indices = _best_positions("topk", input, k, dim, largest)
    return ValuesAndIndices(gather(input, dim, indices), indices)


@numpy_keywords
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The positions that would sort an axis. Ties keep their order, ``stable`` or not."""
    return _best_positions("argsort", input, None, dim, descending)


@numpy_keywords
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False
) -> ValuesAndIndices:
    """The values in order along an axis, and their old positions. NaN counts as largest."""
    indices = argsort(input, dim, descending, stable)
    return ValuesAndIndices(gather(input, dim, indices), indices)


@numpy_keywords
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Running totals. An entry is part of every later total, so the backward runs the other way."""
    backend, axis = backend_of("cumsum", input), as_axis("cumsum", dim, input.ndim)
    input = input.to(promote_types(input.dtype, int64) if dtype is None else dtype)

    def totals(x: Array, direction: int) -> Array:
        rows = raw.rows(backend, x, axis)
        out = backend.empty(rows.shape, x.dtype)
        run(backend.kernels.cumsum, rows[:, ::direction], out[:, ::direction])
        return raw.from_rows(backend, out, x.shape, axis)

    def backward(grad: Array) -> Grads:
        return (totals(grad, -1),)

    return record("cumsum", wrap(totals(input._array, 1), backend), (input,), backward, fresh=True)
