"""Activation functions as layers. With ``inplace=True`` the result overwrites the input."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.nn import functional as F
from pyneuro.nn.checks import check_choice
from pyneuro.nn.layer import Layer, Placement


class _MaybeInPlace(Layer):
    def __init__(self, inplace: bool = False, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        self.inplace = inplace

    def _settings(self) -> list[str]:
        return []

    def extra_repr(self) -> str:
        return ", ".join(self._settings() + (["inplace=True"] if self.inplace else []))


class ReLU(_MaybeInPlace):
    """y = max(x, 0)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


class LeakyReLU(_MaybeInPlace):
    """y = x where x > 0, and negative_slope · x elsewhere."""

    def __init__(
        self, negative_slope: float = 0.01, inplace: bool = False, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(inplace, **placement)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)

    def _settings(self) -> list[str]:
        return [f"negative_slope={self.negative_slope}"]


class ELU(_MaybeInPlace):
    """y = x where x > 0, and α (eˣ − 1) elsewhere."""

    def __init__(
        self, alpha: float = 1.0, inplace: bool = False, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(inplace, **placement)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)

    def _settings(self) -> list[str]:
        return [f"alpha={self.alpha}"]


class SiLU(_MaybeInPlace):
    """y = x σ(x)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.silu(input, self.inplace)


class Sigmoid(Layer):
    """σ(x) = 1 / (1 + e⁻ˣ)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


class Tanh(Layer):
    """y = (eˣ − e⁻ˣ) / (eˣ + e⁻ˣ)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.tanh(input)


class GELU(Layer):
    """y = x Φ(x), where Φ is the standard normal distribution function.

    With ``approximate="tanh"``, Φ(x) ≈ ½ (1 + tanh(√(2/π) (x + 0.044715 x³))).
    """

    def __init__(self, approximate: str = "none", **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        check_choice("GELU", "approximate", approximate, ("none", "tanh"))
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, approximate=self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class Softplus(Layer):
    """y = ln(1 + exp(β x)) / β, a smooth ReLU; y = x where β x passes ``threshold``."""

    def __init__(
        self, beta: float = 1.0, threshold: float = 20.0, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        self.beta = beta
        self.threshold = threshold

    def forward(self, input: Tensor) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)

    def extra_repr(self) -> str:
        return f"beta={self.beta}, threshold={self.threshold}"


class Softshrink(Layer):
    """y = sign(x) max(|x| − λ, 0), which is exactly 0 from −λ to λ."""

    def __init__(self, lambd: float = 0.5, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        self.lambd = lambd

    def forward(self, input: Tensor) -> Tensor:
        return F.softshrink(input, self.lambd)

    def extra_repr(self) -> str:
        return str(self.lambd)


class _AlongAnAxis(Layer):
    def __init__(self, dim: int | None = None, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        self.dim = dim

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class Softmax(_AlongAnAxis):
    """p_k = exp(z_k) / Σ_j exp(z_j), along ``dim``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongAnAxis):
    """ln p_k = z_k − ln Σ_j exp(z_j), along ``dim``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)


class LogSigmoid(Layer):
    """y = ln σ(x)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)
