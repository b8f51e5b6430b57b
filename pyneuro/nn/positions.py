"""Attention ignores order, so a Transformer must be told where each token stands.

Two of these layers add a vector for each position to x (…, T, width), whose first row is at
position ``start``. The third adds a number for each distance to the attention scores.
"""

import math
from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.checks import backend_of
from pyneuro.autograd.dtypes import float64
from pyneuro.autograd.factories import arange, tensor
from pyneuro.nn import init
from pyneuro.nn.checks import check_sizes
from pyneuro.nn.layer import Layer, Placement, new_parameter


def _span(caller: str, x: Tensor, width: int, start: int) -> tuple[int, int]:
    """The first position of x, and the one after its last."""
    backend_of(caller, x)
    check_sizes(caller, 0, start=start)
    if x.ndim < 2 or x.shape[-1] != width:
        raise RuntimeError(f"{caller}: expected (…, time, {width}), but got {x.shape}")
    return start, start + x.shape[-2]


class SinusoidalPositions(Layer):
    """y_t = x_t + p_t, where p_t[2i] = sin(t ω_i) and p_t[2i + 1] = cos(t ω_i).

    Each pair is the hand of a clock, slower than the one before: ω_i = base^(−2i / width)
    (Vaswani et al., 2017). Nothing is learned, and any length will do.
    """

    def __init__(self, width: int, base: float = 10000.0, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        check_sizes("SinusoidalPositions", 1, width=width)
        if not base > 0:
            raise ValueError(f"SinusoidalPositions: base must be above 0, but got {base}")
        self.width = width
        self.base = base

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        start, stop = _span("SinusoidalPositions", x, self.width, start)
        # In float32, the angle at a distant position would have few digits left after the point.
        times = arange(start, stop, dtype=float64, backend=x.backend)  # (T,)
        evens = arange(0, self.width, 2, dtype=float64, backend=x.backend)  # (width / 2,)
        speeds = (evens * (-math.log(self.base) / self.width)).exp()
        angles = times.unsqueeze(1) * speeds  # (T, width / 2)
        table = ops.stack([angles.sin(), angles.cos()], dim=2).flatten(1)
        return x + table[:, : self.width].to(x.dtype)

    def extra_repr(self) -> str:
        return f"{self.width}, base={self.base}"


class LearnedPositions(Layer):
    """y_t = x_t + W[t], with one learned row for each of ``max_length`` positions."""

    def __init__(self, max_length: int, width: int, **placement: Unpack[Placement]) -> None:
        super().__init__(**placement)
        check_sizes("LearnedPositions", 1, max_length=max_length, width=width)
        self.max_length = max_length
        self.width = width
        self.weight = new_parameter(max_length, width, **placement)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw W from N(0, 1), as ``Embedding`` does."""
        init.normal_(self.weight)

    def forward(self, x: Tensor, start: int = 0) -> Tensor:
        start, stop = _span("LearnedPositions", x, self.width, start)
        if stop > self.max_length:
            raise ValueError(
                f"LearnedPositions: a sequence has {stop:,} tokens, and only {self.max_length:,} "
                "positions are learned; shorten it, or use sinusoidal or relative positions"
            )
        return x + self.weight[start:stop]

    def extra_repr(self) -> str:
        return f"{self.max_length}, {self.width}"


class RelativePositionBias(Layer):
    """bias[h, i, j] = W[bucket(j − i), h], to add to the score of query i for key j, as in T5.

    Small distances have a bucket each, larger ones share ever wider buckets, and all from
    ``max_distance`` on share the last. If ``bidirectional``, half the buckets are for later keys.
    """

    bucket_of_offset: Tensor

    def __init__(
        self,
        num_heads: int,
        num_buckets: int = 32,
        max_distance: int = 128,
        bidirectional: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        super().__init__(**placement)
        self._buckets_a_side = num_buckets // 2 if bidirectional else num_buckets
        check_sizes("RelativePositionBias", 1, num_heads=num_heads)
        check_sizes("RelativePositionBias", 4, num_buckets=num_buckets)
        check_sizes("RelativePositionBias", self._buckets_a_side, max_distance=max_distance)
        self.num_heads = num_heads
        self.num_buckets = num_buckets
        self.max_distance = max_distance
        self.bidirectional = bidirectional
        self.weight = new_parameter(num_buckets, num_heads, **placement)
        self.reset_buckets()
        self.reset_parameters()

    def reset_buckets(self) -> None:
        """Tabulate ``bucket``, on the weight's backend."""
        offsets = range(-self.max_distance, self.max_distance + 1)
        table = tensor(list(map(self.bucket, offsets)), backend=self.weight.backend)
        self.register_buffer("bucket_of_offset", table, persistent=False)

    def reset_parameters(self) -> None:
        """Draw W from N(0, 1), so that each head starts with a taste for some distances."""
        init.normal_(self.weight)

    def bucket(self, offset: int) -> int:
        """The row of W for a key that stands ``offset`` places after the query."""
        if offset > 0:
            return self._buckets_a_side + self.bucket(-offset) if self.bidirectional else 0
        distance, exact = -offset, self._buckets_a_side // 2
        if distance < exact:
            return distance
        share = math.log(distance / exact) / math.log(self.max_distance / exact)
        return min(exact + int(share * (self._buckets_a_side - exact)), self._buckets_a_side - 1)

    def forward(self, queries: int, keys: int, start: int = 0) -> Tensor:
        """The bias (num_heads, queries, keys), where the first query is at position ``start``."""
        check_sizes("RelativePositionBias", 0, queries=queries, keys=keys, start=start)
        backend, reach = self.weight.backend, self.max_distance
        query_positions = arange(start, start + queries, backend=backend).unsqueeze(1)
        offsets = arange(keys, backend=backend) - query_positions  # (queries, keys)
        buckets = self.bucket_of_offset[offsets.clamp(-reach, reach) + reach]
        return ops.embedding(buckets, self.weight).permute(2, 0, 1).contiguous()

    def extra_repr(self) -> str:
        return (
            f"{self.num_heads}, num_buckets={self.num_buckets}, "
            f"max_distance={self.max_distance}, bidirectional={self.bidirectional}"
        )
