"""Batches. The ids here are 0, 1, 2, …, so each one tells its own position."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyneuro.backends import Observer, observing
from pyneuro.data import Windows


def test_training_batches_reach_all_of_the_first_nine_tenths_and_no_further(backend):
    windows = Windows(np.arange(40), context=4, batch_size=16)
    seen = set()
    for step in range(20):
        x, y = (part.numpy() for part in windows.training_batch(step))
        assert x.shape == (16, 4)
        assert x.dtype == np.int64
        assert (y == x + 1).all()
        seen |= {*x.ravel(), *y.ravel()}
    assert seen == set(range(36))


def test_one_pass_reads_nearly_all_of_the_text():
    windows = Windows(np.arange(10_000), context=10, batch_size=9)
    seen = np.unique([windows.training_batch(step)[0].numpy() for step in range(100)])
    assert len(seen) > 0.8 * 9000  # independent draws would reach 1 − 1/e, or 63%


def test_a_batch_depends_on_the_seed_and_the_step_alone():
    def batch(seed, step):
        return Windows(np.arange(9999), 4, 8, seed).training_batch(step)[0].tolist()

    assert batch(1, 5) == batch(1, 5)
    assert batch(1, 5) != batch(2, 5)
    assert batch(1, 5) != batch(1, 6)


@given(st.integers(12, 400), st.integers(1, 9), st.integers(1, 5), st.none() | st.integers(1, 50))
def test_models_and_baselines_are_scored_on_the_same_tokens(size, context, batch_size, limit):
    windows = Windows(np.arange(size), context, batch_size)
    batches = list(windows.held_out_batches(limit))
    inputs, targets = (np.concatenate([b[i].numpy().ravel() for b in batches]) for i in (0, 1))
    np.testing.assert_array_equal((inputs, targets), windows.held_out_pairs(limit))
    held_out = range(size * 9 // 10, size)
    if limit is None:
        assert targets.tolist() == list(held_out)
    else:
        assert set(targets) <= set(held_out)
        assert 0 < len(targets) <= max(limit, context)


@pytest.mark.parametrize(("context", "needed"), [(1, 3), (8, 10), (64, 73)])
def test_a_short_text_is_told_the_exact_size_needed(context, needed):
    with pytest.raises(ValueError, match=f"needs at least {needed};"):
        Windows(np.arange(needed - 1), context, 1)
    assert Windows(np.arange(needed), context, 1).training_batch(0)[1].tolist()[0][-1] == context


def test_fetching_announces_itself():
    heard = []
    listener = Observer()
    listener.on_host = heard.append
    with observing(listener):
        Windows(np.arange(40), 4, 2).training_batch(0)
    assert heard == ["fetching a batch"]


def test_the_list_that_encode_gives_serves_as_ids():
    from_list = Windows(list(range(40)), context=4, batch_size=3).training_batch(0)
    from_array = Windows(np.arange(40), context=4, batch_size=3).training_batch(0)
    assert [part.tolist() for part in from_list] == [part.tolist() for part in from_array]
