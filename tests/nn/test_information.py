"""Entropy, divergence, Gaussian likelihood, label smoothing and the soft threshold."""

import math

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro import nn, special
from pyneuro.backends import observing
from tests.nn.oracle import Log, assert_close, check_function, normal

pytestmark = pytest.mark.usefixtures("backend")
reductions = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


def test_entropy_matches_pytorch(torch):
    def entropy(lib, scores):
        if lib is pn:
            return F.entropy(scores.softmax(-1))
        return lib.distributions.Categorical(logits=scores).entropy()

    masked = normal(3, 4)
    masked[0, 1] = masked[2, 1:] = -math.inf
    check_function(torch, entropy, masked)


def test_the_terms_of_an_entropy_at_special_values(torch):
    x = np.array([0, 0.5, 2, -1, math.inf, math.nan])
    ours, theirs = pn.tensor(x), torch.tensor(x)
    np.testing.assert_allclose(special.entr(ours).tolist(), torch.special.entr(theirs))
    np.testing.assert_allclose(
        special.xlogy(ours[:, None], ours).tolist(), torch.xlogy(theirs[:, None], theirs)
    )


@pytest.mark.filterwarnings("ignore:.*batchmean")
@pytest.mark.parametrize("log_target", [False, True])
@pytest.mark.parametrize("reduction", ["batchmean", "mean", "sum", "none"])
def test_divergence_matches_pytorch(torch, reduction, log_target):
    def divergence(lib, log_q, log_p):
        loss = lib.nn.KLDivLoss(reduction=reduction, log_target=log_target)
        return loss(log_q, log_p if log_target else log_p.exp())

    check_function(torch, divergence, normal(3, 4), normal(3, 4, seed=1))


@pytest.mark.parametrize("log_target", [False, True])
def test_a_class_that_cannot_occur_adds_nothing_to_the_divergence(log_target):
    def divergence(p_scores, q_scores):
        a, b = (pn.tensor(scores, requires_grad=True) for scores in (p_scores, q_scores))
        p = a.log_softmax(0) if log_target else a.softmax(0)
        loss = F.kl_div(b.log_softmax(0), p, reduction="sum", log_target=log_target)
        loss.backward()
        return pn.cat([loss[None], a.grad[:2], b.grad[:2]])

    without = divergence([1.0, 0.0], [0.0, 2.0])
    assert_close(divergence([1.0, 0.0, -math.inf], [0.0, 2.0, -math.inf]), without)
    assert divergence([1.0, 0.0, 0.0], [0.0, 2.0, -math.inf])[0].item() == math.inf


def test_a_mean_over_the_classes_is_warned_of():
    with pytest.warns(UserWarning, match="batchmean"):
        F.kl_div(pn.zeros(2), pn.ones(2))


@reductions
@pytest.mark.parametrize("shape", [(3, 4), (3,), (3, 1), (1, 4)])
def test_gaussian_likelihood_matches_pytorch(torch, shape, reduction):
    def likelihood(lib, mean, truth, variance):
        loss = lib.nn.GaussianNLLLoss(full=True, eps=0.1, reduction=reduction)
        return loss(mean, truth, variance), lib.nn.functional.gaussian_nll_loss(mean, truth, 2.0)

    variance = normal(*shape) ** 2
    variance.flat[:2] = 0, 0.05
    check_function(torch, likelihood, normal(3, 4), normal(3, 4, seed=1), variance)


def test_the_losses_read_nothing_on_the_host():
    x = pn.rand(2, 3)
    with observing(log := Log()):
        F.gaussian_nll_loss(x, x, x), F.kl_div(x, x, reduction="sum"), F.entropy(x), x.norm(3)
    assert log.kernels
    assert log.host == []


@reductions
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("more_axes", [(), (2,)])
def test_label_smoothing_matches_pytorch(torch, more_axes, soft, weighted, reduction):
    def smoothed(lib, logits, target):
        weight = lib.tensor(np.array([0.5, 2.0, 1.0])) if weighted else None
        loss = lib.nn.CrossEntropyLoss(weight, reduction=reduction, label_smoothing=0.2)
        return loss(logits, target.softmax(1) if soft else target)

    shape = (4, 3, *more_axes)
    target = normal(*shape, seed=1) if soft else np.resize([2, -100, 0, 1, 1], (4, *more_axes))
    check_function(torch, smoothed, normal(*shape), target)


@pytest.mark.parametrize("lambd", [0, 0.5])
def test_softshrink_matches_pytorch(torch, lambd):
    x = np.array([-math.inf, -2, -0.5, -0.2, 0, 0.5, 0.7])
    check_function(torch, lambda lib, x: lib.nn.Softshrink(lambd)(x), x)
    assert repr(nn.Softshrink(lambd)) == repr(torch.nn.Softshrink(lambd))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: F.gaussian_nll_loss(x, x, -x), "negative"),
        (lambda x: F.gaussian_nll_loss(x, x, -1.0), "negative"),
        (lambda x: F.gaussian_nll_loss(x, x, x[0]), r"var has shape \(3,\)"),
        (lambda x: F.gaussian_nll_loss(x[:, :1], x[:, 0], 1.0), "make them equal"),
        (lambda x: F.kl_div(x, x, reduction="rows"), "'batchmean'"),
        (lambda x: F.softshrink(x, -1), "lambd"),
    ],
)
def test_mistakes_are_explained(mistake, message, raises):
    with raises(ValueError, match=message):
        mistake(pn.ones(2, 3))
