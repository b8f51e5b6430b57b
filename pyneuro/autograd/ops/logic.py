"""Comparisons and logic, which have no gradients."""

import math

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_dtype
from pyneuro.autograd.graph import is_tensor, wrap
from pyneuro.autograd.ops.casts import Value, promote, unwrap
from pyneuro.backends import Binary, Unary
lazy from pyneuro.autograd.tensor import Tensor


def _compare(name: str, op: Binary, input: Tensor, other: Value) -> Tensor:
    backend, a, b = promote(name, input, other)
    return wrap(raw.compare(backend, op, unwrap(a), unwrap(b)), backend)


def eq(input: Tensor, other: Value) -> Tensor:
    """a = b."""
    return _compare("eq", Binary.EQ, input, other)


def ne(input: Tensor, other: Value) -> Tensor:
    """a ≠ b."""
    return _compare("ne", Binary.NE, input, other)


def lt(input: Tensor, other: Value) -> Tensor:
    """a < b."""
    return _compare("lt", Binary.LT, input, other)


def le(input: Tensor, other: Value) -> Tensor:
    """a ≤ b."""
    return _compare("le", Binary.LE, input, other)


def gt(input: Tensor, other: Value) -> Tensor:
    """a > b."""
    return _compare("gt", Binary.GT, input, other)


def ge(input: Tensor, other: Value) -> Tensor:
    """a ≥ b."""
    return _compare("ge", Binary.GE, input, other)


def _bitwise(name: str, op: Binary, input: Tensor, other: Value) -> Tensor:
    backend, a, b = promote(name, input, other)
    if any(is_tensor(x) and x.is_floating_point() for x in (a, b)):
        raise RuntimeError(f"{name}: expected bools or integers, got floats; compare them first")
    return wrap(raw.binary(backend, op, unwrap(a), unwrap(b)), backend)


def bitwise_and(input: Tensor, other: Value) -> Tensor:
    """a & b."""
    return _bitwise("bitwise_and", Binary.AND, input, other)


def bitwise_or(input: Tensor, other: Value) -> Tensor:
    """a | b."""
    return _bitwise("bitwise_or", Binary.OR, input, other)


def bitwise_xor(input: Tensor, other: Value) -> Tensor:
    """a ^ b."""
    return _bitwise("bitwise_xor", Binary.XOR, input, other)


def bitwise_not(input: Tensor) -> Tensor:
    """~x."""
    backend = backend_of("bitwise_not", input)
    if input.is_floating_point():
        raise TypeError("bitwise_not: expected bools or integers, got floats; compare them first")
    if input.dtype.kind == "b":
        return logical_not(input)
    return wrap(raw.unary(backend, Unary.NOT, input._array), backend)


def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Whether both are non-zero."""
    return bitwise_and(input.bool(), other.bool())


def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Whether either is non-zero."""
    return bitwise_or(input.bool(), other.bool())


def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Whether exactly one is non-zero."""
    return bitwise_xor(input.bool(), other.bool())


def logical_not(input: Tensor) -> Tensor:
    """Whether x is zero."""
    return eq(input, False)


def isnan(input: Tensor) -> Tensor:
    """Whether x is NaN, the one value that differs from itself."""
    return ne(input, input)


def isinf(input: Tensor) -> Tensor:
    """Whether x is ∞ or −∞."""
    return eq(input, math.inf) | eq(input, -math.inf)


def isfinite(input: Tensor) -> Tensor:
    """Whether x is neither infinite nor NaN."""
    return lt(input, math.inf) & gt(input, -math.inf)


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether |a − b| ≤ atol + rtol · |b|. An infinity is close only to itself."""
    backend_of("isclose", input, other)
    check_dtype("isclose", "the second tensor", other, input.dtype)
    a, b = (x.detach() if x.is_floating_point() else x.double() for x in (input, other))
    gap = (a - b).abs()
    close = eq(input, other) | (isfinite(gap) & le(gap, atol + rtol * b.abs()))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether ``isclose`` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and values."""
    backend_of("equal", input, other)
    return input.shape == other.shape and bool(eq(input, other).all())
