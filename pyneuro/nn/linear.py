"""The fully connected layer."""

from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Layer, Placement, draw_weights, new_parameter
from pyneuro.nn.parameter import Parameter


class Linear(Layer):
    """y = x Wᵀ + b, from (…, in_features) to (…, out_features)."""

    bias: Parameter | None

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        check_sizes("Linear", 0, in_features=in_features, out_features=out_features)
        self.in_features = in_features
        self.out_features = out_features
        self.weight = new_parameter(out_features, in_features, **placement)
        self.register_parameter("bias", new_parameter(out_features, **placement) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw W and b from U(−1/√in_features, 1/√in_features)."""
        draw_weights([self.weight, self.bias], self.in_features)

    def forward(self, input: Tensor) -> Tensor:
        return ops.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}"
        )
