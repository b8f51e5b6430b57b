"""Scaled dot-product attention."""

import math

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_probability, float_backend_of
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.generator import draw_dropout_key
from pyneuro.autograd.graph import Grads, needs_grad, record, standalone, wrap
from pyneuro.autograd.ops.masking import diagonal_mask
from pyneuro.autograd.ops.random import dropout
from pyneuro.autograd.shapes import Shape, broadcast_shapes, check_broadcasts_to
from pyneuro.backends import Array, Backend, Binary, run
lazy from pyneuro.autograd.tensor import Tensor

_NAME = "scaled_dot_product_attention"


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """softmax(Q Kᵀ / √D + mask) V, for Q (…, T, D), K (…, S, D) and V (…, S, E).

    A float mask is added to the scores; a bool mask is true where a query may look. With
    ``is_causal``, query i sees the keys up to i. A query that sees no key gives zeros.
    """
    backend = float_backend_of(_NAME, query, key, value)
    check_probability(_NAME, "dropout_p", dropout_p)
    batch = _batch_shape(query.shape, key.shape, value.shape)
    scores_shape = (*batch, query.shape[-2], key.shape[-2])
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else float(scale)
    mask = None
    if attn_mask is not None:
        backend_of(_NAME, query, attn_mask)
        check_broadcasts_to(f"{_NAME} (the mask)", attn_mask.shape, scores_shape)
        if needs_grad(attn_mask):
            bias = attn_mask.to(query.dtype).expand(scores_shape)
            return _step_by_step(query, key, value, bias, dropout_p, is_causal, scale)
        mask = _additive_mask(backend, attn_mask._array, query.dtype, scores_shape)

    q, k, v = (_with_four_axes(x, batch) for x in (query, key, value))
    out = _fused(q, k, v, mask, attn_mask, float(dropout_p), is_causal, scale)
    return out if len(batch) == 2 else standalone(out.reshape(*batch, *out.shape[2:]))


def _step_by_step(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, p: float, is_causal: bool, scale: float
) -> Tensor:
    """The formula as it is written. Unlike the kernel, it gives the mask a gradient too."""
    scores = query @ key.mT * scale + bias
    if is_causal:
        queries, keys = scores.shape[-2:]
        future = diagonal_mask(query._backend, queries, keys, Binary.GT, 0)
        scores = scores.masked_fill(future, -math.inf)
    return dropout(scores.softmax(-1), p) @ value


def _fused(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Array | None,
    mask_source: Tensor | None,
    p: float,
    is_causal: bool,
    scale: float,
) -> Tensor:
    backend = query._backend
    q, k, v = (raw.dense_rows(backend, x._array) for x in (query, key, value))
    diagonal = 0 if is_causal else None
    random_key = draw_dropout_key(backend, math.prod(q.shape[:3]) * k.shape[2]) if p else None
    y = _empty_in_order_of(backend, q, v.shape[-1])
    memo = backend.empty((*q.shape[:3], 2), q.dtype)
    arguments = q, k, v, mask, diagonal, scale, p, random_key, y, memo
    run(backend.kernels.attention, *arguments)

    def backward(grad: Array) -> Grads:
        grad_q, grad_k, grad_v = (_empty_in_order_of(backend, x, x.shape[-1]) for x in (q, k, v))
        grad = raw.dense_rows(backend, grad)
        run(backend.kernels.attention_backward, *arguments, grad, grad_q, grad_k, grad_v)
        return grad_q, grad_k, grad_v

    out, inputs = wrap(y, backend), (query, key, value)
    return record(_NAME, out, inputs, backward, saved=(*inputs, mask_source, out), fresh=True)


def _batch_shape(q: Shape, k: Shape, v: Shape) -> Shape:
    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(
            f"{_NAME}: expected query (…, T, D), key (…, S, D) and value (…, S, E), "
            f"got {q}, {k} and {v}"
        )
    name = f"{_NAME} (the batch axes)"
    return broadcast_shapes(name, broadcast_shapes(name, q[:-2], k[:-2]), v[:-2])


def _four_axes(shape: Shape) -> Shape:
    """The kernel has exactly two batch axes: examples and heads."""
    return (math.prod(shape[:-3]), math.prod(shape[-3:-2]), *shape[-2:])


def _with_four_axes(x: Tensor, batch: Shape) -> Tensor:
    shape = batch + x.shape[-2:]
    x = x if x.shape == shape else x.expand(shape)
    return x if len(shape) == 4 else x.reshape(_four_axes(shape))


def _additive_mask(backend: Backend, mask: Array, dtype: DType, scores_shape: Shape) -> Array:
    """What to add to the scores. It is converted at its own size, and repeated by strides."""
    if mask.dtype.kind == "i":
        raise RuntimeError(f"{_NAME}: the mask must be bool or float, got int64; use .bool()")
    mask = raw.expand(mask, mask.shape[:-1] + scores_shape[-1:])
    if mask.dtype.kind == "b":
        mask = raw.where(backend, mask, 0.0, -math.inf, dtype)
    mask = raw.dense_rows(backend, raw.cast(backend, mask, dtype))
    return raw.reshape(backend, raw.expand(mask, scores_shape), _four_axes(scores_shape))


def _empty_in_order_of(backend: Backend, x: Array, width: int) -> Array:
    """A new array with rows of ``width``, whose other axes lie in memory as those of ``x`` do.

    Heads are split off by a transpose, so in this order they can be merged again without a copy.
    """
    order = sorted(range(3), key=lambda axis: -abs(x.strides[axis]) or -math.inf)
    out = backend.empty((*[x.shape[axis] for axis in order], width), x.dtype)
    return out.transpose(*[order.index(axis) for axis in range(3)], 3)
