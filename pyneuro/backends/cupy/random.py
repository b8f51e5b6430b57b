"""Plans the launches of random.cu."""

import math
from typing import Any

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import FLOAT32, variants
from pyneuro.backends.cupy.view import View

SOURCE = variants("random.cu")


def uniform(plan: Plan, key: View, out: View) -> None:
    plan.launch_each(SOURCE[out.dtype], "uniform", out.size, out.size, key, out)


def normal(plan: Plan, key: View, out: View) -> None:
    plan.launch_each(SOURCE[out.dtype], "normal", out.size, out.size, key, out)


def integers(plan: Plan, key: View, low: int, high: int, out: View) -> None:
    plan.launch_each(SOURCE[FLOAT32], "integers", out.size, out.size, key, low, high - low, out)


def dropout(plan: Plan, x: View, p: float, key: View, out: View) -> None:
    plan.launch_each(SOURCE[x.dtype], "dropout", x.size, x.size, x, dropout_settings(p, key), out)


def dropout_settings(p: float, key: View | None) -> tuple[Any, ...]:
    """The words of a ``Dropout``."""
    return key, math.ceil(p * 2**24), 1 / (1 - p) if p < 1 else 0.0
