"""The fully connected layer. X has one row an example, and W one row a neuron.

In the backward functions ``grad`` is G = ∂L/∂Y, with one row an example.
"""

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.operators import Activation, Binary
from pyneuro.backends.python.activations import activation_backward_kernel, activation_kernel
from pyneuro.backends.python.elementwise import add, binary_kernel
from pyneuro.backends.python.lists import Matrix, Vector, store, vector_or
from pyneuro.backends.python.matmul import matmul, transpose
from pyneuro.backends.python.reductions import total


def linear(x: Matrix, weight: Matrix, bias: Vector) -> Matrix:
    """Y = X Wᵀ + b: each neuron's weighted sum of each example, plus its bias."""
    weighted_sums = matmul(x, transpose(weight))
    return [add(row, bias) for row in weighted_sums]


def linear_backward_x(weight: Matrix, grad: Matrix) -> Matrix:
    """∂L/∂X = G W: the gradient flows back along the same weights."""
    return matmul(grad, weight)


def linear_backward_weight(x: Matrix, grad: Matrix) -> Matrix:
    """∂L/∂W = Gᵀ X: a weight's input times its neuron's gradient, summed over the examples."""
    return matmul(transpose(grad), x)


def linear_backward_bias(grad: Matrix) -> Vector:
    """∂L/∂b_j = Σ_i G_ij: a neuron's gradient, summed over the examples."""
    return [total(column) for column in transpose(grad)]


# The same, for arrays.


def linear_kernel(
    x: Array,
    weight: Array,
    bias: Array | None,
    out: Out,
    residual: Array | None,
    kind: Activation | None,
    activated: Out | None,
) -> None:
    biases = vector_or(bias, 0.0, len(weight))
    if weight.size == 0:  # every weighted sum is empty
        store(out, [biases] * len(x))
    else:
        store(out, linear(x.tolist(), weight.tolist(), biases))
    if residual is not None:
        binary_kernel(Binary.ADD, out, residual, out)
    if kind is not None and activated is not None:
        activation_kernel(kind, out, activated)


def linear_backward_kernel(
    x: Array,
    weight: Array,
    grad: Array,
    grad_x: Out | None,
    grad_weight: Out | None,
    grad_bias: Out | None,
    kind: Activation | None,
    saved: Array | None,
) -> None:
    if grad.size == 0:  # with no examples or no neurons, every sum is empty
        for out in (grad_x, grad_weight, grad_bias):
            if out is not None:
                out[...] = 0
        return
    grad_rows = grad.tolist()
    if grad_x is not None:
        store(grad_x, linear_backward_x(weight.tolist(), grad_rows))
        if kind is not None and saved is not None:
            activation_backward_kernel(kind, saved, grad_x, grad_x)
    if grad_weight is not None:
        store(grad_weight, linear_backward_weight(x.tolist(), grad_rows))
    if grad_bias is not None:
        store(grad_bias, linear_backward_bias(grad_rows))
