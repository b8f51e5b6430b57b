"""Layers that rescale each vector on its own, over the last axes: ``normalized_shape``."""

from collections.abc import Sequence
from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.nn import init
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Layer, Placement, new_parameter
from pyneuro.nn.parameter import Parameter


def _as_shape(caller: str, sizes: int | Sequence[int]) -> tuple[int, ...]:
    shape = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    for size in shape:
        check_sizes(caller, 0, normalized_shape=size)
    return shape


class LayerNorm(Layer):
    """y = (x − mean(x)) / √(variance(x) + ε) · γ + β, where γ is ``weight`` and β ``bias``."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        self.normalized_shape = _as_shape("LayerNorm", normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.register_parameter("weight", None)
        self.register_parameter("bias", None)
        if elementwise_affine:
            self.weight = new_parameter(*self.normalized_shape, **placement)
        if elementwise_affine and bias:
            self.bias = new_parameter(*self.normalized_shape, **placement)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """γ = 1 and β = 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, "
            f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        )


class RMSNorm(Layer):
    """y = x / √(mean(x²) + ε) · γ. Without ``eps``, ε is the dtype's own precision."""

    weight: Parameter | None

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        self.normalized_shape = _as_shape("RMSNorm", normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.register_parameter("weight", None)
        if elementwise_affine:
            self.weight = new_parameter(*self.normalized_shape, **placement)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """γ = 1."""
        if self.weight is not None:
            init.ones_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return ops.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"
        )
