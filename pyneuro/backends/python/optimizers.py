"""Optimizers, which move each weight w a little against its gradient g = ∂L/∂w."""

from collections.abc import Sequence
from typing import NamedTuple

from pyneuro.backends.contract import Array, InOut, Out
from pyneuro.backends.python.elementwise import scaled
from pyneuro.backends.python.lists import Vector, flatten, store
from pyneuro.backends.python.matmul import dot
from pyneuro.backends.python.reductions import largest
from pyneuro.backends.python.scalar import INF, divide, minimum, power, sqrt


class SGDSettings(NamedTuple):
    lr: float  # η, the learning rate
    momentum: float  # μ
    dampening: float  # τ
    weight_decay: float  # λ
    nesterov: bool


class AdamSettings(NamedTuple):
    lr: float  # η, the learning rate
    beta1: float
    beta2: float
    eps: float
    weight_decay: float  # λ
    decoupled: bool


def penalized(grad: float, weight: float, weight_decay: float) -> float:
    """g + λ w: the gradient once the penalty λ w² / 2 is added to the loss."""
    return grad if weight_decay == 0 else grad + weight_decay * weight


def sgd(weight: float, grad: float, settings: SGDSettings) -> float:
    """w ← w − η g."""
    grad = penalized(grad, weight, settings.weight_decay)
    return weight - settings.lr * grad


def sgd_momentum(
    weight: float, grad: float, velocity: float, step: int, settings: SGDSettings
) -> tuple[float, float]:
    """v ← μ v + (1 − τ) g, and w ← w − η v. Step 1 starts v at g. Gives the new w and v."""
    lr, momentum, dampening, weight_decay, nesterov = settings
    grad = penalized(grad, weight, weight_decay)
    velocity = grad if step == 1 else momentum * velocity + (1 - dampening) * grad
    direction = grad + momentum * velocity if nesterov else velocity  # Nesterov looks a step ahead
    return weight - lr * direction, velocity


def adam(
    weight: float, grad: float, mean: float, square: float, step: int, settings: AdamSettings
) -> tuple[float, float, float]:
    """w ← w − η m̂ / (√v̂ + ε), where m and v are running averages of g and g².

    Gives the new w, m and v.
    """
    lr, beta1, beta2, eps, weight_decay, decoupled = settings
    if decoupled:  # AdamW shrinks the weight itself, so that √v̂ does not rescale the decay
        weight = weight * (1 - lr * weight_decay)
    else:
        grad = penalized(grad, weight, weight_decay)
    mean = beta1 * mean + (1 - beta1) * grad
    square = beta2 * square + (1 - beta2) * grad * grad
    # The averages start at 0, so after t steps they are too small by the factor 1 − βᵗ.
    corrected_mean = divide(mean, 1 - power(beta1, step))
    corrected_square = divide(square, 1 - power(beta2, step))
    direction = divide(corrected_mean, sqrt(corrected_square) + eps)
    return weight - lr * direction, mean, square


def length(x: Vector) -> float:
    """‖x‖ = √(Σ_i x_i²)."""
    peak = largest([0.0] + [abs(x_i) for x_i in x])
    if not 0 < peak < INF:  # 0, ∞ and NaN are the answer already
        return peak
    shrunk = [x_i / peak for x_i in x]  # at most 1, so that no square overflows
    return peak * sqrt(dot(shrunk, shrunk))


def clip(grad: Vector, norm: float, limit: float) -> Vector:
    """g ← g · min(1, limit / ‖g‖): the same direction, but no longer than the limit."""
    factor = minimum(1.0, limit / (norm + 1e-6))  # a gradient of 0 must not divide by 0
    return scaled(factor, grad)


# The same, for lists of arrays: once for each entry of each parameter.


def sgd_step_kernel(
    params: Sequence[InOut],
    grads: Sequence[Array],
    velocities: Sequence[InOut] | None,
    steps: Sequence[InOut],
    settings: Array,
    nesterov: bool,
) -> None:
    chosen = SGDSettings._make([*settings.tolist(), nesterov])
    for n, param in enumerate(params):
        step = _count_step(steps[n])
        w, g = flatten(param), flatten(grads[n])
        if velocities is None or chosen.momentum == 0:
            for i in range(param.size):
                w[i] = sgd(w[i], g[i], chosen)
        else:
            v = flatten(velocities[n])
            for i in range(param.size):
                w[i], v[i] = sgd_momentum(w[i], g[i], v[i], step, chosen)
            store(velocities[n], v)
        store(param, w)


def adam_step_kernel(
    params: Sequence[InOut],
    grads: Sequence[Array],
    means: Sequence[InOut],
    squares: Sequence[InOut],
    steps: Sequence[InOut],
    settings: Array,
    decoupled: bool,
) -> None:
    chosen = AdamSettings._make([*settings.tolist(), decoupled])
    for n, param in enumerate(params):
        step = _count_step(steps[n])
        w, g, m, v = flatten(param), flatten(grads[n]), flatten(means[n]), flatten(squares[n])
        for i in range(param.size):
            w[i], m[i], v[i] = adam(w[i], g[i], m[i], v[i], step, chosen)
        store(param, w)
        store(means[n], m)
        store(squares[n], v)


def clip_norm_kernel(grads: Sequence[InOut], limit: float, norm: Out) -> None:
    total_norm = length([entry for grad in grads for entry in flatten(grad)])
    for grad in grads:
        store(grad, clip(flatten(grad), total_norm, limit))
    store(norm, total_norm)


def _count_step(steps: InOut) -> int:
    """Count one more step, and give its number. The first is 1."""
    step: int = steps.item() + 1
    store(steps, step)
    return step
