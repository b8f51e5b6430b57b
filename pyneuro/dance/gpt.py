"""A GPT that reads three streams, music, upper body and lower body, and predicts the next codes.

In the shapes, B is the batch, T the steps of one stream, C the width, and K the codes.
"""

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import arange, ones, zeros
from pyneuro.autograd.ops import cat
from pyneuro.nn import (
    Dropout,
    Embedding,
    LayerNorm,
    Linear,
    Module,
    ModuleList,
    TransformerEncoderLayer,
    init,
)

MASKS = ("ordered", "full")


def check_mask(form: str) -> None:
    if form not in MASKS:
        raise ValueError(f"unknown mask {form!r}; the masks are {' and '.join(MASKS)}")


def block_mask(steps: int, form: str = "ordered") -> Tensor:
    """(3T, 3T), true where a query may look: 3 × 3 blocks, each a lower triangle.

    No token sees a later step of any stream. In the ``full`` form, that is the only rule. In the
    ``ordered`` form, a stream also sees none that comes after it in [music, upper, lower].
    """
    check_mask(form)
    tokens = arange(3 * steps)
    stream, step = tokens // steps, tokens % steps
    allowed = step[None, :] <= step[:, None]
    return allowed if form == "full" else allowed & (stream[None, :] <= stream[:, None])


class DanceGPT(Module):
    """From the codes at each step, and the music of the step after, to the logits of its codes."""

    music_mean: Tensor
    music_scale: Tensor
    forbidden: Tensor

    def __init__(
        self,
        features: int = 438,
        codes: int = 256,
        context: int = 29,
        layers: int = 4,
        heads: int = 4,
        width: int = 128,
        *,
        mask: str = "ordered",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.context = context
        self.unknown = codes  # one more id, for a hidden code or the one before a dance begins
        self.register_buffer("music_mean", zeros(features))
        self.register_buffer("music_scale", ones(features))
        self.register_buffer("forbidden", ~block_mask(context, mask), persistent=False)
        self.music_embedding = Linear(features, width)
        self.upper_embedding = Embedding(codes + 1, width)
        self.lower_embedding = Embedding(codes + 1, width)
        self.position_embedding = Embedding(3 * context, width)
        self.dropout = Dropout(dropout)
        self.blocks = ModuleList(
            TransformerEncoderLayer(
                width, heads, 4 * width, dropout, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.final_norm = LayerNorm(width)
        self.upper_head = Linear(width, codes)
        self.lower_head = Linear(width, codes)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                init.zeros_(parameter)
            elif parameter.ndim == 2:
                init.normal_(parameter, std=0.02)

    def forward(self, music: Tensor, upper: Tensor, lower: Tensor) -> tuple[Tensor, Tensor]:
        """Music (B, T, 438) and two streams of codes (B, T), to two of logits (B, T, K)."""
        x, forbidden = self._embed(music, upper, lower)
        for block in self.blocks:
            x = block(x, forbidden)  # (B, 3T, C)
        _, at_upper, at_lower = self.final_norm(x).chunk(3, dim=1)  # (B, T, C) each
        return self.upper_head(at_upper), self.lower_head(at_lower)

    def attention(self, music: Tensor, upper: Tensor, lower: Tensor) -> list[Tensor]:
        """Each block's attention weights, (B, heads, 3T, 3T)."""
        x, forbidden = self._embed(music, upper, lower)
        weights = []
        for block in self.blocks:
            assert isinstance(block, TransformerEncoderLayer)
            h = block.norm1(x)
            _, each = block.self_attn(h, h, h, attn_mask=forbidden, average_attn_weights=False)
            weights.append(each)
            x = block(x, forbidden)
        return weights

    def _embed(self, music: Tensor, upper: Tensor, lower: Tensor) -> tuple[Tensor, Tensor]:
        """The three streams end to end, (B, 3T, C), and the mask for them."""
        T, S = upper.shape[-1], self.context
        if upper.ndim != 2 or not music.shape[:-1] == upper.shape == lower.shape or T > S:
            raise ValueError(
                f"DanceGPT: got music {tuple(music.shape)}, upper {tuple(upper.shape)} and lower "
                f"{tuple(lower.shape)}; give (B, T, features), (B, T) and (B, T), with T ≤ {S}"
            )
        streams = [
            self.music_embedding((music - self.music_mean) / self.music_scale),
            self.upper_embedding(upper),
            self.lower_embedding(lower),
        ]
        # A short input takes the first T places of each stream, as it would within a full one.
        positions = self.position_embedding.weight.view(3, S, -1)[:, :T].reshape(3 * T, -1)
        forbidden = self.forbidden.view(3, S, 3, S)[:, :T, :, :T].reshape(3 * T, 3 * T)
        return self.dropout(cat(streams, dim=1) + positions), forbidden
