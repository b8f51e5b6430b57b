"""The loss plot."""

import io

import pytest

from pyneuro.plots import plot_losses


def test_the_curves_hold_the_losses():
    figure = plot_losses([3.0, 1.0] * 200, [(200, 2.5), (400, 2.25)], {"bigram": 2.4}, "run")
    training, validation, baseline = figure.axes[0].lines
    assert training.get_ydata() == pytest.approx([2.0] * 200)
    assert validation.get_xydata().tolist() == [[200, 2.5], [400, 2.25]]
    assert baseline.get_ydata() == [2.4, 2.4]


def test_dollar_signs_stay_text():
    broken_formula = r"$\nonsense{$"
    picture = io.BytesIO()
    plot_losses([1.0], [(1, 1.0)], {broken_formula: 2.0}, broken_formula).savefig(picture)
    assert picture.getvalue().startswith(b"\x89PNG")


def test_a_loss_that_falls_far_gets_a_logarithmic_scale():
    assert plot_losses([10, 0.01]).axes[0].get_yscale() == "log"
    assert plot_losses([10, 1]).axes[0].get_yscale() == "linear"
    assert plot_losses([10, -0.01]).axes[0].get_yscale() == "linear"
