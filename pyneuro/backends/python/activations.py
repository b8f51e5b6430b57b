"""Activation functions, which bend a neuron's weighted sum z into its output a = f(z).

Each backward function applies the chain rule, ∂L/∂z = ∂L/∂a · f′(z), where ``grad`` is ∂L/∂a.
"""

from collections.abc import Callable

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.operators import Activation
from pyneuro.backends.python import scalar
from pyneuro.backends.python.elementwise import each
from pyneuro.backends.python.lists import flatten, store
from pyneuro.backends.python.scalar import PI, erf, exp, sqrt


def relu(z: float) -> float:
    """a = max(0, z)."""
    return 0.0 if z <= 0 else z  # NaN fails every comparison, so it comes through


def relu_backward(a: float, grad: float) -> float:
    """f′ is 1 where the neuron is on, and 0 where it is off."""
    return 0.0 if a <= 0 else grad


def sigmoid(z: float) -> float:
    """σ(z) = 1 / (1 + exp(−z))."""
    return 1 / (1 + exp(-z))


def sigmoid_backward(a: float, grad: float) -> float:
    """σ′ = σ (1 − σ)."""
    slope = a * (1 - a)
    return grad * slope


def tanh(z: float) -> float:
    """tanh(z) = (exp(z) − exp(−z)) / (exp(z) + exp(−z))."""
    return scalar.tanh(z)  # the formula as written overflows far from 0, and loses digits near it


def tanh_backward(a: float, grad: float) -> float:
    """tanh′ = 1 − tanh²."""
    slope = 1 - a * a
    return grad * slope


def normal_cdf(z: float) -> float:
    """Φ(z), the chance that a standard normal number is below z."""
    return (1 + erf(z / sqrt(2))) / 2


def gelu(z: float) -> float:
    """a = z Φ(z): a ReLU whose gate opens gradually."""
    return z * normal_cdf(z)


def gelu_backward(z: float, grad: float) -> float:
    """f′ = Φ(z) + z φ(z), where φ = Φ′ is the bell curve."""
    density = exp(-z * z / 2) / sqrt(2 * PI)
    slope = normal_cdf(z) + z * density
    return grad * slope


GELU_SCALE = sqrt(2 / PI)
GELU_CUBIC = 0.044715


def approximate_cdf(z: float) -> float:
    """Φ(z) ≈ (1 + tanh u) / 2, where u = √(2/π) (z + 0.044715 z³)."""
    u = GELU_SCALE * (z + GELU_CUBIC * z * z * z)
    return (1 + tanh(u)) / 2


def gelu_tanh(z: float) -> float:
    """a = z g, where the gate g approximates Φ(z). This is GPT-2's GELU."""
    return z * approximate_cdf(z)


def gelu_tanh_backward(z: float, grad: float) -> float:
    """f′ = g + z · 2g (1 − g) u′."""
    gate = approximate_cdf(z)
    u_slope = GELU_SCALE * (1 + 3 * GELU_CUBIC * z * z)
    is_still = gate in (0, 1)  # which it is long before z² overflows
    gate_slope = 0.0 if is_still else 2 * gate * (1 - gate) * u_slope
    slope = gate + z * gate_slope
    return grad * slope


def silu(z: float) -> float:
    """a = z σ(z)."""
    return z * sigmoid(z)


def silu_backward(z: float, grad: float) -> float:
    """f′ = σ + z σ (1 − σ)."""
    gate = sigmoid(z)
    slope = gate + z * gate * (1 - gate)
    return grad * slope


FORWARD: dict[Activation, Callable[[float], float]] = {
    Activation.RELU: relu,
    Activation.SIGMOID: sigmoid,
    Activation.TANH: tanh,
    Activation.GELU: gelu,
    Activation.GELU_TANH: gelu_tanh,
    Activation.SILU: silu,
}

BACKWARD: dict[Activation, Callable[[float, float], float]] = {
    Activation.RELU: relu_backward,
    Activation.SIGMOID: sigmoid_backward,
    Activation.TANH: tanh_backward,
    Activation.GELU: gelu_backward,
    Activation.GELU_TANH: gelu_tanh_backward,
    Activation.SILU: silu_backward,
}


# The same, for arrays.


def activation_kernel(kind: Activation, z: Array, out: Out) -> None:
    store(out, each(FORWARD[kind], flatten(z)))


def activation_backward_kernel(kind: Activation, saved: Array, grad: Array, out: Out) -> None:
    store(out, each(BACKWARD[kind], flatten(saved), flatten(grad)))
