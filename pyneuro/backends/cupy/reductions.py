"""Plans the launches of reductions.cu."""

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import (
    DTYPES,
    FLOAT64,
    INT64,
    THREADS,
    WARP,
    pieces,
    power_of_two,
    variants,
)
from pyneuro.backends.cupy.view import View, any_steps
from pyneuro.backends.operators import Reduction

SOURCE = variants("reductions.cu", DTYPES)

LONGEST_SHARE = 64
"""Rather than give each thread more entries than this, cut lines into bands."""
ENOUGH_BLOCKS = 1024


def reduce(plan: Plan, op: Reduction, x: View, out: View) -> None:
    _combine(plan, op, x, None, out.unsqueezed(1), None)


def arg_reduce(plan: Plan, op: Reduction, x: View, out: View) -> None:
    _combine(plan, op, x, None, None, out.unsqueezed(1))


def sum_rows(plan: Plan, matrix: View, out: View) -> None:
    reduce(plan, Reduction.SUM, matrix.unsqueezed(0), out.unsqueezed(0))


def _combine(
    plan: Plan,
    op: Reduction,
    x: View,
    positions_in: View | None,
    values: View | None,
    positions: View | None,
) -> None:
    outer, n, inner = x.shape
    lines = outer * inner
    if not lines:
        return
    # Equal factors would round alike in every share of a product, so it gets few shares.
    sharers = min(THREADS, power_of_two(pieces(n, 256 if op == Reduction.PROD else 8)))
    if inner == 1 or abs(x.strides[1]) < abs(x.strides[2]):  # a line's entries are neighbours
        distance = 1
    else:
        side_by_side = min(power_of_two(lines), WARP if n > 2048 or lines > 2048 else 8)
        sharers = min(sharers, THREADS // side_by_side)
        distance = THREADS // sharers
    blocks = pieces(lines, THREADS // sharers)
    bands = max(1, min(pieces(n, sharers * LONGEST_SHARE), ENOUGH_BLOCKS // blocks))
    bands = 1 if positions_in else bands  # a second launch is the last
    band_length = pieces(n, bands)
    bands = pieces(n, band_length) if n else 1

    band_values, band_positions = values, positions
    if bands > 1:
        band_values = plan.scratch((outer, bands, inner), FLOAT64 if x.dtype.kind == "f" else INT64)
        band_positions = plan.scratch((outer, bands, inner), INT64) if positions else None
    job = (
        (lines, inner, n, bands, band_length, sharers, distance),
        (any_steps(x, 3), any_steps(positions_in, 3)),
        (band_values, band_values.strides, DTYPES.index(band_values.dtype))
        if band_values
        else (any_steps(None, 3), 0),
        any_steps(band_positions, 3),
    )
    plan.launch(SOURCE[x.dtype], "reduce", blocks * bands, op, job, shared=16 * THREADS)
    if band_values and bands > 1:
        _combine(plan, op, band_values, band_positions, values, positions)
