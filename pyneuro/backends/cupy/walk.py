"""Describes arrays to the loop in walk.cuh."""

import math
from collections.abc import Sequence
from typing import Any

from pyneuro.backends.contract import MAX_DIMS
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import DTYPES, Variant, pieces
from pyneuro.backends.cupy.view import View, merged_axes

Operand = View | float | int
_NUMBER = len(DTYPES)


def launch_walk(
    plan: Plan,
    variant: Variant,
    name: str,
    lead: View,
    operands: Sequence[Operand],
    *args: Any,
    each: int = 4,
) -> None:
    """Give each thread some entries of ``operands``, which broadcast to the shape of ``lead``.

    Neighbouring threads get entries that are neighbours in ``lead``.
    """
    if not lead.size:
        return
    rank = len(lead.shape)
    order = sorted(range(rank), key=lambda axis: -abs(lead.strides[axis]))
    strides = [
        x.broadcast(lead.shape).permuted(order).strides if isinstance(x, View) else (0,) * rank
        for x in operands
    ]
    axes = merged_axes(lead.permuted(order).shape, strides)[::-1]
    sizes, padding = [size for size, _ in axes], [0] * (MAX_DIMS - len(axes))
    rows = math.prod(sizes[1:])
    number = float if variant.dtype.kind == "f" else int

    walk: list[Any] = [len(axes), rows, sizes, padding]
    for i, x in enumerate(operands):
        walk += (x, DTYPES.index(x.dtype), 0) if isinstance(x, View) else (0, _NUMBER, number(x))
        walk += [of_axis[i] for _, of_axis in axes], padding
    plan.launch_each(variant, name, rows * pieces(sizes[0], each), walk, *args)
