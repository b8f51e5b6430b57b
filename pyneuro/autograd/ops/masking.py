"""Choosing between values by a mask."""

from typing import overload

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.dtypes import as_number, bool_
from pyneuro.autograd.graph import is_tensor, record_partials, wrap
from pyneuro.autograd.ops.casts import Value, convert, result_type, unwrap
from pyneuro.autograd.ops.indexing import nonzero
from pyneuro.autograd.shapes import broadcast_shapes
from pyneuro.backends import Array, Backend, Binary
from pyneuro.backends.views import strided
lazy from pyneuro.autograd.tensor import Tensor


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Value, other: Value) -> Tensor: ...
def where(
    condition: Tensor, input: Value | None = None, other: Value | None = None
) -> Tensor | tuple[Tensor, ...]:
    """``input`` where the condition holds, else ``other``. Given neither: where it holds."""
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    a, b = (x if is_tensor(x) else as_number("where", x) for x in (input, other))
    return _choose("where", condition, a, b)


def _choose(name: str, condition: Tensor, input: Value, other: Value) -> Tensor:
    backend = backend_of(name, condition, *(x for x in (input, other) if is_tensor(x)))
    check_dtype(name, "the mask", condition, bool_)
    dtype, mask = result_type(input, other), condition._array
    a, b = convert(name, input, dtype), convert(name, other, dtype)
    out = wrap(raw.where(backend, mask, unwrap(a), unwrap(b), dtype), backend)

    def grad_a(grad: Array) -> Array:
        return raw.where(backend, mask, grad, 0, dtype)

    def grad_b(grad: Array) -> Array:
        return raw.where(backend, mask, 0, grad, dtype)

    reads = (condition,)
    return record_partials(name, out, (a, grad_a, reads), (b, grad_b, reads), fresh=True)


def masked_fill(input: Tensor, mask: Tensor, value: Value) -> Tensor:
    """``input`` with one value wherever the mask is true."""
    backend_of("masked_fill", input, mask)
    broadcast_shapes("masked_fill", input.shape, mask.shape)
    if is_tensor(value) and value.ndim:
        raise RuntimeError(f"masked_fill: value must be a number or 0-d, got shape {value.shape}")
    value = convert("masked_fill", value, input.dtype)
    if input.dtype.kind == "b" and not is_tensor(value):
        value = bool(value)
    return _choose("masked_fill", mask, value, input)


def diagonal_mask(backend: Backend, rows: int, columns: int, op: Binary, diagonal: int) -> Tensor:
    """The bools op(j − i, diagonal), for row i and column j."""
    # Each row is the one above, moved one place to the right: all are windows on one vector.
    line = raw.compare(backend, op, raw.arange(backend, rows + columns), diagonal + rows)
    return wrap(strided(line, rows, (rows, columns), (-1, 1)), backend)


def _zero_beyond(name: str, input: Tensor, op: Binary, diagonal: int) -> Tensor:
    backend = backend_of(name, input)
    if input.ndim < 2:
        raise RuntimeError(f"{name}: expected at least 2 axes, got shape {input.shape}")
    rows, columns = input.shape[-2:]
    return _choose(name, diagonal_mask(backend, rows, columns, op, diagonal), False, input)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle of each matrix, up to and including that diagonal; zeros above."""
    return _zero_beyond("tril", input, Binary.GT, diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle of each matrix, from that diagonal on; zeros below."""
    return _zero_beyond("triu", input, Binary.LT, diagonal)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on that diagonal, or a copy of that diagonal of a matrix."""
    backend_of("diag", input)
    if input.ndim not in (1, 2):
        raise RuntimeError(f"diag: expected a vector or a matrix, got shape {input.shape}")
    if input.ndim == 2:
        return input.diagonal(diagonal).clone()
    size = len(input) + abs(diagonal)
    matrix = input.new_zeros(size, size)
    matrix.diagonal(diagonal).copy_(input)
    return matrix
