"""Attention: each query takes an average of the values, weighted by how well their keys match it.

Q, K and V have one row a token. The mask M and the dropout factors D have one row a query and
one column a key. M is 0 where the query may look, and −∞ where it may not. A ``diagonal``
of 0 makes attention causal: no query sees a key that comes after it.
"""

from collections.abc import Iterator

import numpy as np

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.elementwise import add, scaled
from pyneuro.backends.python.lists import Matrix, Vector, store
from pyneuro.backends.python.matmul import dot, matmul, transpose
from pyneuro.backends.python.random import dropout, dropout_factors
from pyneuro.backends.python.scalar import INF
from pyneuro.backends.python.softmax import softmax, softmax_backward


def attention_weights(
    queries: Matrix, keys: Matrix, mask: Matrix, diagonal: int | None, scale: float
) -> Matrix:
    """A = softmax(scale · Q Kᵀ + M), row by row. The scale is usually 1/√d_k."""
    weights = []
    for i, query in enumerate(queries):
        similarities = [dot(query, key) for key in keys]
        scores = add(scaled(scale, similarities), mask[i])
        if diagonal is not None:
            scores = hide_future(scores, i + diagonal)
        weights.append(softmax(scores))
    return weights


def attention(
    queries: Matrix,
    keys: Matrix,
    values: Matrix,
    mask: Matrix,
    factors: Matrix,
    diagonal: int | None,
    scale: float,
) -> Matrix:
    """Y = (D ⊙ A) V."""
    weights = attention_weights(queries, keys, mask, diagonal, scale)
    kept = drop_weights(weights, factors)
    return matmul(kept, values)


def attention_backward(
    queries: Matrix,
    keys: Matrix,
    values: Matrix,
    mask: Matrix,
    factors: Matrix,
    diagonal: int | None,
    scale: float,
    grad: Matrix,
) -> tuple[Matrix, Matrix, Matrix]:
    """The gradients of Q, K and V, by retracing the forward steps. With G = ∂L/∂Y and S = Q Kᵀ:

    ∂L/∂V = (D ⊙ A)ᵀ G      ∂L/∂A = D ⊙ (G Vᵀ)      ∂L/∂Q = ∂L/∂S K      ∂L/∂K = (∂L/∂S)ᵀ Q
    """
    weights = attention_weights(queries, keys, mask, diagonal, scale)
    kept = drop_weights(weights, factors)

    grad_values = matmul(transpose(kept), grad)
    grad_kept = matmul(grad, transpose(values))
    grad_weights = drop_weights(grad_kept, factors)
    grad_similarities = []
    for row, grad_row in zip(weights, grad_weights, strict=True):
        grad_scores = softmax_backward(row, grad_row)
        grad_similarities.append(scaled(scale, grad_scores))
    grad_queries = matmul(grad_similarities, keys)
    grad_keys = matmul(transpose(grad_similarities), queries)
    return grad_queries, grad_keys, grad_values


def drop_weights(weights: Matrix, factors: Matrix) -> Matrix:
    """D ⊙ A. Without dropout, D is all ones."""
    return [dropout(row, factor_row) for row, factor_row in zip(weights, factors, strict=True)]


def hide_future(scores: Vector, now: int) -> Vector:
    """Rule out every key after position ``now``."""
    return [score if j <= now else -INF for j, score in enumerate(scores)]


# The same, for arrays: once for each head of each example. The backward pass works the weights
# out again, so nothing is left in ``memo``.


def attention_kernel(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    diagonal: int | None,
    scale: float,
    p: float,
    key: Array | None,
    out: Out,
    memo: Out,
) -> None:
    if v.size == 0:  # there is nothing to attend to
        out[...] = 0
        return
    for head, inputs in _heads(q, k, v, mask, p, key):
        store(out[head], attention(*inputs, diagonal, scale))


def attention_backward_kernel(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    diagonal: int | None,
    scale: float,
    p: float,
    key: Array | None,
    out: Array,
    memo: Array,
    grad: Array,
    grad_q: Out,
    grad_k: Out,
    grad_v: Out,
) -> None:
    if v.size == 0 or grad.size == 0:  # no output depends on any input
        grad_q[...] = grad_k[...] = grad_v[...] = 0
        return
    for head, inputs in _heads(q, k, v, mask, p, key):
        grad_queries, grad_keys, grad_values = attention_backward(
            *inputs, diagonal, scale, grad[head].tolist()
        )
        store(grad_q[head], grad_queries)
        store(grad_k[head], grad_keys)
        store(grad_v[head], grad_values)


def _heads(
    q: Array, k: Array, v: Array, mask: Array | None, p: float, key: Array | None
) -> Iterator[tuple[tuple[int, ...], tuple[Matrix, Matrix, Matrix, Matrix, Matrix]]]:
    """Each head's position (b, h), with its Q, K, V, M and D."""
    shape = (*q.shape[:3], k.shape[2])  # (B, H, T, S)
    masks = np.broadcast_to(0.0, shape) if mask is None else mask
    factors = np.ones(shape)
    if key is not None:
        store(factors, dropout_factors(key, p, factors.size))
    for head in np.ndindex(shape[:2]):
        queries, keys, values = q[head].tolist(), k[head].tolist(), v[head].tolist()
        yield head, (queries, keys, values, masks[head].tolist(), factors[head].tolist())
