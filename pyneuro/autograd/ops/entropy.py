"""The terms of entropies and divergences, in which 0 · ln 0 stands for its limit, 0."""

import math

from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.ops.casts import as_float
lazy from pyneuro.autograd.tensor import Tensor


def xlogy(input: Tensor, other: Tensor) -> Tensor:
    """x ln y, and 0 where x is 0, unless y is NaN."""
    backend_of("xlogy", input, other)
    # y is replaced before the logarithm, or else the gradient would still meet 0 · ∞.
    no_logarithm = (other <= 0) | (other == math.inf)
    return input * other.masked_fill((input == 0) & no_logarithm, 1).log()


def entr(input: Tensor) -> Tensor:
    """−x ln x, and −∞ below 0. At 0 the slope is infinite; as at any corner, it is taken as 0."""
    x = as_float("entr", input)
    return (0 - xlogy(x, x)).masked_fill(x < 0, -math.inf)  # unlike −0, 0 − 0 prints no sign
