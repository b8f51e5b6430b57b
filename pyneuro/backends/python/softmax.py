"""Softmax, which turns any scores z into probabilities p that are positive and add up to 1."""

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.lists import Vector, store
from pyneuro.backends.python.matmul import dot
from pyneuro.backends.python.scalar import INF, exp, log


def softmax(scores: Vector) -> Vector:
    """Turn scores into probabilities: p_k = exp(z_k) / Σ_j exp(z_j)."""
    if all_masked(scores):
        return [0.0] * len(scores)
    peak = max(scores)  # shifting every score changes nothing, and keeps exp from overflowing
    exps = [exp(score - peak) for score in scores]
    total = sum(exps)
    return [e / total for e in exps]


def softmax_backward(probs: Vector, grad_probs: Vector) -> Vector:
    """∂L/∂z_k = p_k (∂L/∂p_k − Σ_j p_j ∂L/∂p_j)."""
    expected = dot(probs, grad_probs)
    return [p * (g - expected) for p, g in zip(probs, grad_probs, strict=True)]


def log_softmax(scores: Vector) -> Vector:
    """ln p_k = z_k − ln Σ_j exp(z_j), which stays exact where p_k itself would round to 0."""
    if all_masked(scores):
        return [-INF] * len(scores)
    peak = max(scores)
    shifted = [score - peak for score in scores]
    exps = [exp(z) for z in shifted]
    log_total = log(sum(exps))
    return [z - log_total for z in shifted]


def log_softmax_backward(log_probs: Vector, grad_log_probs: Vector) -> Vector:
    """∂L/∂z_k = ∂L/∂ln p_k − p_k Σ_j ∂L/∂ln p_j."""
    if all_masked(log_probs):
        return [0.0] * len(log_probs)
    probs = [exp(log_p) for log_p in log_probs]
    total = sum(grad_log_probs)
    return [g - p * total for p, g in zip(probs, grad_log_probs, strict=True)]


def all_masked(scores: Vector) -> bool:
    """A score of −∞ rules its choice out. With every choice ruled out, the formula is 0/0."""
    return all(score == -INF for score in scores)


# The same, for arrays.


def softmax_kernel(scores: Array, out: Out) -> None:
    store(out, [softmax(row) for row in scores.tolist()])


def softmax_backward_kernel(probs: Array, grad: Array, out: Out) -> None:
    rows = zip(probs.tolist(), grad.tolist(), strict=True)
    store(out, [softmax_backward(row, grad_row) for row, grad_row in rows])


def log_softmax_kernel(scores: Array, out: Out) -> None:
    store(out, [log_softmax(row) for row in scores.tolist()])


def log_softmax_backward_kernel(log_probs: Array, grad: Array, out: Out) -> None:
    rows = zip(log_probs.tolist(), grad.tolist(), strict=True)
    store(out, [log_softmax_backward(row, grad_row) for row, grad_row in rows])
