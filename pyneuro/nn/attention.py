"""Multi-head attention (Vaswani et al., 2017).

Shapes: B rows, T queries, S keys, H heads of width D, and E = H · D.
"""

import math
from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of, check_probability
from pyneuro.autograd.factories import arange
from pyneuro.nn import init
from pyneuro.nn.checks import check_choice, check_sizes
from pyneuro.nn.layer import Layer, Placement, new_parameter
from pyneuro.nn.linear import Linear
from pyneuro.nn.parameter import Parameter

_NAME = "MultiheadAttention"


class MultiheadAttention(Layer):
    """head_h = softmax(Q_h K_hᵀ / √D + mask) V_h, and output = [head_1, …, head_H] W_oᵀ + b_o.

    Q, K and V are linear maps of ``query``, ``key`` and ``value``. Their three weights are stacked
    in ``in_proj_weight``, unless ``kdim`` or ``vdim`` gives them different widths.
    """

    in_proj_weight: Parameter | None
    q_proj_weight: Parameter
    k_proj_weight: Parameter
    v_proj_weight: Parameter
    in_proj_bias: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        kdim = embed_dim if kdim is None else kdim
        vdim = embed_dim if vdim is None else vdim
        check_sizes(_NAME, 1, embed_dim=embed_dim, num_heads=num_heads, kdim=kdim, vdim=vdim)
        check_probability(_NAME, "dropout", dropout)
        check_choice(_NAME, "add_bias_kv", add_bias_kv, (False,))
        check_choice(_NAME, "add_zero_attn", add_zero_attn, (False,))
        if embed_dim % num_heads:
            raise ValueError(
                f"{_NAME}: embed_dim {embed_dim} must be divisible by num_heads {num_heads}"
            )
        self.embed_dim = embed_dim
        self.kdim = kdim
        self.vdim = vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first

        for name in ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight"):
            self.register_parameter(name, None)
        if kdim == vdim == embed_dim:
            self.in_proj_weight = new_parameter(3 * embed_dim, embed_dim, **placement)
        else:
            self.q_proj_weight = new_parameter(embed_dim, embed_dim, **placement)
            self.k_proj_weight = new_parameter(embed_dim, kdim, **placement)
            self.v_proj_weight = new_parameter(embed_dim, vdim, **placement)
        self.register_parameter(
            "in_proj_bias", new_parameter(3 * embed_dim, **placement) if bias else None
        )
        self.out_proj = Linear(embed_dim, embed_dim, bias, **placement)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for weight in self.parameters(recurse=False):
            if weight is not self.in_proj_bias:
                init.xavier_uniform_(weight)
        for bias in (self.in_proj_bias, self.out_proj.bias):
            if bias is not None:
                init.zeros_(bias)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, shaped like ``query``, and the weights if they are needed.

        ``query`` is (T, B, E), or (B, T, E) with ``batch_first``, or (T, E) on its own. The weights
        are (B, T, S), or (B, H, T, S) if not averaged; ``need_weights=False`` is much faster.

        ``key_padding_mask`` is (B, S), and ``attn_mask`` (T, S) or (B · H, T, S). True forbids a
        key, and a float is added to its score. ``is_causal`` hides every key after the query's
        own position. Beside an ``attn_mask`` it is only a hint, that the mask is that very one.
        """
        backend_of(_NAME, query, key, value, key_padding_mask, attn_mask)
        self._check_inputs(query, key, value)
        batched = query.ndim == 3
        q, k, v = self._project(query, key, value)  # (B, H, T, D), then (B, H, S, D) twice
        self._check_masks(attn_mask, key_padding_mask, q, k, batched)
        dropout = self.dropout if self.training else 0.0

        if is_causal and not need_weights and key_padding_mask is None:
            attn_mask = None  # the kernel hides the future by itself, and skips that work
        elif is_causal and need_weights and attn_mask is None:
            attn_mask = q.new_full((q.shape[2], k.shape[2]), -math.inf).triu(1)
        mask = _merged_mask(attn_mask, key_padding_mask, q, k)

        weights = None
        if need_weights:
            weights = ops.dropout(attention_weights(q, k, mask), dropout)  # (B, H, T, S)
            heads = weights @ v
            weights = weights.mean(dim=1) if average_attn_weights else weights
            weights = weights if batched else weights.squeeze(0)
        else:
            causal = is_causal and attn_mask is None
            heads = ops.scaled_dot_product_attention(q, k, v, mask, dropout, is_causal=causal)

        order = (0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3)
        return self.out_proj(heads.permute(order).reshape(query.shape)), weights

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        """Q, K and V, each split into heads."""
        packed, bias = self.in_proj_weight, self.in_proj_bias
        if packed is not None and query is key is value:  # one product serves all three
            return self._split_heads(ops.linear(query, packed, bias)).chunk(3, dim=1)
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        weights = separate if packed is None else packed.chunk(3)
        biases = (None, None, None) if bias is None else bias.chunk(3)
        return tuple(
            self._split_heads(ops.linear(x, weight, b))
            for x, weight, b in zip((query, key, value), weights, biases, strict=True)
        )

    def _split_heads(self, x: Tensor) -> Tensor:
        """A view (B, heads, time, D) of a projection, whose last axis is heads · D."""
        heads = x.view(*x.shape[:-1], x.shape[-1] // self.head_dim, self.head_dim)
        if x.ndim == 2:
            return heads.transpose(0, 1).unsqueeze(0)
        return heads.permute((0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3))

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        batch = 0 if self.batch_first else 1
        if not (
            query.ndim in (2, 3)
            and key.ndim == value.ndim == query.ndim
            and query.shape[-1] == self.embed_dim
            and key.shape[-1] == self.kdim
            and value.shape[-1] == self.vdim
            and key.shape[:-1] == value.shape[:-1]
            and (query.ndim == 2 or query.shape[batch] == key.shape[batch])
        ):
            queries, keys = ("B, T", "B, S") if self.batch_first else ("T, B", "S, B")
            raise RuntimeError(
                f"{_NAME}: expected query ({queries}, {self.embed_dim}), key ({keys}, {self.kdim}) "
                f"and value ({keys}, {self.vdim}), or all three without B, but got "
                f"{query.shape}, {key.shape} and {value.shape}"
            )

    def _check_masks(
        self, attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, k: Tensor, batched: bool
    ) -> None:
        batch, heads, queries, _ = q.shape
        keys = k.shape[2]
        if attn_mask is not None:
            _check_mask("attn_mask", attn_mask, (queries, keys), (batch * heads, queries, keys))
        if padding is not None:
            _check_mask("key_padding_mask", padding, (batch, keys) if batched else (keys,))


def _check_mask(name: str, mask: Tensor, *shapes: tuple[int, ...]) -> None:
    if mask.dtype.kind not in "bf":
        raise TypeError(f"{_NAME}: {name} must hold bools or floats, but got {mask.dtype}")
    if mask.shape not in shapes:
        expected = " or ".join(map(str, shapes))
        raise RuntimeError(f"{_NAME}: expected {name} of shape {expected}, but got {mask.shape}")


def _merged_mask(
    attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, k: Tensor
) -> Tensor | None:
    """What to add to the scores (B, H, T, S): −∞ wherever any mask forbids the key."""
    batch, heads, queries, _ = q.shape
    keys = k.shape[2]
    mask = None
    if attn_mask is not None:
        mask = _additive(attn_mask, q)
        mask = mask.reshape(batch, heads, queries, keys) if mask.ndim == 3 else mask
    if padding is None:
        return mask
    padding = _additive(padding, q).reshape(batch, 1, 1, keys)
    return padding if mask is None else mask + padding


def _additive(mask: Tensor, q: Tensor) -> Tensor:
    if mask.is_floating_point():
        return mask.to(q.dtype)
    return q.new_zeros(mask.shape).masked_fill(mask, -math.inf)


def attention_weights(q: Tensor, k: Tensor, mask: Tensor | None) -> Tensor:
    """softmax(Q Kᵀ / √D + mask), which the fused kernel works out but never stores.

    As in ``scaled_dot_product_attention``, a bool ``mask`` is true where a query may look.
    """
    scores = (q / math.sqrt(q.shape[-1])) @ k.transpose(-2, -1)
    if mask is not None:
        scores = scores + mask if mask.is_floating_point() else ops.where(mask, scores, -math.inf)
    return ops.softmax(scores, -1)


def causal_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, dropout_p: float = 0.0
) -> Tensor:
    """``scaled_dot_product_attention`` with the future hidden, for the newest T of S tokens.

    ``is_causal`` alone would take the queries for the first T, which is wrong with a cache.
    """
    T, S = q.shape[-2], k.shape[-2]
    if 1 < T < S:  # a single query is the newest token, which has no future to hide
        positions = arange(S, backend=q.backend)
        past = positions <= positions[S - T :].unsqueeze(1)  # (T, S)
        if mask is None:
            mask = past
        else:
            mask = ops.where(past, mask, -math.inf) if mask.is_floating_point() else past & mask
    return ops.scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal=T == S)
