"""Random numbers and dropout, each made from the 64 random bits at its own position."""

import numpy as np

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.elementwise import multiply
from pyneuro.backends.python.lists import Vector, flatten, store
from pyneuro.backends.python.scalar import PI, cos, log, sqrt
from pyneuro.backends.splitmix import random_bits

FLOAT32_DIGITS = 24
FLOAT64_DIGITS = 53


def uniform(bits: int, digits: int = FLOAT32_DIGITS) -> float:
    """A number in [0, 1): the first few of the 64 bits, read as a binary fraction 0.b₁b₂b₃…"""
    numerator = bits >> (64 - digits)
    return numerator / (1 << digits)


def normal(bits: int) -> float:
    """Box–Muller: √(−2 ln(1 − u)) cos(2π v) is standard normal if u and v are uniform."""
    u = uniform(bits)
    unused_bits = (bits << FLOAT32_DIGITS) % 2**64
    v = uniform(unused_bits)
    radius = sqrt(-2 * log(1 - u))
    angle = 2 * PI * v
    return radius * cos(angle)


def integer(bits: int, low: int, high: int) -> int:
    """A whole number in [low, high)."""
    return low + bits % (high - low)


def dropout_factor(bits: int, p: float) -> float:
    """0 with probability p, and otherwise 1 / (1 − p), so that the average is 1."""
    return 0.0 if uniform(bits) < p else 1 / (1 - p)


def dropout(x: Vector, factors: Vector) -> Vector:
    """y = m ⊙ x, for random factors m. It is its own backward pass: ∂L/∂x = m ⊙ ∂L/∂y."""
    return multiply(factors, x)


# The same, for arrays.


def uniform_kernel(key: Array, out: Out) -> None:
    # With more digits than the dtype holds, a number could round up to 1.
    digits = FLOAT64_DIGITS if out.dtype == np.float64 else FLOAT32_DIGITS
    store(out, [uniform(bits, digits) for bits in _stream(key, out.size)])


def normal_kernel(key: Array, out: Out) -> None:
    store(out, [normal(bits) for bits in _stream(key, out.size)])


def integers_kernel(key: Array, low: int, high: int, out: Out) -> None:
    store(out, [integer(bits, low, high) for bits in _stream(key, out.size)])


def dropout_kernel(x: Array, p: float, key: Array, out: Out) -> None:
    store(out, dropout(flatten(x), dropout_factors(key, p, x.size)))


def dropout_factors(key: Array, p: float, count: int) -> Vector:
    """The factors for the entries of an array, row after row."""
    return [dropout_factor(bits, p) for bits in _stream(key, count)]


def _stream(key: Array, count: int) -> list[int]:
    name = key.item()
    return [random_bits(name, i) for i in range(count)]
