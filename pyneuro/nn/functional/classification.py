"""Losses for choosing among C classes.

``input`` is (C,), (N, C) or (N, C, d₁, d₂, …). A target of int64 classes has that shape without C.
``weight`` is (C,): it scales each class's losses, and the mean then divides by the total weight of
the targets. Targets equal to ``ignore_index`` do not count; if all are, the loss is 0.
"""

import math

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of, check_dtype, check_probability
from pyneuro.autograd.dtypes import int64
from pyneuro.nn.checks import indexing_by_class
from pyneuro.nn.functional.reduction import check_reduction, reduce_losses


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """ℓ = −Σ_k w_k y_k ln softmax(z)_k, for logits z.

    y is the one-hot vector of a class, or a float target shaped like ``input``.
    ``label_smoothing`` ε turns it into (1 − ε) y + ε / C.
    """
    tensors = isinstance(input, Tensor) and isinstance(target, Tensor)
    if tensors and weight is None and input.ndim == 2 and target.ndim == 1:
        return ops.class_cross_entropy(input, target, ignore_index, label_smoothing, reduction)

    check_probability("cross_entropy", "label_smoothing", label_smoothing)
    logits = _classes_last("cross_entropy", input, target, weight)
    if target.shape == input.shape and target.is_floating_point():
        if ignore_index >= 0:
            raise ValueError("cross_entropy: ignore_index needs class targets, not probabilities")
        wanted = _classes_last("cross_entropy", target, target, None)
        losses = _soft_losses(ops.log_softmax(logits, -1), wanted, weight, label_smoothing)
        return reduce_losses("cross_entropy", losses, reduction)

    _check_classes("cross_entropy", input, logits, target)
    if weight is not None:
        log_probs = ops.log_softmax(logits, -1)
        return _class_loss(
            "cross_entropy", log_probs, target, weight, ignore_index, label_smoothing, reduction
        )
    rows = logits.reshape(target.numel(), logits.shape[-1])
    loss = ops.class_cross_entropy(rows, target.flatten(), ignore_index, label_smoothing, reduction)
    return loss.reshape(target.shape) if reduction == "none" else loss


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """ℓ = −w_y ln p_y, for log-probabilities ln p and a class y."""
    log_probs = _classes_last("nll_loss", input, target, weight)
    _check_classes("nll_loss", input, log_probs, target)
    return _class_loss("nll_loss", log_probs, target, weight, ignore_index, 0.0, reduction)


def _class_loss(
    caller: str,
    log_probs: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    smoothing: float,
    reduction: str,
) -> Tensor:
    check_reduction(caller, reduction)
    ignored = target == ignore_index
    classes = target.masked_fill(ignored, 0)  # any real class will do: its loss is discarded
    with indexing_by_class(caller):
        losses = -log_probs.gather(-1, classes.unsqueeze(-1)).squeeze(-1)
    counts = (~ignored).to(log_probs.dtype)
    if weight is not None:
        counts = counts * weight.gather(0, classes.flatten()).reshape(classes.shape)
        losses = losses * counts
    if smoothing:
        uniform_losses = -(log_probs if weight is None else log_probs * weight).mean(dim=-1)
        losses = (1 - smoothing) * losses + smoothing * uniform_losses
    losses = losses.masked_fill(ignored, 0.0)
    if reduction != "mean":
        return reduce_losses(caller, losses, reduction)
    total = counts.sum()
    return losses.sum() / total.masked_fill(total == 0, 1.0)


def _soft_losses(
    log_probs: Tensor, wanted: Tensor, weight: Tensor | None, smoothing: float
) -> Tensor:
    if smoothing:
        wanted = (1 - smoothing) * wanted + smoothing / wanted.shape[-1]
    if weight is not None:
        wanted = wanted * weight
    ruled_out = (wanted == 0) & (log_probs == -math.inf)  # 0 · ln 0 is 0, its limit, not NaN
    return -(wanted * log_probs.masked_fill(ruled_out, 0.0)).sum(dim=-1)


def _classes_last(caller: str, input: Tensor, target: Tensor, weight: Tensor | None) -> Tensor:
    """A view of ``input`` with the classes along its last axis."""
    backend_of(caller, input, target, weight)
    if input.ndim == 0:
        raise ValueError(f"{caller}: the input needs an axis of classes, but it is one number")
    scores = input if input.ndim <= 2 else input.permute(0, *range(2, input.ndim), 1)
    if weight is not None and weight.shape != scores.shape[-1:]:
        raise ValueError(
            f"{caller}: expected one weight for each of {scores.shape[-1]} classes, "
            f"but got shape {weight.shape}"
        )
    return scores


def _check_classes(caller: str, input: Tensor, scores: Tensor, target: Tensor) -> None:
    if target.shape != scores.shape[:-1]:
        raise ValueError(
            f"{caller}: an input of shape {input.shape} has {scores.shape[-1]} classes "
            f"(along axis {min(1, input.ndim - 1)}) and needs a target of shape "
            f"{scores.shape[:-1]}, but got {target.shape}"
        )
    check_dtype(caller, "the class labels", target, int64)
