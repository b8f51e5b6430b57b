"""The activation functions that have kernels of their own."""

from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.autograd.ops.casts import as_float
from pyneuro.backends import Activation, Array, run
lazy from pyneuro.autograd.tensor import Tensor


def _activate(name: str, kind: Activation, input: Tensor) -> Tensor:
    input = as_float(name, input)
    backend, z = input._backend, input._array
    out = wrap(backend.empty(z.shape, z.dtype), backend)
    run(backend.kernels.activation, kind, z, out._array)
    saved = out if kind.slope_uses_output else input
    values = saved._array

    def backward(grad: Array) -> Grads:
        grad_z = backend.empty(grad.shape, grad.dtype)
        run(backend.kernels.activation_backward, kind, values, grad, grad_z)
        return (grad_z,)

    return record(name, out, (input,), backward, saved=(saved,), fresh=True)


def relu(input: Tensor) -> Tensor:
    """max(0, x), with slope 0 at 0."""
    backend_of("relu", input)
    if input._array.dtype.kind == "i":
        return input.clamp_min(0)
    return _activate("relu", Activation.RELU, input)


def sigmoid(input: Tensor) -> Tensor:
    """σ(x) = 1 / (1 + e⁻ˣ)."""
    return _activate("sigmoid", Activation.SIGMOID, input)


def tanh(input: Tensor) -> Tensor:
    """(eˣ − e⁻ˣ) / (eˣ + e⁻ˣ)."""
    return _activate("tanh", Activation.TANH, input)


def silu(input: Tensor) -> Tensor:
    """x · σ(x)."""
    return _activate("silu", Activation.SILU, input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x), where Φ is the normal distribution function or its "tanh" approximation."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', got {approximate!r}")
    kind = Activation.GELU if approximate == "none" else Activation.GELU_TANH
    return _activate("gelu", kind, input)
