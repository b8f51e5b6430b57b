"""Plans the launches of indexing.cu."""

from typing import Any

from pyneuro.backends.cupy.faults import Kind
from pyneuro.backends.cupy.ordering import top_k
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.rows import launch_teams
from pyneuro.backends.cupy.sources import BOOL, DTYPES, FLOAT64, INT64, variants
from pyneuro.backends.cupy.view import View, any_steps
from pyneuro.backends.cupy.walk import launch_walk

SOURCE = variants("indexing.cu", DTYPES)

SHORT_INDEX = 32
"""Up to this length, one thread a line is quicker than sorting."""


def _axis(plan: Plan, x: View, axis: int, wrap: bool, kind: Kind) -> tuple[Any, ...]:
    return x.shape[axis], x.strides[axis], wrap, kind, plan.fault


def gather(plan: Plan, x: View, axis: int, index: View, wrap: bool, out: View) -> None:
    along = _axis(plan, x, axis, wrap, Kind.BAD_INDEX)
    launch_walk(
        plan, SOURCE[x.dtype], "gather", out, [index, x.first_along(axis), out], along, each=1
    )


def scatter(
    plan: Plan,
    values: View,
    axis: int,
    index: View,
    wrap: bool,
    add: bool,
    out: View,
    kind: Kind = Kind.BAD_INDEX,
) -> None:
    if not index.size:
        return
    source, n, along = SOURCE[out.dtype], index.shape[axis], _axis(plan, out, axis, wrap, kind)
    lines = [x.first_along(axis) for x in (values, out)]
    if n <= SHORT_INDEX:
        operands = [index.first_along(axis), *lines]
        args: tuple[Any, ...] = along, n, index.strides[axis], values.strides[axis], add
        launch_walk(plan, source, "scatter_in_turn", lines[1], operands, args, each=1)
    else:
        positions, order = _sort_lines(plan, index, axis, along)
        operands = [order, order.first_along(axis), positions.first_along(axis), *lines]
        args = along, n, values.strides[axis], add
        launch_walk(plan, source, "scatter_sorted", values, operands, args, each=1)


def _sort_lines(plan: Plan, index: View, axis: int, along: tuple[Any, ...]) -> tuple[View, View]:
    """The positions that an index means, and the order that sorts them, with lines contiguous."""
    others = [other for other in range(len(index.shape)) if other != axis]
    for other in others:  # the same line, repeated by broadcasting, is sorted only once
        index = index if index.strides[other] else index.first_along(other)
    axis_last = [*others, axis]
    index, n = index.permuted(axis_last), index.shape[axis]
    positions, order = (plan.scratch(index.shape, INT64) for _ in range(2))
    launch_walk(plan, SOURCE[INT64], "find_positions", positions, [index, positions], along, each=1)
    top_k(plan, positions.reshaped(index.size // n, n), False, order.reshaped(index.size // n, n))
    back = [axis_last.index(each) for each in range(len(axis_last))]
    return positions.permuted(back), order.permuted(back)


def nonzero(plan: Plan, mask: View, out: View) -> None:
    args = mask.size, any_steps(mask, 1), out.size, any_steps(out, 1)
    launch_teams(plan, SOURCE[BOOL], "nonzero", 1, mask.size, args)


def arange(plan: Plan, start: float, step: float, out: View) -> None:
    whole = isinstance(start, int) and isinstance(step, int)
    numbers = (start, step) if whole else (float(start), float(step))
    target = out, out.strides, DTYPES.index(out.dtype)
    plan.launch_each(
        SOURCE[INT64 if whole else FLOAT64], "arange", out.size, out.size, numbers, target
    )
