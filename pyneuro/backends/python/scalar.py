"""Functions of single numbers, with the results of IEEE 754 where Python would raise.

Python says that exp(1000), log(0) and 1/0 are errors. Hardware says ∞, −∞ and ∞ and carries on,
and so does every backend. The definitions take all such functions from here and from nowhere
else, so this is the only file that needs its numbers to be real floats.
"""

import math
from collections.abc import Callable

INF = math.inf
NAN = math.nan
PI = math.pi

tanh = math.tanh
erf = math.erf


def is_nan(x: float) -> bool:
    """NaN, "not a number", is the one value that differs from itself."""
    return x != x


def maximum(a: float, b: float) -> float:
    """The larger number, or NaN if either is. Python's ``max`` can lose a NaN."""
    return a if a > b or is_nan(a) else b


def minimum(a: float, b: float) -> float:
    """The smaller number, or NaN if either is."""
    return a if a < b or is_nan(a) else b


def divide(a: float, b: float) -> float:
    """a / b, where 1/0 is ∞ and 0/0 is NaN."""
    if b == 0:
        return a * math.copysign(INF, b)
    return a / b


def floor_divide(a: float, b: float) -> float:
    """⌊a / b⌋."""
    return divide(a, b) if b == 0 else a // b


def remainder(a: float, b: float) -> float:
    """a − b ⌊a / b⌋, which has the sign of b."""
    return NAN if b == 0 else a % b


def power(base: float, exponent: float) -> float:
    """base to the power of exponent. A fractional power of a negative number is NaN."""
    try:
        return math.pow(base, exponent)
    except OverflowError, ValueError:
        if base < 0 and exponent % 1 != 0:
            return NAN
        # Either too large, or a negative power of 0. Only an odd exponent keeps the sign.
        return math.copysign(INF, base) if exponent % 2 == 1 else INF


def sqrt(x: float) -> float:
    """√x, which is NaN below 0."""
    return NAN if x < 0 else math.sqrt(x)


def exp(x: float) -> float:
    """eˣ, which is ∞ above about 709.8."""
    try:
        return math.exp(x)
    except OverflowError:
        return INF


def expm1(x: float) -> float:
    """eˣ − 1, without losing digits when x is small."""
    try:
        return math.expm1(x)
    except OverflowError:
        return INF


def log(x: float) -> float:
    """ln x, which is −∞ at 0 and NaN below."""
    if x <= 0:
        return -INF if x == 0 else NAN
    return math.log(x)


def log1p(x: float) -> float:
    """ln(1 + x), without losing digits when x is small."""
    if x <= -1:
        return -INF if x == -1 else NAN
    return math.log1p(x)


def sin(x: float) -> float:
    """The sine of x radians, which is NaN at ±∞."""
    return NAN if math.isinf(x) else math.sin(x)


def cos(x: float) -> float:
    """The cosine of x radians, which is NaN at ±∞."""
    return NAN if math.isinf(x) else math.cos(x)


def floor(x: float) -> float:
    """The whole number at or below x."""
    return _whole(math.floor, x)


def ceil(x: float) -> float:
    """The whole number at or above x."""
    return _whole(math.ceil, x)


def nearest(x: float) -> float:
    """The nearest whole number. A half goes to the even neighbour."""
    return _whole(round, x)


def _whole(rounding: Callable[[float], int], x: float) -> float:
    """Python rounds to an int, and no int can hold ∞, NaN or the sign of −0."""
    return math.copysign(rounding(x), x) if math.isfinite(x) else x
