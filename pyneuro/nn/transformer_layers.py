"""One layer of a Transformer's encoder, and one of its decoder (Vaswani et al., 2017).

A layer is a few sublayers f, each wrapped in a residual sum and a layer norm:

    x ← norm(x + f(x))   post-norm, as in the paper
    x ← x + f(norm(x))   pre-norm (``norm_first``), which trains more easily when deep

Shapes and masks are those of ``MultiheadAttention``: True forbids a key.
"""

from collections.abc import Callable
from typing import ClassVar, Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.nn.attention import MultiheadAttention
from pyneuro.nn.checks import check_choice
from pyneuro.nn.dropout import Dropout
from pyneuro.nn.layer import Layer, Placement
from pyneuro.nn.linear import Linear
from pyneuro.nn.normalization import LayerNorm

type TensorMap = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, TensorMap] = {"relu": ops.relu, "gelu": ops.gelu}


class _TransformerLayer(Layer):
    """Attention sublayers and then a feed-forward one; the n-th has ``norm{n}``, ``dropout{n}``."""

    _attentions: ClassVar[tuple[str, ...]]
    self_attn: MultiheadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout
    dropout3: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | TensorMap = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        if not callable(activation):
            check_choice(type(self).__name__, "activation", activation, tuple(_ACTIVATIONS))
            activation = _ACTIVATIONS[activation]
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, bias, batch_first=batch_first, **placement
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, bias, **placement)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, **placement)
        for n in range(1, len(self._attentions) + 2):
            self.add_module(f"norm{n}", LayerNorm(d_model, layer_norm_eps, bias=bias, **placement))
            self.add_module(f"dropout{n}", Dropout(dropout))
        self.norm_first = norm_first
        self.activation = activation

    # The _block methods have PyTorch's names and arguments, for subclasses to override.

    def _sa_block(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        """Self-attention, then dropout."""
        out: Tensor = self.dropout1(
            _attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal)
        )
        return out

    def _ff_block(self, x: Tensor) -> Tensor:
        """The feed-forward network, then the last sublayer's dropout."""
        dropout = self.dropout2 if len(self._attentions) == 1 else self.dropout3
        out: Tensor = dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))
        return out

    def _add_and_norm(self, x: Tensor, f: TensorMap, norm: TensorMap) -> Tensor:
        return x + f(norm(x)) if self.norm_first else norm(x + f(x))


def _attend(
    attention: MultiheadAttention,
    x: Tensor,
    memory: Tensor,
    attn_mask: Tensor | None,
    key_padding_mask: Tensor | None,
    is_causal: bool,
) -> Tensor:
    out: Tensor = attention(
        x,
        memory,
        memory,
        attn_mask=attn_mask,
        key_padding_mask=key_padding_mask,
        need_weights=False,
        is_causal=is_causal,
    )[0]
    return out


class TransformerEncoderLayer(_TransformerLayer):
    """Self-attention, then the feed-forward network W₂ activation(W₁ x + b₁) + b₂."""

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        def attend_to_self(x: Tensor) -> Tensor:
            return self._sa_block(x, src_mask, src_key_padding_mask, is_causal=is_causal)

        x = self._add_and_norm(src, attend_to_self, self.norm1)
        return self._add_and_norm(x, self._ff_block, self.norm2)


class TransformerDecoderLayer(_TransformerLayer):
    """Self-attention, attention to the encoder's output ``memory``, and the feed-forward network.

    The future is hidden only if ``tgt_mask`` or ``tgt_is_causal`` says so.
    """

    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: MultiheadAttention
    norm3: LayerNorm

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        def attend_to_self(x: Tensor) -> Tensor:
            return self._sa_block(x, tgt_mask, tgt_key_padding_mask, tgt_is_causal)

        def attend_to_memory(x: Tensor) -> Tensor:
            return self._mha_block(
                x, memory, memory_mask, memory_key_padding_mask, memory_is_causal
            )

        x = self._add_and_norm(tgt, attend_to_self, self.norm1)
        x = self._add_and_norm(x, attend_to_memory, self.norm2)
        return self._add_and_norm(x, self._ff_block, self.norm3)

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        """Attention to the encoder's output ``mem``, then dropout."""
        out: Tensor = self.dropout2(
            _attend(self.multihead_attn, x, mem, attn_mask, key_padding_mask, is_causal)
        )
        return out
