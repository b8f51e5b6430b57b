"""Batching by length."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.utils.data import LengthBatchSampler


def sentence_pairs(count, longest=40):
    rng = np.random.default_rng(0)
    source = rng.integers(4, longest, count)
    return np.stack([source, np.maximum(1, source + rng.integers(-8, 9, count))], axis=1)


def seeded(seed):
    return pn.Generator().manual_seed(seed)


def as_lists(batches):
    return [batch.tolist() for batch in batches]


@pytest.mark.parametrize("max_tokens", [None, 48, 300])
@pytest.mark.parametrize("sides", [0, slice(None)])
def test_an_epoch_has_each_example_once_within_both_limits(sides, max_tokens):
    lengths = sentence_pairs(1003)[:, sides]
    sampler = LengthBatchSampler(lengths, 16, max_tokens=max_tokens)
    for number in range(3):
        batches = sampler.epoch(number)
        assert len(batches) == len(sampler)
        assert sorted(np.concatenate(batches)) == list(range(1003))
        assert max(map(len, batches)) <= 16
        if max_tokens:
            assert max(len(rows) * lengths[rows].max() for rows in batches) <= max_tokens


def test_batches_are_as_full_as_the_limits_allow():
    sampler = LengthBatchSampler([5, 1, 2, 2, 1, 6, 3, 1, 1], 3, max_tokens=10, shuffle=False)
    assert list(sampler) == list(sampler) == [[1, 4, 7], [8, 2, 3], [6, 0], [5]]


def test_both_sides_of_a_pair_are_padded_little():
    lengths = sentence_pairs(20_000)
    batches = LengthBatchSampler(lengths, 64).epoch(0)
    padded = sum(len(rows) * lengths[rows].max(axis=0) for rows in batches)
    assert (padded / lengths.sum(axis=0) < 1.06).all()


def test_an_epoch_depends_only_on_the_seed_and_its_number():
    lengths, generator = sentence_pairs(500), seeded(3)
    first = LengthBatchSampler(lengths, 8, generator=generator)
    passes = [list(first) for _ in range(3)]
    pn.rand(4, generator=generator)
    resumed = LengthBatchSampler(lengths, 8, generator=generator)
    assert as_lists(resumed.epoch(2)) == passes[2] != passes[1]
    resumed.set_epoch(1)
    assert [list(resumed), list(resumed)] == passes[1:]
    assert list(LengthBatchSampler(lengths, 8, generator=seeded(4))) != passes[0]


def test_equal_lengths_meet_new_neighbours_and_batches_come_in_a_new_order():
    lengths = np.repeat(np.arange(1, 21), 40)
    sampler = LengthBatchSampler(lengths, 10, generator=seeded(0))
    first, second = sampler.epoch(0), sampler.epoch(1)
    assert not set(map(frozenset, first)) & set(map(frozenset, second))
    assert [lengths[rows[0]] for rows in first] != [lengths[rows[0]] for rows in second]


def test_lengths_may_be_a_tensor_or_empty_or_zero():
    assert list(LengthBatchSampler(pn.tensor([3, 1, 2]), 2, shuffle=False)) == [[1, 2], [0]]
    assert list(LengthBatchSampler([], 2)) == list(LengthBatchSampler([], 2, max_tokens=5)) == []
    assert list(LengthBatchSampler([0, 0], 2, max_tokens=5, shuffle=False)) == [[0, 1]]


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ([[1, 2, 3]], {}, r"\(N,\) or \(N, 2\)"),
        ([1.5], {}, "integers"),
        ([-1], {}, "negative"),
        ([2, 9], {"max_tokens": 8}, "example 1 has 9 tokens"),
    ],
)
def test_bad_lengths_are_refused(lengths, options, message):
    with pytest.raises(ValueError, match=message):
        LengthBatchSampler(lengths, 2, **options)
