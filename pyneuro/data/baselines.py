"""What counting alone achieves. A network that cannot beat these has learnt little.

Each function counts in ``training`` and returns the mean of −ln p over other tokens.
"""

import numpy as np

from pyneuro.backends import Array

_PART = 2_000_000  # tokens counted at a time, so that a long text needs little more memory


def counting_losses(
    training: Array, previous: Array, targets: Array, vocab_size: int
) -> dict[str, float]:
    """Both baselines, by name."""
    return {
        "unigram": unigram_loss(training, targets, vocab_size),
        "bigram": bigram_loss(training, previous, targets, vocab_size),
    }


def unigram_loss(training: Array, targets: Array, vocab_size: int) -> float:
    """Guess by frequency: p(b) = (count(b) + 1) / (N + V). The 1 gives unseen tokens a chance."""
    return float(-np.log(_frequencies(training, vocab_size)[targets]).mean())


def bigram_loss(training: Array, previous: Array, targets: Array, vocab_size: int) -> float:
    """Guess from the token before: p(b | a) = (count(a b) + k(a) p(b)) / (count(a) + k(a)).

    k(a) is the number of different tokens seen after a. The more varied they are, the more
    weight falls back on plain frequency (Witten–Bell smoothing).
    """
    pairs, pair_counts = _count_pairs(training, vocab_size)
    wanted = _pair_numbers(previous, targets, vocab_size)
    found = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
    count_ab = np.where(pairs[found] == wanted, pair_counts[found], 0)
    count_a = np.bincount(pairs // vocab_size, pair_counts, vocab_size)[previous]
    kinds = np.bincount(pairs // vocab_size, minlength=vocab_size).clip(min=1)[previous]
    probs = (count_ab + kinds * _frequencies(training, vocab_size)[targets]) / (count_a + kinds)
    return float(-np.log(probs).mean())


def _frequencies(training: Array, vocab_size: int) -> Array:
    counts = np.ones(vocab_size)
    for start in range(0, len(training), _PART):
        counts += np.bincount(training[start : start + _PART], minlength=vocab_size)
    return counts / (len(training) + vocab_size)


def _count_pairs(training: Array, vocab_size: int) -> tuple[Array, Array]:
    """The pairs that occur, in order, and how often. A full table would have V² entries."""
    parts = (training[start : start + _PART + 1] for start in range(0, len(training), _PART))
    numbers = (_pair_numbers(part[:-1], part[1:], vocab_size) for part in parts)
    found, counts = zip(*(np.unique(each, return_counts=True) for each in numbers), strict=True)
    pairs, places = np.unique(np.concatenate(found), return_inverse=True)
    return pairs, np.bincount(places, np.concatenate(counts))


def _pair_numbers(first: Array, second: Array, vocab_size: int) -> Array:
    numbers: Array = first.astype(np.int64) * vocab_size + second
    return numbers
