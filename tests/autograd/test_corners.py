"""Gradients and errors at special values and empty shapes, as PyTorch gives them."""

from math import inf, isnan, nan

import numpy as np
import pytest

import pyneuro as pn
import pyneuro.nn.functional as F

pytestmark = pytest.mark.usefixtures("backend")


def leaf(values):
    return pn.tensor(values, requires_grad=True)


def assert_gradient(x, expected):
    np.testing.assert_array_equal(x.grad.numpy(), expected)


@pytest.mark.parametrize("clamp", [pn.clamp_min, pn.clamp_max])
@pytest.mark.parametrize("is_tensor_bound", [False, True])
def test_clamp_gradient_at_the_bound_and_at_nan_matches_pytorch(torch, clamp, is_tensor_bound):
    def differentiate(lib):
        x = lib.tensor([-1.0, 0.0, 1.0, float("nan")], requires_grad=True)
        bound = lib.zeros((), requires_grad=True)
        getattr(lib, clamp.__name__)(x, bound if is_tensor_bound else 0.0).sum().backward()
        return x.grad.tolist(), bound.grad.item() if is_tensor_bound else None

    assert differentiate(pn) == differentiate(torch)


def test_truncating_has_no_slope_anywhere():
    x, y = leaf([nan, inf, -1.5, 3.0]), leaf([1.0, 1.0, 1.0, 0.0])
    assert x.trunc().tolist()[1:] == [inf, -1, 3]
    (x.trunc() + pn.div(x, y, rounding_mode="trunc")).backward(pn.full((4,), inf))
    assert_gradient(x, [0, 0, 0, 0])
    assert_gradient(y, [0, 0, 0, 0])


def test_softshrink_stops_an_infinite_gradient_in_its_flat_part():
    x = leaf([0.25, 4.5])
    F.softshrink(x).sqrt().sum().backward()
    assert_gradient(x, [0, 0.25])


@pytest.mark.parametrize("loss", [F.huber_loss, F.smooth_l1_loss])
def test_a_nan_error_reaches_the_gradient(loss):
    x = leaf([nan, inf])
    loss(x, pn.zeros(2), reduction="sum").backward()
    assert_gradient(x, [nan, 1])


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_the_slope_of_gelu_far_out_is_the_same_on_every_backend(approximate):
    x = leaf([-inf, -1e30, 1e30, inf])
    F.gelu(x, approximate=approximate).backward(pn.ones(4))
    assert_gradient(x, [nan, 0, 1, nan])


@pytest.mark.parametrize(
    ("function", "slope"), [(pn.reciprocal, -1 / 16), (pn.rsqrt, -1 / 16), (pn.tan, 2.340550)]
)
def test_an_input_that_the_gradient_does_not_need_may_be_overwritten(function, slope):
    x = leaf(4.0)
    copy = x.clone()
    y = function(copy)
    copy.zero_()
    y.backward()
    assert x.grad.item() == pytest.approx(slope)


def test_so_may_an_index_that_only_a_constant_was_added_at():
    x, index = leaf([1.0, 2.0]), pn.tensor([1])
    y = x.index_add(0, index, pn.ones(1))
    index.zero_()
    y.sum().backward()
    assert_gradient(x, [1, 1])


@pytest.mark.parametrize("shape", [(2,), (2, 3)])
def test_an_empty_vector_keeps_its_place_in_the_graph_of_cat(shape):
    nothing = leaf([])
    joined = pn.cat([nothing, pn.ones(shape)], -1)
    joined.sum().backward()
    assert (joined.shape, nothing.grad.shape) == (shape, (0,))


def test_a_gradient_passes_a_write_to_an_empty_view():
    x, row = pn.zeros(0, 3, requires_grad=True), leaf([1.0, 2.0, 3.0])
    (part,) = x.clone().split(2)
    part.copy_(row).sum().backward()
    assert_gradient(row, [0, 0, 0])


def test_alpha_multiplies_in_the_dtype_of_the_result():
    assert pn.zeros(()).add(pn.tensor(2**62), alpha=2).item() == 2.0**63
    assert pn.zeros(1).double().sub(pn.ones(1), alpha=0.1).item() == -0.1


def test_the_median_of_nothing_is_nan():
    assert isnan(pn.zeros(2, 0).median().item())


def test_a_0d_tensor_has_one_position():
    x = pn.tensor(3.0)
    assert x.index_fill(0, pn.tensor([-1]), 5).tolist() == 5
    assert [part.tolist() for part in x.median(0)] == [3, 0]
    with pytest.raises(RuntimeError, match="k must be 1"):
        x.topk(0)


def test_two_sided_clamp_has_no_gradient_at_its_bounds():
    x = pn.tensor([0.0, 0.5, 1.0], requires_grad=True)
    x.clamp(0, 1).sum().backward()
    assert x.grad.tolist() == [0, 1, 0]


def test_flatten_of_one_axis_returns_its_input():
    x = pn.ones(2, 3)
    assert x.flatten(1) is x
