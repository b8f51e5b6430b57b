"""The key-value cache, and causal attention over it."""

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.backends import observing
from pyneuro.nn.attention import causal_attention
from pyneuro.nn.cache import KeyValueCache
from tests.nn.oracle import Log, assert_close, normal


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_extending_and_selecting_equals_plain_copying(backend, seed):
    rng, cache, expected = np.random.default_rng(seed), KeyValueCache(), np.empty((3, 2, 0, 2))
    given = []
    for _ in range(25):
        if expected.size and rng.random() < 0.5:
            rows = rng.integers(len(expected), size=rng.integers(2, 5)).tolist()
            cache.select_rows(rows)
            expected = expected[rows]
        else:
            new = rng.normal(size=(len(expected), 2, rng.integers(1, 4), 2))
            given.append((pn.tensor(new), new))
            cache.extend(given[-1][0], pn.tensor(-new[..., :1]))
            expected = np.concatenate([expected, new], axis=2)
        keys, values = cache.read()
        assert_close(keys, expected, 0)
        assert_close(values, -expected[..., :1], 0)
    for keys, original in given:
        assert_close(keys, original, 0)


def test_old_entries_stay_in_place_while_beams_swap(fast_backend):
    cache, one = KeyValueCache(), pn.ones(2, 1, 1, 4)
    cache.extend(pn.ones(1, 1, 1000, 4), pn.ones(1, 1, 1000, 4))
    cache.select_rows([0, 0])
    cache.extend(one, one)
    with observing(log := Log()):
        for rows in [[1, 0], [0, 0], [0, 1], [1, 1]] * 5:
            cache.select_rows(rows)
            cache.extend(one, one)
    assert "copy" in log.kernels
    moved = [
        args[0 if name == "scatter" else -1]
        for name, (_, args) in zip(log.kernels, log.calls, strict=True)
    ]
    assert max(array.size for array in moved) <= 3 * one.numel()


@pytest.mark.parametrize("mask", [None, [True, False, True, True, True], [0.0, 1, -2, 3, 0]])
@pytest.mark.parametrize("queries", [1, 2, 5])
def test_the_queries_are_the_last_of_the_keys(backend, queries, mask):
    q, k, v = (pn.tensor(normal(2, 2, 5, 3, seed=seed)) for seed in range(3))
    mask = None if mask is None else pn.tensor(mask)
    whole = F.scaled_dot_product_attention(q, k, v, mask, is_causal=True)
    assert_close(causal_attention(q[:, :, -queries:], k, v, mask), whole[:, :, -queries:])


def test_keys_of_another_shape_are_refused():
    cache = KeyValueCache()
    cache.extend(pn.ones(2, 1, 3, 4), pn.ones(2, 1, 3, 4))
    with pytest.raises(RuntimeError, match=r"only in time; got \(1, 1, 1, 4\)"):
        cache.extend(pn.ones(1, 1, 1, 4), pn.ones(1, 1, 1, 4))
