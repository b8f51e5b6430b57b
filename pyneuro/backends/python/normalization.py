"""Normalization: bring each example's features to a standard size, then apply a learned gain.

RMS norm divides by the root mean square. Layer norm is the same after subtracting the mean,
because the mean square of what then remains is the variance.
"""

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.elementwise import add, multiply, scaled, subtract
from pyneuro.backends.python.lists import Vector, store, vector_or
from pyneuro.backends.python.reductions import mean
from pyneuro.backends.python.scalar import divide, sqrt


def inverse_rms(x: Vector, eps: float) -> float:
    """1/r, where r = √(mean(x²) + ε). The small ε keeps r away from 0."""
    mean_square = mean(multiply(x, x))
    return divide(1, sqrt(mean_square + eps))


def rms_norm(x: Vector, weight: Vector, eps: float) -> Vector:
    """y = γ ⊙ x̂, where x̂ = x / r."""
    normalized = scaled(inverse_rms(x, eps), x)
    return multiply(weight, normalized)


def rms_norm_backward(x: Vector, weight: Vector, eps: float, grad: Vector) -> tuple[Vector, Vector]:
    """∂L/∂x = (g − x̂ · mean(g ⊙ x̂)) / r, where g = ∂L/∂x̂; and ∂L/∂γ = ∂L/∂y ⊙ x̂."""
    shrink = inverse_rms(x, eps)
    normalized = scaled(shrink, x)
    grad_normalized = multiply(grad, weight)
    # Stretching x leaves x̂ as it is, so the part of the gradient that lies along x̂ drops out.
    overlap = mean(multiply(grad_normalized, normalized))
    along = scaled(overlap, normalized)
    across = subtract(grad_normalized, along)
    grad_x = scaled(shrink, across)
    grad_weight = multiply(grad, normalized)
    return grad_x, grad_weight


def center(x: Vector) -> Vector:
    """x − mean(x)."""
    shifted = [x_i - x[0] for x_i in x]  # changes nothing, and makes a constant row exactly 0
    average = mean(shifted)
    return [x_i - average for x_i in shifted]


def layer_norm(x: Vector, weight: Vector, bias: Vector, eps: float) -> Vector:
    """y = γ ⊙ (x − mean) / √(variance + ε) + β."""
    deviations = center(x)
    rescaled = rms_norm(deviations, weight, eps)
    return add(rescaled, bias)


def layer_norm_backward(
    x: Vector, weight: Vector, eps: float, grad: Vector
) -> tuple[Vector, Vector, Vector]:
    """The gradients of x, γ and β: back through the RMS norm, and then through the centring."""
    deviations = center(x)
    grad_deviations, grad_weight = rms_norm_backward(deviations, weight, eps, grad)
    grad_x = center(grad_deviations)  # raising all of x changes nothing, so the mean drops out
    grad_bias = grad
    return grad_x, grad_weight, grad_bias


# The same, for arrays. Every row uses the same γ and β, so their gradients add up over the rows.


def rms_norm_kernel(x: Array, weight: Array | None, eps: float, out: Out) -> None:
    gains = vector_or(weight, 1.0, x.shape[1])
    store(out, [rms_norm(row, gains, eps) for row in x.tolist()])


def rms_norm_backward_kernel(
    x: Array, weight: Array | None, eps: float, grad: Array, grad_x: Out, grad_weight: Out | None
) -> None:
    rows, width = x.shape
    gains = vector_or(weight, 1.0, width)
    weight_total = [0.0] * width
    for i in range(rows):
        row_grad, weight_share = rms_norm_backward(x[i].tolist(), gains, eps, grad[i].tolist())
        store(grad_x[i], row_grad)
        weight_total = add(weight_total, weight_share)
    if grad_weight is not None:
        store(grad_weight, weight_total)


def layer_norm_kernel(
    x: Array, weight: Array | None, bias: Array | None, eps: float, out: Out
) -> None:
    gains = vector_or(weight, 1.0, x.shape[1])
    biases = vector_or(bias, 0.0, x.shape[1])
    store(out, [layer_norm(row, gains, biases, eps) for row in x.tolist()])


def layer_norm_backward_kernel(
    x: Array,
    weight: Array | None,
    eps: float,
    grad: Array,
    grad_x: Out,
    grad_weight: Out | None,
    grad_bias: Out | None,
) -> None:
    rows, width = x.shape
    gains = vector_or(weight, 1.0, width)
    weight_total = [0.0] * width
    bias_total = [0.0] * width
    for i in range(rows):
        row_grad, weight_share, bias_share = layer_norm_backward(
            x[i].tolist(), gains, eps, grad[i].tolist()
        )
        store(grad_x[i], row_grad)
        weight_total = add(weight_total, weight_share)
        bias_total = add(bias_total, bias_share)
    if grad_weight is not None:
        store(grad_weight, weight_total)
    if grad_bias is not None:
        store(grad_bias, bias_total)
