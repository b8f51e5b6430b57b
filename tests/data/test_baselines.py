"""The counting models."""

import math
import tracemalloc

import numpy as np
import pytest

from pyneuro.data import baselines, bigram_loss, unigram_loss

TRAINING = np.array([0, 1, 0, 1, 0, 2])  # token 3 never occurs, and nothing follows token 2


def bigram_probability(a, b):
    return math.exp(-bigram_loss(TRAINING, np.array([a]), np.array([b]), 4))


def test_unigram_by_hand():
    expected = -(math.log(4 / 10) + math.log(1 / 10)) / 2
    assert unigram_loss(TRAINING, np.array([0, 3]), 4) == pytest.approx(expected)


def test_bigram_by_hand():
    assert bigram_probability(0, 1) == pytest.approx((2 + 2 * 0.3) / (3 + 2))
    assert bigram_probability(1, 3) == pytest.approx((0 + 1 * 0.1) / (2 + 1))
    assert bigram_probability(3, 0) == pytest.approx(0.4)


@pytest.mark.parametrize("a", range(4))
def test_bigram_probabilities_add_up_to_one(a):
    assert sum(bigram_probability(a, b) for b in range(4)) == pytest.approx(1)


def test_memory_does_not_grow_with_the_square_of_the_vocabulary():
    ids = np.arange(60_000, dtype=np.int32)  # its pairs' numbers also overflow 32 bits
    tracemalloc.start()
    loss = bigram_loss(ids, ids[:-1], ids[1:], len(ids))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert loss == pytest.approx(math.log(2), abs=1e-3)
    assert peak < 200 * len(ids)


def test_counting_in_parts_changes_nothing(monkeypatch):
    ids = np.random.default_rng(0).integers(7, size=100).astype(np.uint8)
    whole = baselines.counting_losses(ids[:81], ids[80:-1], ids[81:], 200)
    monkeypatch.setattr(baselines, "_PART", 8)
    assert baselines.counting_losses(ids[:81], ids[80:-1], ids[81:], 200) == whole
