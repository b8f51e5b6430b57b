"""T5 (Raffel et al., 2020): the encoder-decoder of ``transformer.py``, made of plainer parts.

Nothing has a bias, each sublayer begins with an RMS norm, positions are relative, and one
vocabulary serves the source and the target. In the shapes, C is the width and D that of one head.
"""

import math

from pyneuro.autograd import Tensor
from pyneuro.models.transformer import EncoderDecoderTransformer, State
from pyneuro.models.transformer_blocks import (
    AddAndNorm,
    Attention,
    DecoderBlock,
    EncoderBlock,
    Makers,
)
from pyneuro.nn import Dropout, Embedding, Linear, Module, ModuleList, RMSNorm, Sequential, init
from pyneuro.nn import functional as F
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.positions import RelativePositionBias


class UnscaledAttention(Attention):
    """softmax(q kᵀ + bias) v. In place of dividing by √D, the query's weights start small."""

    def __init__(
        self, width: int, heads: int, head_width: int, dropout: float, backend: str | None
    ) -> None:
        super().__init__(width, heads, head_width, False, backend)
        self.dropout_p = dropout
        init.normal_(self.query.weight, std=1 / math.sqrt(width * head_width))

    def queries(self, x: Tensor) -> Tensor:
        return super().queries(x) * math.sqrt(self.head_width)  # undoes the kernel's division


class FeedForward(Module):
    """W₂ relu(W₁ x) or, if ``gated``, W₂ (gelu(W₁ x) ⊙ V x)."""

    def __init__(
        self, width: int, hidden: int, gated: bool, dropout: float, backend: str | None
    ) -> None:
        super().__init__()
        self.expand = Linear(width, hidden, bias=False, backend=backend)
        self.value = Linear(width, hidden, bias=False, backend=backend) if gated else None
        self.dropout = Dropout(dropout)
        self.project = Linear(hidden, width, bias=False, backend=backend)

    def forward(self, x: Tensor) -> Tensor:
        if self.value is None:
            hidden = F.relu(self.expand(x))
        else:
            hidden = F.gelu(self.expand(x), approximate="tanh") * self.value(x)
        out: Tensor = self.project(self.dropout(hidden))
        return out


class T5(EncoderDecoderTransformer):
    """Source ids (B, S) and the target so far (B, T) to the logits (B, T, V) of each next token.

    The defaults are t5-small's. Version 1.1 and Flan-T5 are ``gated``, and neither tie the head
    to the embedding nor ``scale_output``.
    """

    pad_token_id = decoder_start_token_id = 0
    eos_token_id = 1
    relative = True

    def __init__(
        self,
        vocab_size: int,
        layers: int = 6,
        heads: int = 8,
        width: int = 512,
        *,
        decoder_layers: int | None = None,
        head_width: int = 64,
        hidden: int = 2048,
        gated: bool = False,
        tie_embeddings: bool = True,
        scale_output: bool = True,
        buckets: int = 32,
        max_distance: int = 128,
        eps: float = 1e-6,
        dropout: float = 0.1,
        backend: str | None = None,
    ) -> None:
        decoder_layers = layers if decoder_layers is None else decoder_layers
        check_sizes("T5", 1, layers=layers, decoder_layers=decoder_layers)
        check_sizes("T5", 1, heads=heads, width=width, head_width=head_width)
        embedding = Embedding(vocab_size, width, backend=backend)
        head = Linear(width, vocab_size, bias=False, backend=backend)
        if tie_embeddings:
            head.weight = embedding.weight
        super().__init__(embedding, embedding, head)
        # An embedding's entries are about 1, which is √C times too large for an output layer.
        self.output_scale = 1 / math.sqrt(width) if scale_output else 1.0

        table = heads, buckets, max_distance  # all the blocks of a stack share one
        self.source_positions = RelativePositionBias(*table, bidirectional=True, backend=backend)
        self.target_positions = RelativePositionBias(*table, bidirectional=False, backend=backend)
        self.dropout = Dropout(dropout)
        make = Makers(
            lambda: UnscaledAttention(width, heads, head_width, dropout, backend),
            lambda: FeedForward(width, hidden, gated, dropout, backend),
            lambda: AddAndNorm(RMSNorm(width, eps, backend=backend), dropout, norm_first=True),
        )
        self.encoder = ModuleList(EncoderBlock(make) for _ in range(layers))
        self.decoder = ModuleList(DecoderBlock(make) for _ in range(decoder_layers))
        self.encoder_norm = Sequential(RMSNorm(width, eps, backend=backend), Dropout(dropout))
        self.decoder_norm = Sequential(RMSNorm(width, eps, backend=backend), Dropout(dropout))

    def read_target(self, ids: Tensor, state: State) -> Tensor:
        return super().read_target(ids, state) * self.output_scale
