"""Checking backpropagation against the definition of a derivative."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyneuro.autograd import engine
from pyneuro.autograd.dtypes import float64
from pyneuro.autograd.grad_mode import enable_grad
from pyneuro.autograd.graph import is_tensor
from pyneuro.autograd.ops.joining import cat
from pyneuro.autograd.tensor import Tensor
from pyneuro.backends import Array


class GradcheckError(RuntimeError):
    """Backpropagation and finite differences disagree."""


def _flat_outputs(func: Callable[..., Any], inputs: Sequence[Any]) -> Tensor:
    """All the float results of ``func``, end to end."""
    result = func(*inputs)
    results = result if isinstance(result, (tuple, list)) else (result,)
    floats = [out.reshape(-1) for out in results if is_tensor(out) and out.is_floating_point()]
    if not floats:
        raise ValueError("gradcheck: the function must return at least one float tensor")
    return cat(floats)


def _by_backpropagation(outputs: Tensor, input: Tensor) -> Array:
    """The Jacobian, a row at a time."""
    jacobian = np.zeros((outputs.numel(), input.numel()))
    for row in range(outputs.numel() if outputs.requires_grad else 0):
        (grad,) = engine.grad(outputs[row], input, retain_graph=True, allow_unused=True)
        if grad is not None:
            jacobian[row] = grad.numpy().reshape(-1)
    return jacobian


def _by_differences(evaluate: Callable[[], Tensor], rows: int, input: Tensor, eps: float) -> Array:
    """The Jacobian, a column at a time: (f(x + ε) − f(x − ε)) / 2ε."""
    jacobian = np.zeros((rows, input.numel()))
    values = input.detach()  # nudged in place, since the function may reach it as a parameter
    for column, position in enumerate(np.ndindex(input.shape)):
        original = values[position].item()
        try:
            values[position] = original + eps
            above = evaluate().detach()
            values[position] = original - eps
            below = evaluate().detach()
        finally:
            values[position] = original
        jacobian[:, column] = ((above - below) / (2 * eps)).numpy()
    return jacobian


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Whether the gradients of ``func(*inputs)`` match finite differences. Use float64 inputs."""
    args = (inputs,) if is_tensor(inputs) else tuple(inputs)
    checked = {i: arg for i, arg in enumerate(args) if is_tensor(arg) and arg.requires_grad}
    if not checked:
        raise ValueError("gradcheck: at least one input must have requires_grad=True")
    for position, input in checked.items():
        if input.dtype != float64:
            warnings.warn(
                f"gradcheck: input {position} is {input.dtype}, too coarse for finite "
                "differences; use float64",
                stacklevel=3,
            )
        outputs = _flat_outputs(func, args)
        computed = _by_backpropagation(outputs, input)
        expected = _by_differences(lambda: _flat_outputs(func, args), len(outputs), input, eps)
        wrong = np.argwhere(~np.isclose(computed, expected, rtol, atol))
        if len(wrong) == 0:
            continue
        if not raise_exception:
            return False
        row, column = wrong[0]
        raise GradcheckError(
            f"gradcheck: the derivative of output entry {row} by entry {column} of input "
            f"{position} is {computed[row, column]:.8g} by backpropagation, but "
            f"{expected[row, column]:.8g} by finite differences "
            f"({len(wrong)} of {computed.size} derivatives differ)"
        )
    return True
