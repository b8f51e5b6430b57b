"""Plans the linear layer: small_matmul.cu alone, or else a product by cuBLAS and linear.cu."""

from pyneuro.backends.cupy.activations import NO_ACTIVATION, activation_backward
from pyneuro.backends.cupy.matmul import matmul
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.reductions import sum_rows
from pyneuro.backends.cupy.small_matmul import is_small_product, launch_small_product
from pyneuro.backends.cupy.sources import variants
from pyneuro.backends.cupy.view import View
from pyneuro.backends.cupy.walk import launch_walk
from pyneuro.backends.operators import Activation

SOURCE = variants("linear.cu")


def linear(
    plan: Plan,
    x: View,
    weight: View,
    bias: View | None,
    out: View,
    residual: View | None,
    kind: Activation | None,
    activated: View | None,
) -> None:
    if is_small_product(plan, x, out):
        launch_small_product(
            plan, x, weight.T, out, bias=bias, residual=residual, kind=kind, activated=activated
        )
        return
    matmul(plan, x, weight.T, out)
    if bias or residual or activated:
        # A result that nobody needs is given as a number. Without a sum, out is final already.
        results = out if bias or residual else 0, activated or 0
        operands = [out, bias or -0.0, residual or -0.0, *results]
        chosen = NO_ACTIVATION if kind is None else kind
        launch_walk(plan, SOURCE[out.dtype], "finish_linear", out, operands, chosen)


def linear_backward(
    plan: Plan,
    x: View,
    weight: View,
    grad: View,
    grad_x: View | None,
    grad_weight: View | None,
    grad_bias: View | None,
    kind: Activation | None,
    saved: View | None,
) -> None:
    if grad_x and is_small_product(plan, grad, grad_x):
        launch_small_product(plan, grad, weight, grad_x, kind=kind, saved=saved)
    elif grad_x:
        matmul(plan, grad, weight, grad_x)
        if kind is not None and saved:
            activation_backward(plan, kind, saved, grad_x, grad_x)
    if grad_weight:
        matmul(plan, grad.T, x, grad_weight)
    if grad_bias:
        sum_rows(plan, grad, grad_bias)
