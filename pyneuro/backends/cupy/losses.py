"""Plans the launches of losses.cu."""

from typing import Any

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.rows import launch_teams
from pyneuro.backends.cupy.sources import variants
from pyneuro.backends.cupy.view import View, any_steps, dense_rows

SOURCE = variants("losses.cu")


def _problem(plan: Plan, logits: View, targets: View, ignore: int, smoothing: float) -> Any:
    shares = 1.0 - smoothing, smoothing / max(logits.shape[1], 1)
    return logits.shape, dense_rows(logits), (any_steps(targets, 1), ignore, shares, plan.fault)


def cross_entropy(
    plan: Plan,
    logits: View,
    targets: View,
    ignore: int,
    smoothing: float,
    losses: View,
    count: View,
) -> None:
    rows, classes = logits.shape
    args = _problem(plan, logits, targets, ignore, smoothing), any_steps(losses, 1), count
    launch_teams(plan, SOURCE[logits.dtype], "cross_entropy", rows + 1, classes, args)


def cross_entropy_backward(
    plan: Plan, logits: View, targets: View, ignore: int, smoothing: float, grad: View, out: View
) -> None:
    rows, classes = logits.shape
    args = _problem(plan, logits, targets, ignore, smoothing), any_steps(grad, 1), dense_rows(out)
    launch_teams(plan, SOURCE[logits.dtype], "cross_entropy_backward", rows, classes, args)
