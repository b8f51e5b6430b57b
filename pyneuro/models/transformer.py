"""The encoder-decoder Transformer (Vaswani et al., 2017), for translation.

In the shapes, B is the batch, S the tokens of a source row, T those of a target row, C the width
and H the heads. The blocks are in ``transformer_blocks.py``.
"""

import math
from dataclasses import dataclass

from pyneuro.autograd import Tensor, ops
from pyneuro.models.encoder_decoder import EncoderDecoder, embeddings_and_head
from pyneuro.models.transformer_blocks import (
    AddAndNorm,
    Attention,
    DecoderBlock,
    EncoderBlock,
    Makers,
)
from pyneuro.nn import Dropout, Identity, LayerNorm, Linear, Module, ModuleList, ReLU, Sequential
from pyneuro.nn.attention import attention_weights
from pyneuro.nn.cache import KeyValueCache
from pyneuro.nn.checks import check_choice, check_heads, check_sizes
from pyneuro.nn.positions import LearnedPositions, RelativePositionBias, SinusoidalPositions

POSITIONS = ("sinusoidal", "learned", "relative")


@dataclass
class State:
    """What the decoder remembers. Each list has an entry for each block."""

    is_word: Tensor  # (B, 1, 1, S): false at the source's padding
    source: list[KeyValueCache]
    target: list[KeyValueCache]


class EncoderDecoderTransformer(EncoderDecoder[State]):
    """A stack of encoder blocks and a stack of decoder blocks. A subclass builds the parts."""

    relative: bool  # whether positions bias the attention scores, or are added to the embeddings
    source_positions: Module
    target_positions: Module
    dropout: Dropout
    encoder: ModuleList
    decoder: ModuleList
    encoder_norm: Module
    decoder_norm: Module

    def read_source(self, source: Tensor) -> State:
        S = source.shape[1]
        mask = is_word = (source != self.pad_token_id)[:, None, None, :]  # (B, 1, 1, S)
        x = self.source_embedding(source)  # (B, S, C)
        if self.relative:
            mask = ops.where(is_word, self.source_positions(S, S), -math.inf)  # (B, H, S, S)
        else:
            x = self.source_positions(x)
        x = self.dropout(x)
        for block in self.encoder:
            x = block(x, mask)
        memory = self.encoder_norm(x)  # (B, S, C)

        blocks = self._decoder_blocks()
        state = State(is_word, [KeyValueCache() for _ in blocks], [KeyValueCache() for _ in blocks])
        for block, cache in zip(blocks, state.source, strict=True):
            cache.extend(*block.cross_attention.keys_and_values(memory))
        return state

    def read_target(self, ids: Tensor, state: State) -> Tensor:
        T, start = ids.shape[1], state.target[0].length
        x, bias = self.target_embedding(ids), None  # (B, T, C)
        if self.relative:
            bias = self.target_positions(T, start + T, start)  # (H, T, start + T)
        else:
            x = self.target_positions(x, start)
        x = self.dropout(x)
        # The target's padding needs no mask: it comes last, and the future is hidden.
        for block, past, source in zip(self.decoder, state.target, state.source, strict=True):
            x = block(x, past, bias, source, state.is_word)
        features: Tensor = self.decoder_norm(x)  # (B, T, C)
        return features

    def select_rows(self, state: State, rows: list[int]) -> State:
        """The state of these rows of the batch."""
        for cache in state.source + state.target:
            cache.select_rows(rows)
        return State(state.is_word[rows], state.source, state.target)

    def alignments(self, source: Tensor, target_in: Tensor) -> Tensor:
        """Where each target position looks, (B, T, S): the mean over the blocks and their heads."""
        self._check_pair(source, target_in)
        weights = []

        def note(attention: Attention, inputs: tuple[Tensor, ...]) -> None:
            x, k, _, is_word = inputs
            weights.append(attention_weights(attention.queries(x), k, is_word))

        blocks = self._decoder_blocks()
        hooks = [block.cross_attention.register_forward_pre_hook(note) for block in blocks]
        try:
            self.features(source, target_in)
        finally:
            for hook in hooks:
                hook.remove()
        return ops.cat(weights, dim=1).mean(dim=1)

    def _decoder_blocks(self) -> list[DecoderBlock]:
        return [block for block in self.decoder if isinstance(block, DecoderBlock)]


def feed_forward(width: int, backend: str | None) -> Module:
    """W₂ relu(W₁ x + b₁) + b₂, four times as wide in the middle."""
    expand = Linear(width, 4 * width, backend=backend)
    return Sequential(expand, ReLU(), Linear(4 * width, width, backend=backend))


class TransformerTranslator(EncoderDecoderTransformer):
    """``layers`` encoder blocks and as many decoder blocks.

    ``max_length`` bounds a sentence only if its ``positions`` are "learned". As in the paper,
    dropout acts on the embeddings and on each sublayer's output.
    """

    def __init__(
        self,
        source_vocab: int,
        target_vocab: int,
        layers: int = 3,
        heads: int = 4,
        width: int = 256,
        *,
        dropout: float = 0.1,
        norm_first: bool = False,
        positions: str = "sinusoidal",
        max_length: int = 512,
        backend: str | None = None,
    ) -> None:
        check_sizes("TransformerTranslator", 1, layers=layers)
        check_heads("TransformerTranslator", width, heads)
        check_choice("TransformerTranslator", "positions", positions, POSITIONS)
        super().__init__(*embeddings_and_head(source_vocab, target_vocab, width, backend))
        self.relative = positions == "relative"
        self.max_length = max_length if positions == "learned" else None

        def new_positions(bidirectional: bool) -> Module:
            if positions == "relative":
                return RelativePositionBias(heads, bidirectional=bidirectional, backend=backend)
            if positions == "learned":
                return LearnedPositions(max_length, width, backend=backend)
            return SinusoidalPositions(width)

        self.source_positions = new_positions(bidirectional=True)
        self.target_positions = new_positions(bidirectional=False)
        self.dropout = Dropout(dropout)
        make = Makers(
            lambda: Attention(width, heads, width // heads, True, backend),
            lambda: feed_forward(width, backend),
            lambda: AddAndNorm(LayerNorm(width, backend=backend), dropout, norm_first),
        )
        self.encoder = ModuleList(EncoderBlock(make) for _ in range(layers))
        self.decoder = ModuleList(DecoderBlock(make) for _ in range(layers))
        # A post-norm block ends with a norm of its own.
        self.encoder_norm = LayerNorm(width, backend=backend) if norm_first else Identity()
        self.decoder_norm = LayerNorm(width, backend=backend) if norm_first else Identity()
