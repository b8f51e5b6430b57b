"""The plots of a trained model's results."""

import numpy as np
import pytest

from pyneuro import plots
from tests.plots.reading import bar_lengths, cells, legend, says, ticks


def test_confusion_is_shaded_by_row_and_shows_counts():
    ax = plots.plot_confusion([[3, 1], [0, 0]], ["cat", "dog"]).axes[0]
    assert cells(ax).tolist() == [[0.75, 0.25], [0, 0]]
    assert [text.get_text() for text in ax.texts] == ["3", "1", "0", "0"]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("true", "predicted")


def test_of_many_classes_the_most_frequent_are_shown():
    figure = plots.plot_confusion(np.diag(np.arange(300)), range(300))
    assert ticks(figure.axes[0].yaxis) == [str(index) for index in range(280, 300)]
    assert says(figure, "20 most frequent of 300 classes")


def test_a_sample_of_residuals_keeps_the_outlier():
    predicted = np.arange(1e6)
    actual = predicted + 1
    actual[777] = 0
    figure = plots.plot_residuals(actual, predicted[:, None], "price")
    points = figure.axes[0].collections[0].get_offsets()
    assert 3000 <= len(points) <= 3020
    assert points[points[:, 1] != 1].tolist() == [[777, -777]]
    assert says(figure, "3,000 of 1,000,000")


def test_coefficients_are_ranked_by_size():
    values = np.zeros(5000)
    values[[10, 4000]] = 2, -3
    figure = plots.plot_coefficients([f"x{index}" for index in range(5000)], values)
    ax = figure.axes[0]
    assert (ticks(ax.yaxis)[:2], bar_lengths(ax)[:3]) == (["x4000", "x10"], [-3, 2, 0])
    assert says(figure, "24 largest of 5,000")


def test_each_class_is_a_column_of_coefficients():
    ax = plots.plot_coefficients("ab", [[1, -5], [2, 3], [0, 4]], "xyz").axes[0]
    assert cells(ax).tolist() == [[-5, 3, 4], [1, 2, 0]]
    assert (ticks(ax.yaxis), ticks(ax.xaxis)) == (["b", "a"], ["x", "y", "z"])


def test_a_forecast_lines_up_with_its_series():
    lines = plots.plot_forecast([5, 6, 7], 1, [6.5, 7.5], [8]).axes[0].lines
    assert [line.get_xydata().tolist() for line in lines] == [
        [[1, 5], [2, 6], [3, 7]],
        [[2, 6.5], [3, 7.5]],
        [[4, 8]],
    ]


def test_codes_are_grouped_by_label():
    ax = plots.plot_codes([[0, 1], [2, 3], [4, 5]], [10, 9, 10]).axes[0]
    assert legend(ax) == ["9", "10"]
    assert [dots.get_offsets().tolist() for dots in ax.collections] == [[[2, 3]], [[0, 1], [4, 5]]]


def test_rare_classes_share_a_colour_and_amounts_get_a_scale():
    codes = np.arange(200.0).reshape(100, 2)
    assert legend(plots.plot_codes(codes, [f"c{i}" for i in range(100)]).axes[0])[-1] == "89 more"
    (dots,) = plots.plot_codes(codes, codes[:, 0]).axes[0].collections
    assert dots.get_array().tolist() == codes[:, 0].tolist()


def test_wide_codes_are_seen_along_their_spread():
    codes = np.outer([-1, 0, 1], [0, 0, 3, 4]) + 7
    points = np.asarray(plots.plot_codes(codes).axes[0].collections[0].get_offsets())
    assert np.abs(points) == pytest.approx(np.array([[5, 0], [0, 0], [5, 0]]))
