"""Losses for yes-or-no questions. The target y is 1 for yes, 0 for no, or anything between."""

from typing import Any

from pyneuro.autograd import Function, Tensor
from pyneuro.autograd.checks import backend_of, float_backend_of
from pyneuro.autograd.shapes import check_broadcasts_to
from pyneuro.nn.functional.activations import logsigmoid
from pyneuro.nn.functional.reduction import check_same_shape, reduce_losses, refuse_any

_LOWEST_LOG = -100.0  # stands for ln 0, so that one confident mistake does not make the loss ∞
_LEAST_VARIANCE = 1e-12  # likewise for the gradient


class BinaryCrossEntropy(Function):
    """Written with its own derivative, because the chain rule gives 0 / 0 at p = 0 and p = 1."""

    @staticmethod
    def forward(ctx: Any, p: Tensor, y: Tensor) -> Tensor:
        """ℓ = −(y ln p + (1 − y) ln(1 − p))."""
        log_yes = p.log().clamp(min=_LOWEST_LOG)
        log_no = (-p).log1p().clamp(min=_LOWEST_LOG)
        ctx.save_for_backward(p, y, log_yes, log_no)
        return (y - 1) * log_no - y * log_yes

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        """∂ℓ/∂p = (p − y) / (p (1 − p)), and ∂ℓ/∂y = ln(1 − p) − ln p."""
        p, y, log_yes, log_no = ctx.saved_tensors
        grad_p = grad * (p - y) / (p * (1 - p)).clamp(min=_LEAST_VARIANCE)
        return grad_p, grad * (log_no - log_yes) if ctx.needs_input_grad[1] else None


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """ℓ = −w (y ln p + (1 − y) ln(1 − p)), for a probability p. No logarithm goes below −100."""
    caller = "binary_cross_entropy"
    target = _target_like(caller, input, target)
    _check_probabilities("input", input, "; for logits, use binary_cross_entropy_with_logits")
    _check_probabilities("target", target, "")
    losses = BinaryCrossEntropy.apply(input, target)
    return reduce_losses(caller, _weighted(caller, "weight", losses, weight), reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The same loss for p = σ(z), worked out from the logit z so that it never overflows.

    ``pos_weight`` scales the "yes" term alone.
    """
    caller = "binary_cross_entropy_with_logits"
    target = _target_like(caller, input, target)
    log_yes = logsigmoid(input)
    log_no = log_yes - input  # 1 − σ(z) = σ(z) e⁻ᶻ
    losses = (target - 1) * log_no - _weighted(caller, "pos_weight", target, pos_weight) * log_yes
    return reduce_losses(caller, _weighted(caller, "weight", losses, weight), reduction)


def _target_like(caller: str, input: Tensor, target: Tensor) -> Tensor:
    """The target in the input's float dtype, so that labels may be integers or bools."""
    float_backend_of(caller, input)
    check_same_shape(caller, input, target)
    return target.to(input.dtype)


def _weighted(caller: str, name: str, values: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return values
    backend_of(f"{caller} (the {name})", weight, values)
    check_broadcasts_to(f"{caller} (the {name})", weight.shape, values.shape)
    return values * weight


def _check_probabilities(name: str, values: Tensor, advice: str) -> None:
    outside = (values < 0) | (values > 1)
    refuse_any(outside, f"binary_cross_entropy: the {name} has values outside [0, 1]{advice}")
