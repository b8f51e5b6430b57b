"""Measures of distributions, in nats. Cross-entropy is their sum: H(p, q) = H(p) + KL(p ‖ q)."""

import math
import warnings

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.nn.checks import check_choice
from pyneuro.nn.functional.reduction import reduce_losses

KL_REDUCTIONS = ("batchmean", "mean", "sum", "none")


def entropy(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """H(p) = −Σ_k p_k ln p_k, for probabilities along ``dim``. A p_k of 0 adds nothing."""
    return ops.entr(input).sum(dim, keepdim)


def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """KL(p ‖ q) = Σ_k p_k (ln p_k − ln q_k). A p_k of 0 adds nothing, even where q_k is 0.

    ``input`` is ln q, and ``target`` is p or, with ``log_target``, ln p. "batchmean" gives the
    mean divergence of the rows; "mean" divides by the number of classes too.
    """
    backend_of("kl_div", input, target)
    check_choice("kl_div", "reduction", reduction, KL_REDUCTIONS)
    p = target.exp() if log_target else target
    impossible = p == 0
    log_p = target.masked_fill(impossible, 0) if log_target else p.masked_fill(impossible, 1).log()
    log_q = input.masked_fill(impossible & (input == -math.inf), 0)
    terms = p * (log_p - log_q)
    if reduction == "batchmean":
        return terms.sum() / (len(input) if input.ndim else 1)
    if reduction == "mean":
        warnings.warn(
            "kl_div: 'mean' averages over the classes too; for the divergence, use 'batchmean'",
            stacklevel=2,
        )
    return reduce_losses("kl_div", terms, reduction)
