"""Batch normalisation: the one layer whose output for an example depends on the others."""

from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.factories import empty
from pyneuro.nn import init
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Layer, Placement, new_parameter
from pyneuro.nn.parameter import Parameter


class BatchNorm1d(Layer):
    """y = (x − mean) / √(variance + ε) · γ + β, for each channel of (N, C) or (N, C, L).

    Training uses the batch's statistics, and keeps running averages of them for ``eval()``.
    Each batch has a share of ``momentum`` in those; with None, all batches count equally.
    """

    weight: Parameter | None
    bias: Parameter | None
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        check_sizes("BatchNorm1d", 0, num_features=num_features)
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        for name, wanted in (("weight", affine), ("bias", affine and bias)):
            self.register_parameter(
                name, new_parameter(num_features, **placement) if wanted else None
            )
        for name in ("running_mean", "running_var", "num_batches_tracked"):
            self.register_buffer(name, None)
        if track_running_stats:
            self.running_mean = empty(num_features, **placement)
            self.running_var = empty(num_features, **placement)
            self.num_batches_tracked = self.running_mean.new_empty((), dtype=int64)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen: mean 0 and variance 1."""
        starts = (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)
        for buffer, value in starts:
            if buffer is not None:
                init.constant_(buffer, value)

    def reset_parameters(self) -> None:
        """γ = 1 and β = 0, and no batches seen."""
        self.reset_running_stats()
        for parameter, value in ((self.weight, 1), (self.bias, 0)):
            if parameter is not None:
                init.constant_(parameter, value)

    def forward(self, input: Tensor) -> Tensor:
        backend_of("BatchNorm1d", input)
        if input.ndim not in (2, 3):
            raise ValueError(f"BatchNorm1d: expected (N, C) or (N, C, L), got shape {input.shape}")
        if input.shape[1] != self.num_features and (self.affine or self.track_running_stats):
            raise RuntimeError(
                f"BatchNorm1d: expected {self.num_features} channels along axis 1, got shape "
                f"{input.shape}; transpose an input whose channels come last"
            )
        mean, variance, seen = self.running_mean, self.running_var, self.num_batches_tracked
        if self.training and not self.track_running_stats:
            mean = variance = seen = None
        share: Tensor | float = self.momentum or 0.0
        if self.momentum is None and seen is not None:
            share = 1 / (seen + 1).to(input.dtype)  # a tensor, so that a captured step follows it
        from_batch = self.training or mean is None
        output = ops.batch_norm(
            input, mean, variance, self.weight, self.bias, from_batch, share, self.eps
        )
        if self.training and seen is not None:
            seen.add_(1)
        return output

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"affine={self.affine}, bias={self.bias is not None}, "
            f"track_running_stats={self.track_running_stats}"
        )
