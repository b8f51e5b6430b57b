"""GPT: a stack of Transformer blocks that predicts each next token from those before it.

In the shapes, B is the batch, T the tokens in a row, C the width, H the heads, D = C / H the
width of one head, and V the vocabulary. In decoding, the T tokens are the newest of S.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pyneuro.autograd import Tensor
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.factories import arange
from pyneuro.autograd.ops import cat
from pyneuro.models.replaying import Replaying
from pyneuro.nn import GELU, Dropout, Embedding, LayerNorm, Linear, Module, Sequential, init
from pyneuro.nn.attention import causal_attention
from pyneuro.nn.cache import KeyValueCache, Places
from pyneuro.nn.checks import check_heads, check_sizes
from pyneuro.nn.functional import pad

Cache = KeyValueCache | Places
ROOM = 128  # tokens by which the cache grows


class CausalSelfAttention(Module):
    """Each position gathers from itself and earlier ones: softmax(q kᵀ / √D) v, in each head."""

    def __init__(
        self, width: int, heads: int, bias: bool, dropout: float, backend: str | None
    ) -> None:
        super().__init__()
        self.heads = heads
        self.dropout_p = dropout
        self.qkv = Linear(width, 3 * width, bias=bias, backend=backend)
        self.project = Linear(width, width, bias=bias, backend=backend)

    def forward(self, x: Tensor, cache: Cache | None = None, mask: Tensor | None = None) -> Tensor:
        B, T, C = x.shape
        packed = self.qkv(x).view(B, T, 3, self.heads, C // self.heads)  # (B, T, 3, H, D)
        q, k, v = (part.transpose(1, 2) for part in packed.unbind(2))  # (B, H, T, D) each
        if cache is not None:
            k, v = cache.extend(k, v)  # (B, H, S, D) each
        p = self.dropout_p if self.training else 0.0
        mixed = causal_attention(q, k, v, mask, p)  # (B, H, T, D)
        out: Tensor = self.project(mixed.transpose(1, 2).reshape(B, T, C))  # (B, T, C)
        return out


class Block(Module):
    """Attention moves information between positions; the MLP then works on each one alone."""

    def __init__(
        self, width: int, heads: int, bias: bool, dropout: float, gelu: str, backend: str | None
    ) -> None:
        super().__init__()
        self.attention_norm = LayerNorm(width, bias=bias, backend=backend)
        self.attention = CausalSelfAttention(width, heads, bias, dropout, backend)
        self.mlp_norm = LayerNorm(width, bias=bias, backend=backend)
        self.expand = Linear(width, 4 * width, bias=bias, backend=backend)
        self.gelu = GELU(approximate=gelu)
        self.project = Linear(4 * width, width, bias=bias, backend=backend)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, cache: Cache | None = None, mask: Tensor | None = None) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), cache, mask))  # (B, T, C)
        hidden = self.gelu(self.expand(self.mlp_norm(x)))  # (B, T, 4C)
        out: Tensor = x + self.dropout(self.project(hidden))  # (B, T, C)
        return out


@dataclass
class State:
    """What the model remembers while it writes."""

    window: Tensor  # (B, S): the ids in view
    is_token: Tensor | None  # (B, S): false at padding, if there is any
    cache: KeyValueCache  # of all the blocks' heads, side by side
    step: Replaying


class GPT(Module):
    """Token ids (B, T) to the logits (B, T, V) of the token after each.

    GPT-2 is ``GPT(50257, 1024, 12, 12, 768, bias=True, gelu="tanh")``.
    """

    def __init__(
        self,
        vocab_size: int,
        context: int = 64,
        layers: int = 4,
        heads: int = 4,
        width: int = 128,
        *,
        bias: bool = False,
        tie_embeddings: bool = True,
        dropout: float = 0.0,
        gelu: str = "none",
        backend: str | None = None,
    ) -> None:
        super().__init__()
        check_heads("GPT", width, heads)
        check_sizes("GPT", 0, layers=layers)
        self.context = context
        self.token_embedding = Embedding(vocab_size, width, backend=backend)
        self.position_embedding = Embedding(context, width, backend=backend)
        self.dropout = Dropout(dropout)
        self.blocks = Sequential(
            *(Block(width, heads, bias, dropout, gelu, backend) for _ in range(layers))
        )
        self.final_norm = LayerNorm(width, bias=bias, backend=backend)
        self.head = Linear(width, vocab_size, bias=False, backend=backend)
        if tie_embeddings:
            self.head.weight = self.token_embedding.weight

        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                init.zeros_(parameter)
            elif name.endswith("project.weight"):
                # 2 · layers such outputs add up in x; this keeps their sum's variance fixed.
                init.normal_(parameter, std=0.02 / math.sqrt(2 * layers))
            elif parameter.ndim == 2:
                init.normal_(parameter, std=0.02)

    def forward(self, ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        logits: Tensor = self.head(self.features(ids, attention_mask))  # (B, T, V)
        return logits

    def features(self, ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """What the model has made of each position, (B, T, C), before it scores the tokens.

        ``attention_mask`` (B, T) is 0 at padding, which then affects no other position.
        """
        backend_of("GPT", ids)
        if ids.ndim != 2 or ids.shape[1] > self.context:
            raise ValueError(
                f"GPT: got ids of shape {ids.shape}; "
                f"give (batch, time) with time at most the context, {self.context}"
            )
        positions, mask = arange(ids.shape[1], backend=ids.backend), None
        if attention_mask is not None:
            if attention_mask.shape != ids.shape:
                raise ValueError(
                    f"GPT: attention_mask has shape {attention_mask.shape}; expected {ids.shape}"
                )
            positions = _positions(attention_mask.bool())  # (B, T)
            mask = attention_mask.bool()[:, None, None, :]  # (B, 1, 1, T)
        return self._read(ids, positions, mask, [None] * len(self.blocks))

    def _read(
        self, ids: Tensor, positions: Tensor, mask: Tensor | None, caches: Sequence[Cache | None]
    ) -> Tensor:
        x = self.token_embedding(ids) + self.position_embedding(positions)  # (B, T, C)
        x = self.dropout(x)
        for block, cache in zip(self.blocks, caches, strict=True):
            x = block(x, cache, mask)
        features: Tensor = self.final_norm(x)  # (B, T, C)
        return features

    # Decoding

    def read_padded(self, ids: Tensor, is_token: Tensor | None) -> tuple[Tensor, State]:
        """The first ``predict_next``, for rows that may be padded on the left."""
        window = ids[:, -self.context :]
        positions, mask = arange(window.shape[1], backend=ids.backend), None  # (S,)
        if is_token is not None:
            is_token = is_token[:, -self.context :]
            positions, mask = _positions(is_token), is_token[:, None, None, :]
        caches = [KeyValueCache() for _ in self.blocks]
        logits = self.head(self._read(window, positions, mask, caches)[:, -1])

        state = State(window, is_token, KeyValueCache(), Replaying(self))
        if caches and window.shape[1] < self.context:
            keys, values = zip(*(cache.read() for cache in caches), strict=True)
            state.cache.extend(cat(keys, dim=1), cat(values, dim=1))
        return logits, state

    def predict_next(self, ids: Tensor, state: State | None) -> tuple[Tensor, State]:
        """The logits (B, V) of the token after ``ids``, and the state from which to go on."""
        if state is None:
            return self.read_padded(ids, None)
        window, is_token = cat([state.window, ids], dim=1), state.is_token
        S, T = window.shape[1], ids.shape[1]
        if is_token is not None:
            is_token = pad(is_token, (0, T), value=True)
        if self.context < S or state.cache.length == 0:
            # The window slides, so every token has a new position and no cached key is right.
            return self.read_padded(window, is_token)

        room = min(self.context, ROOM * math.ceil(S / ROOM))
        positions = places = arange(S - T, S, backend=ids.backend)  # (T,)
        mask = arange(room, backend=ids.backend) <= places.unsqueeze(1)  # (T, room)
        if is_token is not None:
            positions = _positions(is_token)[:, S - T :].contiguous()  # (B, T)
            mask = mask & pad(is_token, (0, room - S))[:, None, None, :]  # (B, 1, T, room)
        logits = state.step(ids, positions, mask, places, *state.cache.reserve(T, room))
        return logits, State(window, is_token, state.cache, state.step)

    def select_rows(self, state: State, rows: list[int]) -> State:
        """The state of these rows of the batch."""
        state.cache.select_rows(rows)
        is_token = None if state.is_token is None else state.is_token[rows]
        return State(state.window[rows], is_token, state.cache, state.step)

    def _step(
        self, ids: Tensor, positions: Tensor, mask: Tensor, places: Tensor, *room: Tensor
    ) -> Tensor:
        """Every token's step has the same shapes here, so that it can be replayed."""
        keys, values = (heads.unflatten(1, (len(self.blocks), -1)) for heads in room)
        caches = [Places(keys[:, n], values[:, n], places) for n in range(len(self.blocks))]
        logits: Tensor = self.head(self._read(ids, positions, mask, caches)[:, -1])
        return logits


def _positions(is_token: Tensor) -> Tensor:
    """Each row counts from its own first token, after its padding."""
    return (is_token.cumsum(dim=1) - 1).clamp(min=0)
