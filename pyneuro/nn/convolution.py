"""Convolutions along one axis: the same small linear map, applied to every window of a signal.

``backends/python/convolution.py`` defines them in plain loops.
"""

import math
from typing import ClassVar, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.ops.convolution import Size, one_size, total_padding
from pyneuro.nn.checks import check_choice, check_sizes
from pyneuro.nn.layer import Layer, Placement, draw_weights, new_parameter
from pyneuro.nn.parameter import Parameter


class _Convolution(Layer):
    transposed: ClassVar[bool]
    bias: Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        name = type(self).__name__
        check_sizes(name, 1, in_channels=in_channels, out_channels=out_channels, groups=groups)
        check_choice(name, "padding_mode", padding_mode, ("zeros",))
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: {in_channels} and {out_channels} channels must both be divisible by "
                f"groups={groups}"
            )
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.groups = groups
        self.kernel_size = (one_size(name, "kernel_size", kernel_size, 1),)
        self.stride = (one_size(name, "stride", stride, 1),)
        self.dilation = (one_size(name, "dilation", dilation, 1),)
        both_ends = total_padding(name, padding, 0, self.stride[0])
        self.padding = padding if isinstance(padding, str) else (both_ends // 2,)

        rows, columns = out_channels, in_channels
        if self.transposed:
            rows, columns = columns, rows
        self.weight = new_parameter(rows, columns // groups, *self.kernel_size, **placement)
        self.register_parameter("bias", new_parameter(out_channels, **placement) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw W and b from U(−1/√n, 1/√n), where n counts the entries of W[0]."""
        draw_weights([self.weight, self.bias], math.prod(self.weight.shape[1:]))

    def extra_repr(self) -> str:
        usual = {"padding": (0,), "dilation": (1,), "output_padding": (0,), "groups": 1}
        words = [f"{self.in_channels}, {self.out_channels}"]
        words += [f"kernel_size={self.kernel_size}", f"stride={self.stride}"]
        words += [
            f"{name}={getattr(self, name)}"
            for name, value in usual.items()
            if getattr(self, name, value) != value
        ]
        return ", ".join(words + ["bias=False"] * (self.bias is None))


class Conv1d(_Convolution):
    """y[o, t] = b[o] + Σ_c Σ_k W[o, c, k] · x[c, t · stride + k · dilation − padding].

    From (B, in_channels, length) to (B, out_channels, windows), or the same without B.
    """

    transposed = False

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """PyTorch's method, which a subclass overrides or calls with another ``weight``."""
        spacing = self.stride, self.padding, self.dilation
        return ops.conv1d(input, weight, bias, *spacing, self.groups)


class ConvTranspose1d(_Convolution):
    """y[o, t · stride + k · dilation − padding] += W[c, o, k] · x[c, t], starting from b[o].

    From (B, in_channels, windows) to (B, out_channels, length), or the same without B. A stride
    makes the signal longer, where ``Conv1d``'s makes it shorter.
    """

    transposed = True
    padding: tuple[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        **placement: Unpack[Placement],
    ) -> None:
        padding = one_size("ConvTranspose1d", "padding", padding, 0)
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(*sizes, bias, padding_mode, **placement)
        self.output_padding = (one_size("ConvTranspose1d", "output_padding", output_padding, 0),)

    def forward(self, input: Tensor) -> Tensor:
        spacing = self.stride, self.padding, self.output_padding
        return ops.conv_transpose1d(
            input, self.weight, self.bias, *spacing, self.groups, self.dilation
        )
