"""Stacks of Transformer layers, and the encoder and decoder joined.

These work on vectors. ``models/transformer.py`` is a whole model, from token ids to logits.
"""

import copy
import math
from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import full
from pyneuro.autograd.graph import needs_grad
from pyneuro.nn import functional as F
from pyneuro.nn import init
from pyneuro.nn.activations import GELU, ReLU
from pyneuro.nn.attention import MultiheadAttention
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.containers import ModuleList
from pyneuro.nn.layer import Layer, Placement
from pyneuro.nn.module import Module
from pyneuro.nn.normalization import LayerNorm
from pyneuro.nn.transformer_layers import (
    TensorMap,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
)


class _Stack(Layer):
    """Copies of one layer, which start with equal weights, and an optional norm to end on."""

    def __init__(
        self, layer: Module, num_layers: int, norm: Module | None, **placement: Unpack[Placement]
    ) -> None:
        super().__init__(**placement)
        check_sizes(type(self).__name__, 0, num_layers=num_layers)
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers = num_layers
        self.norm = norm
        if placement:
            self.to(**placement)


class TransformerEncoder(_Stack):
    """``num_layers`` copies of ``encoder_layer`` in turn, and then ``norm``.

    In inference PyTorch skips trailing padding, which leaves zeros there before ``norm``. This
    class returns those zeros in the same cases, unless ``enable_nested_tensor`` is False.
    ``mask_check`` changes nothing.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm, **placement)
        self.use_nested_tensor = enable_nested_tensor and _supports_nested_tensor(encoder_layer)

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        x = src
        for layer in self.layers:
            x = layer(
                x,
                src_mask=mask,
                src_key_padding_mask=src_key_padding_mask,
                is_causal=bool(is_causal),
            )
        if src_key_padding_mask is not None and mask is None and self._is_nested_inference(src):
            x = _zero_trailing_padding(x, src_key_padding_mask.bool())
        return x if self.norm is None else self.norm(x)

    def _is_nested_inference(self, src: Tensor) -> bool:
        """Whether ``src`` is a batch, in evaluation mode, and the first layer records no graph."""
        if not (self.use_nested_tensor and self.layers and src.ndim == 3):
            return False
        first = self.layers[0]
        return not first.training and not any(map(needs_grad, (src, *first.parameters())))


def _supports_nested_tensor(layer: Module) -> bool:
    """PyTorch's conditions on the layer for skipping the padding."""
    if not isinstance(layer, TransformerEncoderLayer):
        return False
    attention, activation = layer.self_attn, layer.activation
    return (
        isinstance(attention, MultiheadAttention)
        and attention.batch_first
        and attention.num_heads % 2 == 0
        and attention.in_proj_weight is not None
        and attention.in_proj_bias is not None
        and not layer.norm_first
        and getattr(layer.norm1, "eps", None) == getattr(layer.norm2, "eps", None)
        and (
            activation in (ops.relu, ops.gelu, F.relu, F.gelu)
            or isinstance(activation, ReLU | GELU)
        )
    )


def _zero_trailing_padding(x: Tensor, is_padding: Tensor) -> Tensor:
    """Zero x (B, S, E) where ``is_padding`` (B, S), unless any row has a token after padding."""
    has_inner_padding = (is_padding[:, :-1] & ~is_padding[:, 1:]).any()
    return x.masked_fill((is_padding & ~has_inner_padding).unsqueeze(-1), 0.0)


class TransformerDecoder(_Stack):
    """``num_layers`` copies of ``decoder_layer`` in turn, all reading one memory, then ``norm``."""

    def __init__(
        self,
        decoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(decoder_layer, num_layers, norm, **placement)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        x = tgt
        for layer in self.layers:
            x = layer(
                x,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=bool(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return x if self.norm is None else self.norm(x)


class Transformer(Layer):
    """decoder(tgt, encoder(src)), with a layer norm at the end of each.

    ``src`` is (S, B, d_model), and ``tgt`` and the result (T, B, d_model); or B first with
    ``batch_first``. Every matrix starts from Xavier's uniform distribution.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | TensorMap = "relu",
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        self.d_model = d_model
        self.nhead = nhead
        self.batch_first = batch_first

        def layer(kind: type[TransformerEncoderLayer | TransformerDecoderLayer]) -> Module:
            return kind(
                d_model,
                nhead,
                dim_feedforward,
                dropout,
                activation,
                layer_norm_eps,
                batch_first,
                norm_first,
                bias,
                **placement,
            )

        def norm() -> Module:
            return LayerNorm(d_model, layer_norm_eps, bias=bias, **placement)

        encoder, decoder = custom_encoder, custom_decoder
        if encoder is None:
            encoder = TransformerEncoder(layer(TransformerEncoderLayer), num_encoder_layers, norm())
        if decoder is None:
            decoder = TransformerDecoder(layer(TransformerDecoderLayer), num_decoder_layers, norm())
        self.encoder = encoder
        self.decoder = decoder
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        out: Tensor = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
        return out

    @staticmethod
    def generate_square_subsequent_mask(sz: int, **placement: Unpack[Placement]) -> Tensor:
        """The causal mask (sz, sz), to add to the scores: −∞ above the diagonal, 0 elsewhere."""
        return full((sz, sz), -math.inf, **placement).triu(1)
