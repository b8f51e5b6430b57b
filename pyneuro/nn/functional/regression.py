"""Losses for predicting a number: ``input`` is the prediction ŷ and ``target`` the truth y."""

import math

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.nn.functional.reduction import check_same_shape, reduce_losses, refuse_any


def _errors(caller: str, input: Tensor, target: Tensor) -> Tensor:
    check_same_shape(caller, input, target)
    return input - target


def _huber(errors: Tensor, delta: float) -> Tensor:
    distance = errors.abs()
    far = distance >= delta  # not true of NaN, which the square then passes on to the gradient
    small = errors.masked_fill(far, 0.0)  # the square of a far error might overflow
    return ops.where(far, (distance - delta / 2) * delta, small * small / 2)


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """ℓ = (ŷ − y)²."""
    errors = _errors("mse_loss", input, target)
    return reduce_losses("mse_loss", errors**2, reduction)


def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """ℓ = |ŷ − y|."""
    return reduce_losses("l1_loss", _errors("l1_loss", input, target).abs(), reduction)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """With d = |ŷ − y|: ℓ = d² / 2 where d < δ, and δ (d − δ/2) elsewhere."""
    if not delta > 0:
        raise ValueError(f"huber_loss: delta must be positive, but got {delta}")
    losses = _huber(_errors("huber_loss", input, target), delta)
    return reduce_losses("huber_loss", losses, reduction)


def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """The Huber loss with δ = β, divided by β; at β = 0 that is the L1 loss."""
    if not beta >= 0:
        raise ValueError(f"smooth_l1_loss: beta must not be negative, but got {beta}")
    errors = _errors("smooth_l1_loss", input, target)
    losses = _huber(errors, beta) / beta if beta else errors.abs()
    return reduce_losses("smooth_l1_loss", losses, reduction)


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """ℓ = −ln N(y; ŷ, σ²) = (ln σ² + (ŷ − y)² / σ²) / 2, plus ln(2π) / 2 if ``full``.

    ``var`` is σ², and counts as at least ``eps``. It is one number, or has the shape of ``input``,
    or that shape with its last axis left out or with one axis of size 1.
    """
    errors = _errors("gaussian_nll_loss", input, target)
    variance = _variance_for(input, var) if isinstance(var, Tensor) else errors.new_full((), var)
    refuse_any(variance < 0, "gaussian_nll_loss: var has negative values; try softplus or exp")
    # The floor keeps a slope of 1, so that a variance that has fallen below it can rise again.
    variance = ops.where(variance < eps, variance - variance.detach() + eps, variance)
    losses = (variance.log() + errors**2 / variance) / 2
    if full:
        losses = losses + math.log(2 * math.pi) / 2
    return reduce_losses("gaussian_nll_loss", losses, reduction)


def _variance_for(input: Tensor, var: Tensor) -> Tensor:
    backend_of("gaussian_nll_loss", input, var)
    if var.ndim == 0 or var.shape == input.shape:
        return var
    if var.shape == input.shape[:-1]:
        return var.unsqueeze(-1)
    unequal = [mine for mine, wanted in zip(var.shape, input.shape, strict=False) if mine != wanted]
    if var.ndim != input.ndim or unequal != [1]:
        raise ValueError(
            f"gaussian_nll_loss: var has shape {var.shape}; give it the input's {input.shape}, "
            "or that without its last axis, or with one axis of size 1"
        )
    return var
