"""Plans the launches of elementwise.cu."""

from typing import Any

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import FLOAT32, FLOAT64, FLOATS, INT64, variants
from pyneuro.backends.cupy.view import View
from pyneuro.backends.cupy.walk import Operand, launch_walk
from pyneuro.backends.operators import Binary, Unary

SOURCE = variants("elementwise.cu", (*FLOATS, INT64))


def _map(plan: Plan, name: str, inputs: list[Operand], out: View, *args: Any) -> None:
    """The arithmetic is in the widest float among the arrays. A number widens only integers."""
    dtypes = {x.dtype for x in (*inputs, out) if isinstance(x, View)}
    if FLOAT32 in dtypes and FLOAT64 not in dtypes:
        dtype = FLOAT32
    elif FLOAT64 in dtypes or any(isinstance(x, float) for x in inputs):
        dtype = FLOAT64
    else:
        dtype = INT64
    launch_walk(plan, SOURCE[dtype], name, out, [*inputs, out], *args)


def copy(plan: Plan, x: Operand, out: View) -> None:
    _map(plan, "copy", [x], out)


def unary(plan: Plan, op: Unary, x: View, out: View) -> None:
    _map(plan, "unary", [x], out, op)


def binary(plan: Plan, op: Binary, a: Operand, b: Operand, out: View) -> None:
    _map(plan, "binary", [a, b], out, op, plan.fault)


def where(plan: Plan, condition: View, a: Operand, b: Operand, out: View) -> None:
    _map(plan, "where", [condition, a, b], out)


def clamp(plan: Plan, x: View, low: Operand, high: Operand, out: View) -> None:
    _map(plan, "clamp", [x, low, high], out)
