"""The blocks that an encoder-decoder Transformer stacks, shared by the translator and by T5.

In the shapes, B is the batch, T the tokens in a row, C the width, H the heads and D the width of
one head.
"""

from collections.abc import Callable
from typing import NamedTuple

from pyneuro.autograd import Tensor, ops
from pyneuro.nn import Dropout, Linear, Module
from pyneuro.nn.attention import causal_attention
from pyneuro.nn.cache import KeyValueCache


class Attention(Module):
    """Each position of x gathers from some keys and values: softmax(q kᵀ / √D) v, in each head."""

    dropout_p = 0.0

    def __init__(
        self, width: int, heads: int, head_width: int, bias: bool, backend: str | None
    ) -> None:
        super().__init__()
        self.heads, self.head_width = heads, head_width
        inner = heads * head_width
        self.query = Linear(width, inner, bias, backend=backend)
        self.key = Linear(width, inner, bias=False, backend=backend)  # softmax would cancel a bias
        self.value = Linear(width, inner, bias, backend=backend)
        self.project = Linear(inner, width, bias, backend=backend)

    def split(self, x: Tensor) -> Tensor:
        """(B, T, H · D) as (B, H, T, D)."""
        B, T, _ = x.shape
        return x.view(B, T, self.heads, self.head_width).transpose(1, 2)

    def queries(self, x: Tensor) -> Tensor:
        """What each position looks for, (B, H, T, D)."""
        return self.split(self.query(x))

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What each position is found by, and what it then gives, (B, H, T, D) each."""
        return self.split(self.key(x)), self.split(self.value(x))

    def forward(
        self, x: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool = False
    ) -> Tensor:
        p = self.dropout_p if self.training else 0.0
        attend = causal_attention if causal else ops.scaled_dot_product_attention
        mixed = attend(self.queries(x), k, v, mask, p)  # (B, H, T, D)
        out: Tensor = self.project(mixed.transpose(1, 2).flatten(2))  # (B, T, C)
        return out


class AddAndNorm(Module):
    """Wraps a sublayer f: norm(x + f(x)), or x + f(norm(x)) with ``norm_first``."""

    def __init__(self, norm: Module, dropout: float, norm_first: bool) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.norm = norm
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, f: Callable[[Tensor], Tensor]) -> Tensor:
        if self.norm_first:
            out: Tensor = x + self.dropout(f(self.norm(x)))
        else:
            out = self.norm(x + self.dropout(f(x)))
        return out


class Makers(NamedTuple):
    """How to make each part of a block."""

    attention: Callable[[], Attention]
    feed_forward: Callable[[], Module]
    add_and_norm: Callable[[], AddAndNorm]


class EncoderBlock(Module):
    """Each source position looks at the whole source, and then is worked on alone."""

    def __init__(self, make: Makers) -> None:
        super().__init__()
        self.attention = make.attention()
        self.around_attention = make.add_and_norm()
        self.feed_forward = make.feed_forward()
        self.around_feed_forward = make.add_and_norm()

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.around_attention(
            x, lambda x: self.attention(x, *self.attention.keys_and_values(x), mask)
        )
        out: Tensor = self.around_feed_forward(x, self.feed_forward)
        return out


class DecoderBlock(Module):
    """Each target position looks at its past, then at the source, and is then worked on alone."""

    def __init__(self, make: Makers) -> None:
        super().__init__()
        self.attention = make.attention()
        self.around_attention = make.add_and_norm()
        self.cross_attention = make.attention()
        self.around_cross_attention = make.add_and_norm()
        self.feed_forward = make.feed_forward()
        self.around_feed_forward = make.add_and_norm()

    def forward(
        self,
        x: Tensor,
        past: KeyValueCache,
        bias: Tensor | None,
        source: KeyValueCache,
        is_word: Tensor,
    ) -> Tensor:
        def look_back(x: Tensor) -> Tensor:
            k, v = past.extend(*self.attention.keys_and_values(x))
            mixed: Tensor = self.attention(x, k, v, bias, causal=True)
            return mixed

        x = self.around_attention(x, look_back)
        x = self.around_cross_attention(
            x, lambda x: self.cross_attention(x, *source.read(), is_word)
        )
        out: Tensor = self.around_feed_forward(x, self.feed_forward)
        return out
