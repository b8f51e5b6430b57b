"""Gradient clipping."""

import math

import pytest

import pyneuro as pn
from pyneuro.backends import observing
from pyneuro.nn.utils import clip_grad_norm_, clip_grad_value_
from tests.nn.oracle import Log, assert_close, normal

pytestmark = pytest.mark.usefixtures("backend")


def with_gradient(grad, lib=pn):
    parameter = lib.nn.Parameter(lib.zeros_like(grad))
    parameter.grad = grad
    return parameter


def mixed_bag(lib):
    grads = [lib.tensor(normal(3, 4)).T, lib.tensor(normal(5)), lib.tensor(2.0).double()]
    return [*(with_gradient(grad, lib) for grad in grads), lib.nn.Parameter(lib.ones(2))]


@pytest.mark.parametrize("norm_type", [2, 1, 3.5, math.inf, "inf"])
@pytest.mark.parametrize("limit", [0.5, 100])
def test_clip_norm_matches_pytorch(torch, norm_type, limit):
    ours, theirs = mixed_bag(pn), mixed_bag(torch)
    norm = clip_grad_norm_(iter(ours), limit, norm_type)
    assert_close(norm, torch.nn.utils.clip_grad_norm_(theirs, limit, norm_type))
    for mine, expected in zip(ours[:3], theirs, strict=False):
        assert_close(mine.grad, expected.grad)


def test_clip_value_matches_pytorch(torch):
    ours, theirs = mixed_bag(pn), mixed_bag(torch)
    clip_grad_value_(ours, 0.5)
    torch.nn.utils.clip_grad_value_(theirs, 0.5)
    for mine, expected in zip(ours[:3], theirs, strict=False):
        assert_close(mine.grad, expected.grad)


def test_a_gradient_whose_squares_overflow_keeps_its_direction():
    parameter = with_gradient(pn.tensor([3e20, 4e20]))
    assert_close(clip_grad_norm_(parameter, 1.0, error_if_nonfinite=True), 5e20)
    assert_close(parameter.grad, [0.6, 0.8])


def test_mixed_dtypes_and_backends_share_one_norm():
    a = with_gradient(pn.tensor([3e20]))
    b = with_gradient(pn.tensor([4e20], dtype=pn.float64, backend="python"))
    assert_close(clip_grad_norm_([a, b], 1.0), 5e20)
    assert_close(a.grad, [0.6])
    assert_close(b.grad, [0.8], 1e-6)


def test_it_is_one_kernel_call_and_counts_a_repeated_parameter_once():
    a, b = with_gradient(pn.tensor([3.0])), with_gradient(pn.tensor([4.0]))
    with observing(log := Log()):
        norm = clip_grad_norm_([a, b, a], 1.0)
    assert (log.kernels, log.host) == (["clip_norm"], [])
    assert_close(norm, 5)
    assert_close(a.grad, [0.6])


def test_nothing_to_clip():
    parameters = pn.nn.Linear(2, 2).parameters()
    assert clip_grad_norm_(parameters, 1.0).item() == 0
    with pytest.warns(UserWarning, match="used up"):
        clip_grad_norm_(parameters, 1.0)


def test_mistakes_are_explained():
    parameter = with_gradient(pn.tensor([1.0, math.inf]))
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(parameter, 1.0, error_if_nonfinite=True)
    with pytest.raises(ValueError, match="max_norm"):
        clip_grad_norm_(parameter, -1.0)
    with pytest.raises(ValueError, match="clip_value"):
        clip_grad_value_(parameter, -1.0)
    assert parameter.grad.tolist() == [1, math.inf]
