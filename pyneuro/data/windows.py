"""Cutting one long sequence of tokens into examples: a window, and the same window one later."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pyneuro.autograd import Tensor
from pyneuro.autograd.factories import tensor
from pyneuro.backends import Array, host_step
from pyneuro.backends.splitmix import random_bits

# Fractions are counted in whole 2⁶⁴ths, so that they stay exact however long a run is.
_WHOLE = 2**64
_GOLDEN_STRIDE = (math.isqrt(5 * _WHOLE**2) - _WHOLE) // 2  # (√5 − 1) / 2


class Windows:
    """Training batches from the first 90% of ``ids``, and validation batches from the rest."""

    def __init__(
        self,
        ids: Array | Sequence[int],
        context: int,
        batch_size: int,
        seed: int = 0,
        backend: str | None = None,
    ) -> None:
        needed = math.ceil((context + 1) * 10 / 9)
        if len(ids) < needed:
            raise ValueError(
                f"the text has {len(ids):,} tokens, but a context of {context} needs at least "
                f"{needed:,}; use a longer text or a smaller --context"
            )
        self.ids: Array = np.asarray(ids)
        self.context = context
        self.batch_size = batch_size
        self.backend = backend
        self.split = len(ids) * 9 // 10
        self._first = random_bits(seed, -2)  # a stream apart from those of weights and dropout

    @property
    def training_ids(self) -> Array:
        """The tokens that a model may learn from."""
        return self.ids[: self.split]

    def training_batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Inputs and targets, both (batch_size, context), from places scattered over the text.

        The first place is random, and each later one is 0.618… of the text further round. That
        covers the text evenly, where independent draws would miss some passages and repeat
        others. A batch depends only on the seed and ``step``, so resuming needs no memory.
        """
        draws = range(step * self.batch_size, (step + 1) * self.batch_size)
        fractions = [(self._first + draw * _GOLDEN_STRIDE) % _WHOLE for draw in draws]
        places = self.split - self.context
        return self._batch([places * fraction // _WHOLE for fraction in fractions], self.context)

    def held_out_batches(self, limit: int | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches in which each held-out token is a target once.

        With ``limit``, only about that many are, in windows spread evenly over the held-out part.
        """
        starts = self._held_out_starts(limit)
        last_length = min(self.context, len(self.ids) - 1 - starts[-1])
        whole = starts if last_length == self.context else starts[:-1]
        for first in range(0, len(whole), self.batch_size):
            yield self._batch(whole[first : first + self.batch_size], self.context)
        if last_length < self.context:
            yield self._batch(starts[-1:], last_length)

    def held_out_pairs(self, limit: int | None = None) -> tuple[Array, Array]:
        """The inputs and targets of ``held_out_batches`` as two flat arrays, for a baseline."""
        positions = np.add.outer(self._held_out_starts(limit), np.arange(self.context)).ravel()
        positions = positions[positions < len(self.ids) - 1]
        return self.ids[positions], self.ids[positions + 1]

    def _held_out_starts(self, limit: int | None) -> range:
        # The last training token is the input from which the first held-out one is predicted.
        starts = range(self.split - 1, len(self.ids) - 1, self.context)
        if limit is None:
            return starts
        return starts[:: math.ceil(len(starts) / max(1, limit // self.context))]

    def _batch(self, starts: Sequence[int], length: int) -> tuple[Tensor, Tensor]:
        host_step("fetching a batch")
        rows = self.ids[np.add.outer(starts, np.arange(length + 1))].astype(np.int64)
        return tensor(rows[:, :-1], backend=self.backend), tensor(rows[:, 1:], backend=self.backend)
