"""Activation functions. With ``inplace=True`` the result overwrites the input."""

import warnings

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import DType


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """y = max(x, 0)."""
    output = ops.relu(input)
    return input.copy_(output) if inplace else output


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """y = x where x > 0, and negative_slope · x elsewhere."""
    backend_of("leaky_relu", input)
    if inplace:
        # The backward pass may need x after it is overwritten, so the function gets a copy.
        return input.copy_(leaky_relu(input.clone(), negative_slope))
    return ops.where(input > 0, input, input * negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """y = x where x > 0, and α (eˣ − 1) elsewhere."""
    backend_of("elu", input)
    if inplace:
        return input.copy_(elu(input.clone(), alpha))
    positive = input > 0
    # An overflow in the branch not taken would still reach the gradient, as 0 · ∞.
    safe = input.masked_fill(positive, 0.0)
    return ops.where(positive, input, safe.expm1() * alpha)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """y = x σ(x)."""
    if inplace:
        return input.copy_(ops.silu(input.clone()))
    return ops.silu(input)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """y = ln(1 + exp(β x)) / β, and y = x where β x passes ``threshold``."""
    backend_of("softplus", input)
    scaled = input if beta == 1 else input * beta
    large = scaled > threshold
    curve = scaled.masked_fill(large, 0.0).exp().log1p()  # masked for the reason given in elu
    return ops.where(large, input, curve if beta == 1 else curve / beta)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """y = sign(x) max(|x| − λ, 0): a step of λ towards 0 that stops there, as the lasso takes."""
    backend_of("softshrink", input)
    if not lambd >= 0:
        raise ValueError(f"softshrink: lambd must not be negative, but got {lambd}")
    shrunk = input - ops.clamp(input.detach(), -lambd, lambd)
    return shrunk.masked_fill(input.abs() <= lambd, 0.0)  # where not even a gradient of ∞ passes


def logsigmoid(input: Tensor) -> Tensor:
    """ln σ(x) = −softplus(−x), which stays finite where σ(x) rounds to 0."""
    backend_of("logsigmoid", input)
    return -softplus(-input, threshold=40.0)  # past 40, not even float64 can tell the difference


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """y = a σ(b), where a and b are the two halves of the input along ``dim``."""
    backend_of("glu", input)
    if input.size(dim) % 2:
        raise RuntimeError(f"glu: dim {dim} of shape {input.shape} must have an even size")
    values, gates = input.chunk(2, dim)
    return values * gates.sigmoid()


def softmax(input: Tensor, dim: int | None = None, *, dtype: DType | None = None) -> Tensor:
    """p_k = exp(z_k) / Σ_j exp(z_j), along ``dim``. Scores that are all −∞ give zeros."""
    if dim is None:
        dim = _implied_dim("softmax", input)
    return ops.softmax(input, dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: DType | None = None) -> Tensor:
    """ln p_k = z_k − ln Σ_j exp(z_j), along ``dim``."""
    if dim is None:
        dim = _implied_dim("log_softmax", input)
    return ops.log_softmax(input, dim, dtype)


def _implied_dim(caller: str, input: Tensor) -> int:
    """The axis that PyTorch picks when none is given."""
    dim = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"{caller}: no dim was given, so dim={dim} is used; pass one", stacklevel=3)
    return dim
