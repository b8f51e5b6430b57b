"""Values at the edges of floating point."""

import math
from math import inf, nan

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import pyneuro as pn
from pyneuro.autograd import ops


def test_large_scores(backend):
    assert pn.tensor([1000.0, 999, -1000]).softmax(0).tolist() == approx([0.7311, 0.2689, 0], 2e-4)
    assert pn.tensor([1000.0, 0]).log_softmax(0).tolist() == [0, -1000]
    assert pn.tensor([-inf, -inf]).logsumexp(0).item() == -inf


def test_activations(backend):
    assert pn.tensor([1000.0, -1000]).sigmoid().tolist() == [1, 0]
    assert pn.tensor([1e-5, 50]).tanh().tolist() == approx([1e-5, 1])
    assert ops.gelu(pn.tensor(1.0)).item() == approx(0.841345)
    assert ops.gelu(pn.tensor(1.0), approximate="tanh").item() == approx(0.841192)


def test_where_python_would_raise(backend):
    x = pn.tensor
    results = [x(1000.0).exp(), x(0.0).log(), x(-1.0).log(), 1 / x(0.0), x(-8.0) ** (1 / 3)]
    np.testing.assert_equal([r.item() for r in results], [inf, -inf, nan, inf, nan])
    assert (x([1]) / 0).item() == inf
    assert x(1e300).item() == inf


def test_nan_spreads(backend):
    x = pn.tensor([1.0, nan])
    results = [x.relu()[1], x.max(), x.min(0).values, x.softmax(0)[0], (x * 0)[1], x @ pn.zeros(2)]
    results += [x.clamp(0, 1)[1], x.prod()]
    assert all(math.isnan(r.item()) for r in results)


def test_a_wholly_masked_row_gives_zeros(backend):
    scores = pn.full((2,), -inf, requires_grad=True)
    probs = scores.softmax(0)
    probs.backward(pn.tensor([1.0, 2.0]))
    assert probs.tolist() == scores.grad.tolist() == [0, 0]
    hidden = pn.full((2, 2), -inf)
    for mask in (hidden > 0, hidden, hidden.clone().requires_grad_()):
        q = pn.randn(2, 3, requires_grad=True)
        out = ops.scaled_dot_product_attention(q, q, q, mask)
        out.sum().backward()
        assert out.tolist() == q.grad.tolist() == [[0, 0, 0]] * 2


def test_layer_norm_far_from_zero(backend):
    out = ops.layer_norm(pn.tensor([[10000.0, 10001, 10002], [7, 7, 7]]), 3)
    assert out.flatten().tolist() == approx([-1.2247, 0, 1.2247, 0, 0, 0], abs=1e-4)


@pytest.mark.parametrize(("shape", "dim"), [((20_000_000, 1), 0), ((1, 20_000_000), 1)])
def test_a_long_float32_sum(shape, dim, backend):
    assert pn.tensor(0.1).expand(shape).sum(dim).item() == approx(2_000_000, 1e-5)


def test_a_long_float32_sum_down_stored_columns(fast_backend):
    assert pn.full((20_000_000, 2), 0.1).sum(0).tolist() == approx([2_000_000] * 2, 1e-5)


def test_subnormals_survive_outside_the_kernels(backend):
    x = pn.full((4, 4), 1e-22, requires_grad=True)
    (x @ x).tanh().backward(x.detach())
    assert np.float32(1e-38) / np.float32(100) > 0


def test_float32_is_not_widened(backend):
    x = pn.ones(2)
    for other in (0.1, np.float64(0.1), pn.arange(2), pn.tensor(1.0, dtype=pn.float64)):
        assert (x * other).dtype == (other * x).dtype == pn.float32


def test_an_empty_product_is_zeros(backend):
    assert (pn.ones(2, 0) @ pn.ones(0, 3)).tolist() == [[0, 0, 0]] * 2


def test_large_integers_stay_exact(backend):
    big = 2**62 + 1
    x = pn.tensor([big])
    assert [(x + 1).item(), x.sum().item(), pn.arange(big, big + 1).item()] == [big + 1, big, big]
    assert not (x == big - 1).item()


@pytest.mark.parametrize("bad", [7, -4])
def test_positions_out_of_range(bad, raises):
    x, ids = pn.ones(3, 3), pn.tensor([0, bad, 0])
    for use in (
        lambda: ops.embedding(ids, x),
        lambda: ops.class_cross_entropy(x, ids),
        lambda: x[bad],
        lambda: x[ids],
        lambda: x[[0], ids],
        lambda: x.__setitem__(ids, 0.0),
        lambda: x.index_select(0, ids),
        lambda: x.scatter(0, ids[None], 1.0),
    ):
        with raises(IndexError, match=rf"{bad}\b.*\b3\b"):
            use()


def test_a_norms_eps_may_be_a_numpy_number(backend):
    x, eps = pn.tensor([[-1.0, 1.0]]), np.float32(3)
    for norm in (ops.layer_norm, ops.rms_norm):
        assert norm(x, (2,), eps=eps).tolist() == [[-0.5, 0.5]]
