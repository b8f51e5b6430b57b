"""Batching by length: like goes with like, so that little of a batch is padding."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pyneuro.autograd import Tensor
from pyneuro.autograd.generator import Generator, default_generator
from pyneuro.backends import Array
from pyneuro.backends.splitmix import random_bits
from pyneuro.nn.checks import check_sizes
from pyneuro.utils.data.sampler import Sampler
from pyneuro.utils.data.shuffling import permutation

_EPOCHS = -3  # where a seed keeps the epochs' keys, apart from those of weights and dropout


class LengthBatchSampler(Sampler[list[int]]):
    """Batches of like length, for a ``DataLoader``'s ``batch_sampler``.

    ``lengths`` is (N,), or (N, 2) for pairs of sequences. A batch has at most ``batch_size`` rows,
    and its rows times its longest sequence are at most ``max_tokens``. With ``shuffle``, each
    epoch deals equal lengths out afresh and takes the batches in a new order. Every epoch has the
    same number of batches.
    """

    def __init__(
        self,
        lengths: ArrayLike | Tensor,
        batch_size: int,
        *,
        max_tokens: int | None = None,
        shuffle: bool = True,
        generator: Generator | None = None,
    ) -> None:
        check_sizes("LengthBatchSampler", 1, batch_size=batch_size)
        pairs = _as_pairs(lengths)
        longest = pairs.max(axis=1)
        usual_rows = batch_size
        if max_tokens is not None:
            _check_room(longest, max_tokens)
            usual_rows = min(batch_size, max_tokens * len(pairs) // max(1, int(longest.sum())))
        self.batch_size = batch_size
        self.max_tokens = max_tokens
        self.shuffle = shuffle
        self._seed = (generator or default_generator).initial_seed()
        self._next_epoch = 0
        self._ranks = _ranks(pairs, max(1, usual_rows))
        self._edges = _edges(longest[np.argsort(self._ranks)], batch_size, max_tokens)

    def epoch(self, number: int) -> list[Array]:
        """The batches of one epoch, which depend only on its number and the generator's seed."""
        check_sizes("LengthBatchSampler.epoch", 0, number=number)
        rows, turns = np.arange(len(self._ranks)), np.arange(len(self))
        if self.shuffle:
            key = random_bits(random_bits(self._seed, _EPOCHS), int(number))
            rows = permutation(random_bits(key, 0), len(rows))
            turns = permutation(random_bits(key, 1), len(turns))
        rows = rows[np.argsort(self._ranks[rows], kind="stable")]  # ties stay shuffled
        batches = [rows[start:stop] for start, stop in pairwise(self._edges)]
        return [batches[turn] for turn in turns]

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. Otherwise the passes count up from 0."""
        check_sizes("LengthBatchSampler.set_epoch", 0, epoch=epoch)
        self._next_epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        batches = self.epoch(self._next_epoch)
        self._next_epoch += 1
        return (batch.tolist() for batch in batches)

    def __len__(self) -> int:
        return len(self._edges) - 1


def _as_pairs(lengths: ArrayLike | Tensor) -> Array:
    """The lengths as (N, 2). A lone sequence counts as both sides."""
    array = np.asarray(lengths.tolist() if isinstance(lengths, Tensor) else lengths)
    if array.ndim == 0 or array.shape[1:] not in ((), (2,)):
        raise ValueError(
            f"LengthBatchSampler: lengths must have shape (N,) or (N, 2), but got {array.shape}"
        )
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0):
        raise ValueError("LengthBatchSampler: lengths must be integers, and none of them negative")
    return (np.stack([array, array], axis=1) if array.ndim == 1 else array).astype(np.int64)


def _check_room(longest: Array, max_tokens: int) -> None:
    check_sizes("LengthBatchSampler", 1, max_tokens=max_tokens)
    if longest.max(initial=0) > max_tokens:
        raise ValueError(
            f"LengthBatchSampler: example {longest.argmax()} has {longest.max()} tokens, which no "
            f"batch of max_tokens={max_tokens} can hold; raise max_tokens or leave the example out"
        )


def _ranks(pairs: Array, rows: int) -> Array:
    """Number the distinct pairs of lengths so that neighbours are alike on both sides.

    Sorting by the first length alone would leave the second scattered. So the first length only
    chooses one of about √batches strips, and each strip is sorted by the second: batches are then
    roughly square tiles of the plane. Alternate strips run up and down, as a plough does, so that
    a batch which crosses into the next strip does not jump from long to short.
    """
    first, second = pairs.T
    if np.array_equal(first, second):
        return np.asarray(first)
    shorter = np.searchsorted(np.sort(first), first)  # equal lengths share a strip
    _, strip = np.unique(shorter // math.isqrt(len(pairs) * rows), return_inverse=True)
    order = np.lexsort((first, np.where(strip % 2, -second, second), strip))
    is_new = np.diff(pairs[order], axis=0, prepend=-1).any(axis=1)
    ranks = np.empty_like(order)
    ranks[order] = np.cumsum(is_new)
    return ranks


def _edges(longest: Array, batch_size: int, max_tokens: int | None) -> list[int]:
    """Where the batches start and stop among the sorted rows. Each takes as many as it can."""
    if max_tokens is None:
        return [*range(0, len(longest), batch_size), len(longest)]
    edges = [0]
    while (start := edges[-1]) < len(longest):
        most = min(batch_size, max_tokens // max(1, int(longest[start])))
        widths = np.maximum.accumulate(longest[start : start + most])
        tokens = widths * np.arange(1, len(widths) + 1)
        edges.append(start + int(np.count_nonzero(tokens <= max_tokens)))
    return edges
