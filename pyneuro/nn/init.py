"""Starting values for weights. Each function fills a tensor in place, unseen by autograd.

A weight of shape (n_out, n_in) has a fan-in of n_in and a fan-out of n_out.
"""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from pyneuro.autograd import Tensor, factories, no_grad
from pyneuro.autograd.dtypes import float64
from pyneuro.autograd.random import Generator
from pyneuro.missing import explain_missing
from pyneuro.nn.checks import check_choice
from pyneuro.nn.outline import is_outline

__all__ = [
    "calculate_gain",
    "constant_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_LINEAR = ("linear", "conv1d", "conv2d", "conv3d")
_TRANSPOSED = ("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
_GAINS = {
    **dict.fromkeys((*_LINEAR, *_TRANSPOSED, "sigmoid"), 1.0),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that makes up for how much an activation shrinks its input's spread.

    ``param`` is the negative slope of ``"leaky_relu"``.
    """
    check_choice("calculate_gain", "nonlinearity", nonlinearity, (*_GAINS, "leaky_relu"))
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope**2))
    return _GAINS[nonlinearity]


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Every entry is ``val``."""
    _check_tensor(tensor)
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Every entry is 0."""
    return constant_(tensor, 0.0)


def ones_(tensor: Tensor) -> Tensor:
    """Every entry is 1."""
    return constant_(tensor, 1.0)


def eye_(tensor: Tensor) -> Tensor:
    """The identity matrix."""
    _check_tensor(tensor)
    if tensor.ndim != 2:
        raise ValueError(f"eye_: expected a matrix, but got shape {tensor.shape}")
    with no_grad():
        return tensor.copy_(factories.eye(tensor.shape[0], tensor.shape[1], device=tensor.device))


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw evenly from between a and b."""
    _check_tensor(tensor)
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from the normal distribution N(mean, std²)."""
    _check_tensor(tensor)
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """N(mean, std²) kept within [a, b]: x = Φ⁻¹(u), with u from U(Φ(a), Φ(b))."""
    _check_tensor(tensor)
    normal = NormalDist(mean, std)
    low, high = normal.cdf(a), normal.cdf(b)
    if not low < high:
        raise ValueError(f"trunc_normal_: N({mean}, {std}²) has no weight between {a} and {b}")
    if is_outline(tensor):
        return tensor
    draws = factories.empty(tensor.numel(), dtype=float64, device=tensor.device)
    uniforms = draws.uniform_(low, high, generator=generator).tolist()
    values = [normal.inv_cdf(u) if 0 < u < 1 else mean for u in uniforms]
    return _set(tensor, np.clip(values, a, b).reshape(tensor.shape))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """U(−a, a) with a = gain · √(6 / (fan_in + fan_out)) (Glorot and Bengio, 2010)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """N(0, σ²) with σ = gain · √(2 / (fan_in + fan_out))."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """U(−b, b) with b = gain · √(3 / fan) (He et al., 2015); ``a`` is the negative slope."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """N(0, σ²) with σ = gain / √fan."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """A random matrix with orthonormal rows or columns, whichever are fewer, times ``gain``."""
    columns, _ = _fans(tensor)
    if is_outline(tensor):
        return tensor
    rows = tensor.shape[0]
    tall = factories.empty(max(rows, columns), min(rows, columns), device=tensor.device)
    q, r = np.linalg.qr(tall.normal_(generator=generator).double().cpu().numpy())
    q = q * np.sign(np.diag(r))  # QR's own choice of signs would favour some matrices
    return _set(tensor, gain * (q if rows >= columns else q.T).reshape(tensor.shape))


def _check_tensor(tensor: object) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"init: expected a tensor, such as layer.weight, but got {type(tensor).__name__}"
        )


def _set(tensor: Tensor, values: object) -> Tensor:
    with no_grad():
        return tensor.copy_(factories.tensor(values, dtype=tensor.dtype, device=tensor.device))


def _fans(tensor: Tensor) -> tuple[int, int]:
    _check_tensor(tensor)
    if tensor.ndim < 2:
        raise ValueError(
            f"init: fan-in and fan-out need a weight of 2 or more axes, not {tensor.shape}"
        )
    window = math.prod(tensor.shape[2:])
    return tensor.shape[1] * window, tensor.shape[0] * window


def _xavier_std(tensor: Tensor, gain: float) -> float:
    fan_in, fan_out = _fans(tensor)
    return gain * math.sqrt(2 / max(fan_in + fan_out, 1))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    check_choice("init", "mode", mode, ("fan_in", "fan_out"))
    fan_in, fan_out = _fans(tensor)
    fan = fan_in if mode == "fan_in" else fan_out
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    bound = math.sqrt(3) * std  # U(−a, a) has variance a² / 3
    return uniform_(tensor, -bound, bound, generator)


if not TYPE_CHECKING:
    __getattr__ = explain_missing(__name__)
