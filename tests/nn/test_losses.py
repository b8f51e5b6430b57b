"""Losses against PyTorch, and the cases in which we answer where it gives NaN."""

import math

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn as nn
import pyneuro.nn.functional as F
from pyneuro.backends import observing
from tests.nn.oracle import Log, assert_close, check_layer, normal

pytestmark = pytest.mark.usefixtures("backend")
reductions = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])

WEIGHTS = [0.5, 2.0, 1.0, 0.25]
CLASS_TARGETS = {
    (4,): 1,
    (5, 4): [0, 3, 1, 2, 3],
    (2, 4, 3): [[0, 2, 1], [3, 3, 2]],
    (2, 4, 1, 2): [[[0, 2]], [[1, 3]]],
}


def check_loss(torch, name, input, target, dtype="float64", **options):
    def build(lib):
        given = {k: lib.tensor(v) if isinstance(v, list) else v for k, v in options.items()}
        return getattr(lib.nn, name)(**given)

    check_layer(torch, build, input, target, dtype=dtype)


def probabilities(*shape, seed=0):
    return 1 / (1 + np.exp(-normal(*shape, seed=seed)))


@reductions
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MSELoss", {}),
        ("L1Loss", {}),
        ("HuberLoss", {}),
        ("HuberLoss", {"delta": 0.3}),
        ("SmoothL1Loss", {}),
        ("SmoothL1Loss", {"beta": 2.0}),
        ("SmoothL1Loss", {"beta": 0.0}),
    ],
)
def test_regression(torch, name, options, reduction):
    input, target = normal(3, 4), normal(3, 4, seed=1)
    input[0, :2], target[0, :2] = (0, 1), (0, 0)  # no error at all, and the Huber loss's bend
    check_loss(torch, name, input, target, reduction=reduction, **options)


@reductions
@pytest.mark.parametrize("shape", CLASS_TARGETS)
@pytest.mark.parametrize("weight", [None, WEIGHTS])
@pytest.mark.parametrize("ignore_index", [-100, 2])
def test_class_targets(torch, shape, weight, ignore_index, reduction):
    options = {"weight": weight, "ignore_index": ignore_index, "reduction": reduction}
    input, target = normal(*shape), np.array(CLASS_TARGETS[shape])
    target[target == 2] = ignore_index
    check_loss(torch, "NLLLoss", input, target, **options)
    check_loss(torch, "CrossEntropyLoss", input, target, **options)
    check_loss(torch, "CrossEntropyLoss", input, target, label_smoothing=0.2, **options)


@reductions
@pytest.mark.parametrize("shape", CLASS_TARGETS)
@pytest.mark.parametrize("weight", [None, WEIGHTS])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_soft_targets(torch, shape, weight, smoothing, reduction):
    target = probabilities(*shape, seed=1)
    target.flat[0] = 0
    options = {"weight": weight, "label_smoothing": smoothing, "reduction": reduction}
    check_loss(torch, "CrossEntropyLoss", normal(*shape), target, **options)


@reductions
@pytest.mark.parametrize("weight", [None, WEIGHTS])
def test_binary(torch, weight, reduction):
    options = {"weight": weight, "reduction": reduction}
    logits, target = 3 * normal(3, 4), probabilities(3, 4, seed=1)
    logits[0] = 0, 100, -100, 30
    check_loss(torch, "BCELoss", probabilities(3, 4), target, **options)
    check_loss(torch, "BCEWithLogitsLoss", logits, target, **options)
    check_loss(torch, "BCEWithLogitsLoss", logits, target, pos_weight=WEIGHTS[::-1], **options)


@pytest.mark.parametrize("name", ["MSELoss", "HuberLoss", "BCELoss", "BCEWithLogitsLoss"])
def test_float32(torch, name):
    check_loss(torch, name, probabilities(5, 4), probabilities(5, 4, seed=1), "float32")


def test_binary_cross_entropy_at_certainty(torch):
    results = []
    for lib in (pn, torch):
        p = lib.tensor([0.0, 1.0, 0.0, 1.0], requires_grad=True)
        y = lib.tensor([0.0, 1.0, 1.0, 0.0])
        losses = lib.nn.functional.binary_cross_entropy(p, y, reduction="none")
        losses.sum().backward()
        results.append((losses, p.grad))
    assert results[0][0].tolist() == [0, 0, 100, 100]
    assert_close(results[0][1], results[1][1])


def test_a_confidently_wrong_logit_costs_its_own_size():
    assert F.binary_cross_entropy_with_logits(pn.tensor(100.0), pn.tensor(0.0)).item() == 100


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_target_ignored_gives_zero(loss, weighted):
    scores = pn.ones(2, 4, requires_grad=True)
    value = loss(scores, pn.tensor([-100, -100]), pn.tensor(WEIGHTS) if weighted else None)
    value.backward()
    assert value.item() == 0
    assert_close(scores.grad, np.zeros((2, 4)))


