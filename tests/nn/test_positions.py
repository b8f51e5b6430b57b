"""Sinusoidal, learned and relative positions."""

import math

import pytest

import pyneuro as pn
from pyneuro.nn import LearnedPositions, RelativePositionBias, SinusoidalPositions
from tests.nn.oracle import assert_close


@pytest.mark.parametrize("width", [1, 6, 7])
@pytest.mark.parametrize("start", [0, 1_000_000])
def test_sinusoids_follow_the_formula_at_any_distance(backend, width, start):
    def entry(t, i):
        return (math.cos if i % 2 else math.sin)(t / 10000 ** (i // 2 * 2 / width))

    table = [[1 + entry(t, i) for i in range(width)] for t in range(start, start + 3)]
    assert_close(SinusoidalPositions(width)(pn.ones(2, 3, width), start), [table, table], 1e-6)


def test_learned_positions_train_only_the_rows_that_are_used(backend):
    layer = LearnedPositions(4, 2)
    y = layer(pn.zeros(3, 2, 2), start=1)
    assert y[2].equal(layer.weight[1:3])
    y.sum().backward()
    assert layer.weight.grad.tolist() == [[0, 0], [3, 3], [3, 3], [0, 0]]
    with pytest.raises(ValueError, match="has 5 tokens, and only 4"):
        layer(pn.zeros(2, 2), start=3)


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize(("buckets", "reach"), [(32, 128), (8, 20), (64, 256)])
def test_the_relative_bias_is_t5s(fast_backend, torch, bidirectional, buckets, reach):
    t5 = pytest.importorskip("transformers.models.t5.modeling_t5")
    config = t5.T5Config(
        d_model=2,
        num_heads=2,
        is_decoder=not bidirectional,
        relative_attention_num_buckets=buckets,
        relative_attention_max_distance=reach,
    )
    theirs = t5.T5Attention(config, has_relative_attention_bias=True, layer_idx=0)
    ours = RelativePositionBias(2, buckets, reach, bidirectional)
    ours.load_state_dict(theirs.relative_attention_bias.state_dict())
    bias, expected = ours(300, 290), theirs.compute_bias(300, 290)[0]
    assert_close(bias, expected)
    bias.sum().backward()
    expected.sum().backward()
    assert_close(ours.weight.grad, theirs.relative_attention_bias.weight.grad)


def test_later_queries_get_the_later_rows_of_the_bias(backend):
    layer = RelativePositionBias(2, 4, 3)
    assert [layer.bucket(offset) for offset in (-9, -1, 0, 1, 9)] == [1, 1, 0, 3, 3]
    assert layer(2, 7, start=5).equal(layer(7, 7)[:, 5:])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SinusoidalPositions(4)(pn.ones(3, 5)), r"time, 4\), but got \(3, 5\)"),
        (lambda: LearnedPositions(4, 2)(pn.ones(1, 2), -1), "start must be at least 0"),
        (lambda: RelativePositionBias(1, 32, 8), "max_distance must be at least 16"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        mistake()
