"""Losses as layers. ``reduction`` is "mean", "sum", or "none" for one loss an example."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.nn import functional as F
from pyneuro.nn.checks import check_choice
from pyneuro.nn.functional.information import KL_REDUCTIONS
from pyneuro.nn.functional.reduction import check_reduction
from pyneuro.nn.layer import Layer, Placement


class _Loss(Layer):
    def __init__(self, *, reduction: str = "mean", **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        check_reduction(type(self).__name__, reduction)
        self.reduction = reduction


class _WeightedLoss(_Loss):
    _tensor_settings = 1
    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        reduction: str = "mean",
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(reduction=reduction, **placement)
        self.register_buffer("weight", weight)
        self.to(**placement)


class MSELoss(_Loss):
    """ℓ = (ŷ − y)²."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """ℓ = |ŷ − y|."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


class HuberLoss(_Loss):
    """With d = |ŷ − y|: ℓ = d² / 2 where d < δ, and δ (d − δ/2) elsewhere."""

    def __init__(
        self, reduction: str = "mean", delta: float = 1.0, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(reduction=reduction, **placement)
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, self.reduction, self.delta)


class SmoothL1Loss(_Loss):
    """With d = |ŷ − y|: ℓ = d² / 2β where d < β, and d − β/2 elsewhere."""

    def __init__(
        self, *, reduction: str = "mean", beta: float = 1.0, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(reduction=reduction, **placement)
        self.beta = beta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class GaussianNLLLoss(_Loss):
    """ℓ = (ln σ² + (ŷ − y)² / σ²) / 2, given the mean ŷ, the truth y and the variance σ²."""

    def __init__(
        self,
        *,
        full: bool = False,
        eps: float = 1e-6,
        reduction: str = "mean",
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(reduction=reduction, **placement)
        self.full = full
        self.eps = eps

    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        return F.gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)


class KLDivLoss(Layer):
    """ℓ = p (ln p − ln q), given ln q and p. Its "batchmean" is the mean KL(p ‖ q) of the rows."""

    def __init__(
        self, *, reduction: str = "mean", log_target: bool = False, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        check_choice("KLDivLoss", "reduction", reduction, KL_REDUCTIONS)
        self.reduction = reduction
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class NLLLoss(_WeightedLoss):
    """ℓ = −w_y ln p_y, given the log-probabilities ln p and the class y."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(weight, reduction=reduction, **placement)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class CrossEntropyLoss(_WeightedLoss):
    """ℓ = −Σ_k w_k y_k ln softmax(z)_k, given the logits z and a class or a distribution y."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(weight, reduction=reduction, **placement)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCELoss(_WeightedLoss):
    """ℓ = −w (y ln p + (1 − y) ln(1 − p)), given the probability p."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """ℓ = −w (pos_weight · y ln σ(z) + (1 − y) ln(1 − σ(z))), given the logit z."""

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(weight, reduction=reduction, **placement)
        self.register_buffer("pos_weight", pos_weight)
        self.to(**placement)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )
