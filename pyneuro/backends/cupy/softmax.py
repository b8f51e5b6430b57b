"""Plans the launches of softmax.cu."""

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.rows import launch_teams
from pyneuro.backends.cupy.sources import variants
from pyneuro.backends.cupy.view import View, dense_rows

SOURCE = variants("softmax.cu")


def _each_row(plan: Plan, name: str, *arrays: View) -> None:
    rows, n = arrays[0].shape
    launch_teams(plan, SOURCE[arrays[0].dtype], name, rows, n, rows, n, *map(dense_rows, arrays))


def softmax(plan: Plan, scores: View, out: View) -> None:
    _each_row(plan, "softmax", scores, out)


def softmax_backward(plan: Plan, probs: View, grad: View, out: View) -> None:
    _each_row(plan, "softmax_backward", probs, grad, out)


def log_softmax(plan: Plan, scores: View, out: View) -> None:
    _each_row(plan, "log_softmax", scores, out)


def log_softmax_backward(plan: Plan, log_probs: View, grad: View, out: View) -> None:
    _each_row(plan, "log_softmax_backward", log_probs, grad, out)
