"""Layers that shorten a sequence (N, C, L) by summarising windows of it."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.nn import functional as F
from pyneuro.nn.layer import Layer, Placement


class _Pool(Layer):
    def __init__(
        self,
        kernel_size: int,
        stride: int | None = None,
        padding: int = 0,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class MaxPool1d(_Pool):
    """y_i = max_k x_(i · stride + k), for k below ``kernel_size``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.max_pool1d(input, self.kernel_size, self.stride, self.padding)


class AvgPool1d(_Pool):
    """y_i = mean_k x_(i · stride + k), for k below ``kernel_size``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, self.kernel_size, self.stride, self.padding)


class _AdaptivePool(Layer):
    def __init__(self, output_size: int, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        self.output_size = output_size

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveMaxPool1d(_AdaptivePool):
    """``MaxPool1d`` with windows that give ``output_size`` values for any length."""

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_max_pool1d(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptivePool):
    """``AvgPool1d`` with windows that give ``output_size`` values for any length."""

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)
