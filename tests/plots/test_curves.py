"""Plots that call a function or a model, and plots of series."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import nn, plots
from tests.plots.reading import bar_lengths, legend, says, ticks


def test_a_function_and_its_slope():
    with pn.no_grad():
        value, slope = plots.plot_functions(pn.tanh, -2, 3, slopes=True).axes[0].lines
    x = value.get_xdata()
    assert (x[0], x[-1]) == (-2, 3)
    assert value.get_ydata() == pytest.approx(np.tanh(x), abs=1e-6)
    assert slope.get_ydata() == pytest.approx(1 - np.tanh(x) ** 2, abs=1e-6)


def test_a_step_has_no_slope():
    _, slope = plots.plot_functions(lambda x: (x > 0).float(), slopes=True).axes[0].lines
    assert not slope.get_ydata().any()


def test_a_model_is_drawn_without_dropout_and_left_as_it_was(backend):
    model = nn.Sequential(nn.Linear(1, 1), nn.Dropout(0.5)).double().to(backend)
    model[0].eval()
    value, slope = plots.plot_functions(model, slopes=True).axes[0].lines
    weight, bias = model[0].weight.item(), model[0].bias.item()
    assert value.get_ydata() == pytest.approx(weight * value.get_xdata() + bias, abs=1e-12)
    assert slope.get_ydata() == pytest.approx(weight)
    assert [module.training for module in model.modules()] == [True, False, True]
    assert model[0].weight.grad is None


def test_a_wild_fit_does_not_take_the_view_from_the_data():
    fits = {"wild": lambda x: 1e6 * x}
    ax = plots.plot_fit(pn.tensor([[0.0], [1.0]]), [0, 4], fits, held_out=([2], [8])).axes[0]
    assert [dots.get_offsets().tolist() for dots in ax.collections] == [[[0, 0], [1, 4]], [[2, 8]]]
    assert ax.get_ylim() == (-2, 10)
    assert legend(ax) == ["training", "held out", "wild"]


def test_a_list_of_losses_that_require_gradients_is_a_series():
    w = pn.tensor(2.0, requires_grad=True)
    figure = plots.plot_series([w * 2, w, w * 0], log=True)
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[1, 4], [2, 2], [3, 0]]
    assert figure.axes[0].get_yscale() == "log"
    assert says(figure, "not positive and finite: 1")


def test_a_thinned_series_keeps_its_spikes_and_ends():
    y = np.zeros(1_000_003)
    y[[123_456, 654_321, -1]] = 5, -7, 1
    figure = plots.plot_series(y)
    points = figure.axes[0].lines[0].get_xydata()
    assert len(points) <= 3002
    assert points[points[:, 1] != 0].tolist() == [[123_457, 5], [654_322, -7], [1_000_003, 1]]
    assert says(figure, "thinned")


def test_a_descent_lies_on_its_curve():
    _, path, start, end = plots.plot_descent(lambda w: w * w, [3, -2, 1]).axes[0].lines
    assert path.get_xydata().tolist() == [[3, 9], [-2, 4], [1, 1]]
    assert (start.get_xydata().tolist(), end.get_xydata().tolist()) == ([[3, 9]], [[1, 1]])


def test_contours_join_points_of_equal_loss():
    path = [[-2, 1], [2, -1]]
    ax = plots.plot_contours(lambda w: w[0] ** 2 + 4 * w[1] ** 2, {"SGD": path}).axes[0]
    contours = ax.collections[1]
    for level, line in zip(contours.levels, contours.get_paths(), strict=True):
        assert line.vertices**2 @ [1, 4] == pytest.approx(level, abs=0.01)
    assert ax.lines[0].get_xydata().tolist() == path


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
def test_the_points_of_a_ball_have_its_norm(p):
    points = plots.plot_norms([p], 2).axes[0].lines[0].get_xydata()
    assert np.linalg.norm(points, p, axis=1) == pytest.approx(2)
    assert np.ptp(points, axis=0) == pytest.approx([4, 4])


def test_vectors_point_from_the_origin():
    arrow, name = plots.plot_vectors({"w": pn.tensor([2.0, -1.0])}).axes[0].texts
    assert (arrow.xyann, arrow.xy, name.get_text()) == ((0, 0), (2, -1), "w")


@pytest.mark.parametrize(
    "model",
    [
        lambda p: p[:, 0] - 2 * p[:, 1],
        lambda p: (p[:, :1] - 2 * p[:, 1:]).sigmoid(),
        lambda p: pn.stack([2 * p[:, 1], p[:, 0]], 1),
    ],
    ids=["logit", "probability", "scores"],
)
def test_the_boundary_is_where_the_classes_tie(model):
    ax = plots.plot_boundary(model, [[-1, 1], [1, -1]], [0, 1]).axes[0]
    tint, border, _, _, first, _ = ax.collections
    assert border.get_paths()[0].vertices @ [1, -2] == pytest.approx(0, abs=1e-3)
    assert tint.get_paths()[0].contains_point((-1, 1))
    assert tint.get_facecolor()[0, :3] == pytest.approx(first.get_facecolor()[0, :3])
    assert first.get_offsets().tolist() == [[-1, 1]]


@pytest.mark.parametrize(("threshold", "expected"), [(None, None), (0.5, 0), (0.55, 0.5)])
def test_logit_within_zero_and_one_is_not_taken_for_a_probability(threshold, expected):
    points = [[-1, 1], [1, -1]]
    figure = plots.plot_boundary(lambda p: 0.5 + p[:, 0] / 10, points, [0, 1], threshold=threshold)
    tint, *others = figure.axes[0].collections
    if expected is None:  # every logit is positive, so class 1 covers the plane
        assert all(map(tint.get_paths()[0].contains_point, points))
    else:
        assert others[0].get_paths()[0].vertices[:, 0] == pytest.approx(expected, abs=1e-3)


def test_gradient_norms_of_a_model_take_weight_and_bias_together():
    model = nn.Sequential(nn.Linear(2, 1), nn.Identity())
    model(pn.tensor([2.0, 2.0])).sum().backward()
    ax = plots.plot_gradient_norms(model).axes[0]
    assert bar_lengths(ax) == pytest.approx([3])
    assert (ticks(ax.yaxis), ax.get_xscale()) == (["0 (Linear)"], "log")
    ax = plots.plot_gradient_norms({"model": model, "list": [1, 0.1]}).axes[0]
    assert [line.get_ydata().tolist() for line in ax.lines] == [pytest.approx([3]), [1, 0.1]]
