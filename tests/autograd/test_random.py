"""Random tensors and their generator."""

import copy
import threading

import numpy as np
import pytest

import pyneuro as pn
from pyneuro.autograd import ops


def draws():
    weights = pn.tensor([[1.0, 2, 3, 4]] * 5)
    return [
        pn.rand(3, 4),
        pn.randn(7, dtype=pn.float64),
        pn.randint(-3, 9, (5,)),
        pn.randperm(9),
        pn.multinomial(weights, 3),
        pn.multinomial(weights, 6, replacement=True),
        pn.empty(3, 2).T.uniform_(-2, 2),
        pn.empty(4).normal_(1, 3),
        ops.dropout(weights, 0.3),
        ops.scaled_dot_product_attention(weights, weights, weights, dropout_p=0.5),
    ]


def test_one_seed_gives_the_same_numbers_on_both_backends(fast_backend):
    pn.manual_seed(3)
    fast = draws()
    pn.manual_seed(3)
    with pn.use_backend("python"):
        plain = draws()
    for a, b in zip(fast, plain, strict=True):
        assert (a.backend, b.backend) == ("cython", "python")
        np.testing.assert_allclose(a.numpy(), b.numpy(), 1e-6, 1e-6, equal_nan=False, strict=True)


def test_generators_are_independent_and_can_be_restored(backend):
    generator = pn.Generator().manual_seed(-1)
    first = pn.rand(3, generator=generator)
    state, twin = generator.get_state(), copy.deepcopy(generator)
    second = pn.rand(3, generator=generator)
    pn.rand(3)
    assert not first.equal(second)
    assert pn.rand(3, generator=twin).equal(second)
    assert pn.rand(3, generator=pn.Generator().set_state(state)).equal(second)
    assert pn.Generator().initial_seed() != pn.Generator().initial_seed()


def test_threads_never_share_a_draw(backend):
    seen = []

    def draw():
        seen.extend([pn.randint(2**62, (), backend=backend).item() for _ in range(300)])

    threads = [threading.Thread(target=draw) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(seen)) == 1200


def test_distributions(backend):
    pn.manual_seed(0)
    even, bell = pn.empty(4000).uniform_(1, 3), pn.normal(2, 3, (4000,))
    assert 1 <= even.min() < 1.01
    assert 2.99 < even.max() <= 3
    assert [bell.mean().item(), bell.std().item()] == pytest.approx([2, 3], abs=0.15)
    assert set(pn.randint(3, (100,)).tolist()) == {0, 1, 2}
    assert sorted(pn.randperm(20).tolist()) == list(range(20))
    assert pn.bernoulli(pn.full((4000,), 0.2)).mean().item() == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_follows_the_weights(replacement, backend):
    pn.manual_seed(0)
    picks = pn.multinomial(pn.tensor([0.0, 1, 0, 3, 0]).expand(2000, 5), 2, replacement)
    assert set(picks.flatten().tolist()) == {1, 3}
    assert (picks[:, 0] == 3).float().mean().item() == pytest.approx(0.75, abs=0.04)
    assert (picks[:, 0] == picks[:, 1]).any().item() == replacement


@pytest.mark.parametrize("weights", [[0.0, 0], [-1.0, 2], [np.nan, 1], [np.inf, 1]])
def test_multinomial_refuses_bad_weights(weights, backend):
    with pytest.raises(RuntimeError, match=r"multinomial.*weight"):
        pn.multinomial(pn.tensor(weights), 1)


def test_dropout_uses_one_mask_in_both_passes(backend):
    x = pn.ones(8, 9, requires_grad=True)
    out = ops.dropout(x.T, 0.5)
    out.sum().backward()
    assert set(out.flatten().tolist()) == {0, 2}
    assert x.grad.T.equal(out)
    assert ops.dropout(x, 1).sum().item() == 0


def test_attention_dropout_has_the_right_gradient(backend):
    def attend(q):
        pn.manual_seed(1)
        return ops.scaled_dot_product_attention(q, q, q, dropout_p=0.4)

    assert pn.autograd.gradcheck(attend, pn.randn(2, 3, 2, dtype=pn.float64, requires_grad=True))
