"""Element-wise arithmetic: one function of numbers, applied at every position."""

import operator
from collections.abc import Callable
from typing import Any

from pyneuro.backends.contract import Array, Operand, Out
from pyneuro.backends.operators import Binary, Unary
from pyneuro.backends.python import scalar
from pyneuro.backends.python.lists import Vector, broadcast, is_float, store


def each(function: Callable[..., float], *vectors: Vector) -> Vector:
    """y_i = f(a_i, b_i, …)."""
    return [function(*entries) for entries in zip(*vectors, strict=True)]


def add(a: Vector, b: Vector) -> Vector:
    """(a + b)_i = a_i + b_i."""
    return [a_i + b_i for a_i, b_i in zip(a, b, strict=True)]


def subtract(a: Vector, b: Vector) -> Vector:
    """(a − b)_i = a_i − b_i."""
    return [a_i - b_i for a_i, b_i in zip(a, b, strict=True)]


def multiply(a: Vector, b: Vector) -> Vector:
    """(a ⊙ b)_i = a_i b_i."""
    return [a_i * b_i for a_i, b_i in zip(a, b, strict=True)]


def scaled(factor: float, a: Vector) -> Vector:
    """(c a)_i = c a_i."""
    return [factor * a_i for a_i in a]


def choose(condition: float, a: float, b: float) -> float:
    """a if the condition holds, or else b."""
    return a if condition else b


def clamp(x: float, low: float, high: float) -> float:
    """x, raised to ``low`` and then lowered to ``high``."""
    return scalar.minimum(scalar.maximum(x, low), high)


def sign(x: float) -> float:
    """1 above zero, −1 below, and otherwise 0."""
    if x > 0:
        return 1
    return -1 if x < 0 else 0


def integer_power(base: int, exponent: int) -> int:
    """The whole part of base to the power of exponent, as far as 64 bits hold it."""
    if exponent < 0 and abs(base) != 1:
        return 0
    return pow(base, abs(exponent), 2**64)


UNARY: dict[Unary, Callable[[Any], float]] = {
    Unary.NEG: operator.neg,
    Unary.ABS: abs,
    Unary.SIGN: sign,
    Unary.NOT: operator.invert,
    Unary.EXP: scalar.exp,
    Unary.EXPM1: scalar.expm1,
    Unary.LOG: scalar.log,
    Unary.LOG1P: scalar.log1p,
    Unary.SQRT: scalar.sqrt,
    Unary.SIN: scalar.sin,
    Unary.COS: scalar.cos,
    Unary.ERF: scalar.erf,
    Unary.FLOOR: scalar.floor,
    Unary.CEIL: scalar.ceil,
    Unary.ROUND: scalar.nearest,
}

BINARY: dict[Binary, Callable[[Any, Any], float]] = {
    Binary.ADD: operator.add,
    Binary.SUB: operator.sub,
    Binary.MUL: operator.mul,
    Binary.DIV: scalar.divide,
    Binary.POW: scalar.power,
    Binary.FLOOR_DIVIDE: scalar.floor_divide,
    Binary.REMAINDER: scalar.remainder,
    Binary.MAXIMUM: scalar.maximum,
    Binary.MINIMUM: scalar.minimum,
    Binary.AND: operator.and_,
    Binary.OR: operator.or_,
    Binary.XOR: operator.xor,
    Binary.EQ: operator.eq,
    Binary.NE: operator.ne,
    Binary.LT: operator.lt,
    Binary.LE: operator.le,
    Binary.GT: operator.gt,
    Binary.GE: operator.ge,
}

# Integers have no ∞ or NaN, so Python's own operators, which raise on a zero divisor, are right.
INTEGER_BINARY: dict[Binary, Callable[[Any, Any], float]] = {
    **BINARY,
    Binary.POW: integer_power,
    Binary.FLOOR_DIVIDE: operator.floordiv,
    Binary.REMAINDER: operator.mod,
}


# The same, for arrays.


def copy_kernel(x: Operand, out: Out) -> None:
    store(out, broadcast(x, out.shape))


def unary_kernel(op: Unary, x: Array, out: Out) -> None:
    number = _number_type(x, out)
    store(out, each(UNARY[op], broadcast(x, out.shape, number)))


def binary_kernel(op: Binary, a: Operand, b: Operand, out: Out) -> None:
    number = _number_type(a, b, out)
    function = BINARY[op] if number is float else INTEGER_BINARY[op]
    left = broadcast(a, out.shape, number)
    right = broadcast(b, out.shape, number)
    store(out, each(function, left, right))


def where_kernel(condition: Array, a: Operand, b: Operand, out: Out) -> None:
    conditions = broadcast(condition, out.shape)
    store(out, each(choose, conditions, broadcast(a, out.shape), broadcast(b, out.shape)))


def clamp_kernel(x: Array, low: Operand, high: Operand, out: Out) -> None:
    store(out, each(clamp, *(broadcast(operand, out.shape) for operand in (x, low, high))))


def _number_type(*operands: Operand) -> type[float]:
    """The kind of arithmetic: one float among the operands makes them all floats."""
    return float if any(is_float(operand) for operand in operands) else int
