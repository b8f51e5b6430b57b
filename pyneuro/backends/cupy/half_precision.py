"""Plans products of 16-bit factors, with the launches of half_precision.cu."""

import math
from typing import NamedTuple

from pyneuro.backends.base import Backend
from pyneuro.backends.cupy.cublas import Product, Stored
from pyneuro.backends.cupy.elementwise import copy
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import BFLOAT16, FLOAT16, FLOAT32, INT64, pieces, variants
from pyneuro.backends.cupy.view import View
from pyneuro.backends.cupy.walk import launch_walk

FLOAT16_SOURCE, BFLOAT16_SOURCE = variants(
    "half_precision.cu", (FLOAT32,), BFLOAT16=(0, 1)
).values()

OCTET = 8
MIN_MULTIPLICATIONS = 2**27
MIN_DIMENSION = 64
"""Estimates of the sizes below which rounding the factors takes more time than it saves."""


class HalfFactor(NamedTuple):
    stored: Stored
    max_exponent: View | None


def should_use_half(a: View, out: View) -> bool:
    """Whether the precision setting allows 16-bit factors for out = a b, and they are faster."""
    return (
        Backend.matmul_precision == "medium"
        and out.dtype == FLOAT32
        and out.size * a.shape[-1] >= MIN_MULTIPLICATIONS
        and min(a.shape[-1], *out.shape[-2:]) >= MIN_DIMENSION
    )


def multiply_in_half(plan: Plan, count: int, a: Stored, b: Stored, out: Stored) -> None:
    left, right = _round_factor(plan, a), _round_factor(plan, b)
    plan.add(Product(plan.device.blas, count, left.stored, right.stored, out))
    if left.max_exponent:
        exponents = left.max_exponent, right.max_exponent
        launch_walk(plan, FLOAT16_SOURCE, "unscale", out.view, [out.view] * 2, exponents)


def _round_factor(plan: Plan, x: Stored) -> HalfFactor:
    """A 16-bit copy. A plan makes each once, since a gradient is a factor of two products."""
    if x.transposed:
        stored, max_exponent = _round_factor(plan, x.T)
        return HalfFactor(stored.T, max_exponent)
    if x not in plan.cache:
        *batch, rows, columns = x.view.shape
        count, row_step = math.prod(batch) if x.batch_step else 1, pieces(columns, OCTET) * OCTET
        matrices = count, rows, columns, x.view, x.batch_step, x.row_step
        thread_count = count * rows * row_step // OCTET
        source, dtype, max_exponent = BFLOAT16_SOURCE, BFLOAT16, None
        if not plan.device.has_bfloat16:
            source, dtype, max_exponent = FLOAT16_SOURCE, FLOAT16, plan.scratch((), INT64)
            copy(plan, 0, max_exponent)
            plan.launch_each(source, "find_max_exponent", thread_count, matrices, max_exponent)
        padded = plan.scratch((count, rows, row_step), dtype)
        plan.launch_each(source, "round_to_half", thread_count, matrices, max_exponent, padded)
        view = padded.laid_out((count, rows, columns), padded.strides)
        stored = Stored(view, False, row_step, rows * row_step if x.batch_step else 0)
        plan.cache[x] = HalfFactor(stored, max_exponent)
    factor: HalfFactor = plan.cache[x]
    return factor