@pytest.mark.parametrize("target", [[[1.0, 0.0, 0.0]], [0]])
@pytest.mark.parametrize("weighted", [False, True])
def test_an_impossible_class_that_is_not_wanted_costs_nothing(target, weighted):
    logits = pn.tensor([[1.0, 0.0, -math.inf]], requires_grad=True)
    loss = F.cross_entropy(logits, pn.tensor(target), pn.ones(3) if weighted else None)
    loss.backward()
    assert_close(loss, 0.313262, 1e-6)
    assert_close(logits.grad, [[-0.268941, 0.268941, 0]], 1e-6)


@pytest.mark.parametrize(
    "loss",
    [
        F.mse_loss,
        F.l1_loss,
        F.huber_loss,
        F.smooth_l1_loss,
        F.binary_cross_entropy,
        F.binary_cross_entropy_with_logits,
    ],
)
def test_unequal_shapes_are_never_broadcast(loss):
    with pytest.raises(ValueError, match=rf"{loss.__name__}.*\(3, 1\).*\(3,\)"):
        loss(pn.ones(3, 1), pn.ones(3))


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("label", [9, -1])
def test_a_class_out_of_range(loss, weighted, label, raises):
    with raises(IndexError, match=f"{label}.*4"):
        loss(pn.ones(2, 4), pn.tensor([0, label]), pn.ones(4) if weighted else None)


def test_class_targets_use_the_fused_kernel_and_no_loss_reads_the_host():
    scores, classes, ones = pn.rand(2, 4), pn.tensor([0, 1]), pn.ones(4)
    with observing(log := Log()):
        F.cross_entropy(scores, classes)
        assert log.kernels[0] == "cross_entropy"
        F.cross_entropy(scores, classes, ones)
        F.cross_entropy(scores, scores)
        F.binary_cross_entropy(scores, scores)
        F.binary_cross_entropy_with_logits(scores, scores)
        F.huber_loss(scores, scores)
    assert log.host == []


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: nn.MSELoss(reduction="avg"), ValueError, "'mean', 'sum' or 'none'"),
        (lambda: nn.MSELoss(size_average=False), TypeError, "'size_average' is not supported"),
        (lambda: F.mse_loss(pn.ones(2), [1, 1]), TypeError, "list"),
        (lambda: F.huber_loss(pn.ones(2), pn.ones(2), delta=0), ValueError, "positive"),
        (lambda: F.cross_entropy(pn.ones(2, 3), [0, 1]), TypeError, "list"),
        (lambda: F.cross_entropy(pn.ones(2, 3), pn.tensor([0])), ValueError, r"\(2, 3\)"),
        (lambda: F.cross_entropy(pn.ones(2, 3), pn.ones(2)), RuntimeError, "int64"),
        (lambda: nn.BCEWithLogitsLoss()(pn.ones(2).long(), pn.ones(2)), RuntimeError, "float"),
        (lambda: F.binary_cross_entropy(pn.ones(2), pn.ones(2), 2.0), TypeError, "the weight"),
        (lambda: F.nll_loss(pn.ones(2, 3), pn.ones(2)), RuntimeError, "int64"),
        (
            lambda: F.cross_entropy(pn.ones(2, 5, 3), pn.ones(2, 5).long()),
            ValueError,
            r"5 classes \(along axis 1\).*\(2, 3\).*\(2, 5\)",
        ),
        (
            lambda: F.cross_entropy(pn.ones(1, 3), pn.tensor([0]), pn.ones(2)),
            ValueError,
            "each of 3 classes",
        ),
        (
            lambda: F.cross_entropy(pn.ones(3), pn.ones(3), ignore_index=0),
            ValueError,
            "ignore_index",
        ),
        (
            lambda: F.cross_entropy(pn.ones(3), pn.ones(3), label_smoothing=2),
            ValueError,
            "label_smoothing",
        ),
        (
            lambda: F.binary_cross_entropy(pn.tensor([0.5, 1.5]), pn.ones(2)),
            ValueError,
            "input has values outside.*with_logits",
        ),
        (
            lambda: F.binary_cross_entropy(pn.ones(2), -pn.ones(2)),
            ValueError,
            "target has values outside",
        ),
        (
            lambda: F.binary_cross_entropy(pn.ones(2), pn.ones(2), pn.ones(2, 1)),
            RuntimeError,
            "does not broadcast",
        ),
    ],
)
def test_mistakes_are_explained(mistake, error, message, raises):
    with raises(error, match=message):
        mistake()
