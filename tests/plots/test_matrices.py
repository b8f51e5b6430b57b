"""Heat maps, bars and histograms."""

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import plots
from tests.plots.reading import bar_lengths, cells, drawn, says, ticks


def test_a_small_matrix_shows_its_numbers_with_zero_in_the_middle_of_the_colours():
    ax = plots.plot_matrix(pn.tensor([[1, 0, 2], [-1, 1, 0]]), ["a", "b"]).axes[0]
    assert [text.get_text() for text in ax.texts] == ["1", "0", "2", "−1", "1", "0"]
    assert ax.texts[2].get_position() == (2, 0)
    assert ax.images[0].get_clim() == (-2, 2)
    assert ticks(ax.yaxis) == ["a", "b"]


def test_a_large_matrix_is_averaged_and_its_labels_do_not_collide():
    names = [f"token {index}" for index in range(800)]
    figure = drawn(plots.plot_matrix(np.tile([1.0, 3.0], (800, 400)), names, names))
    ax = figure.axes[0]
    assert np.array_equal(cells(ax), np.full((400, 400), 2.0))
    assert says(figure, "blocks of 2 × 2")
    assert ticks(ax.yaxis) == [names[place] for place in ax.get_yticks()]
    assert min(np.diff(ax.transData.transform([(x, 0) for x in ax.get_xticks()])[:, 0])) > 18


def test_heads_share_one_scale_and_masked_pairs_are_blank():
    weights = np.arange(20.0).reshape(5, 2, 2)
    figure = plots.plot_attention(weights, "ab", "cd", allowed=pn.ones(2, 2).tril().bool())
    assert [ax.images[0].get_clim() for ax in figure.axes] == [(0, 19)] * 5
    np.testing.assert_array_equal(cells(figure.axes[1]), [[4, np.nan], [6, 7]])


def test_boolean_and_additive_masks_look_alike():
    for mask in [[[True, False], [True, True]], [[0, -np.inf], [0, 0]]]:
        figure = plots.plot_mask(mask)
        assert cells(figure.axes[0]).tolist() == [[1, 0], [1, 1]]
        assert says(figure, "3 of 4 pairs")
    with pytest.raises(TypeError, match="make it boolean"):
        plots.plot_mask([[1, 0], [1, 1]])


def test_positions_run_along_x():
    table = np.arange(6.0).reshape(3, 2)
    assert cells(plots.plot_positions(table).axes[0]).tolist() == [[0, 2, 4], [1, 3, 5]]
    (wave,) = plots.plot_positions(table, [1]).axes[0].lines
    assert wave.get_xydata().tolist() == [[0, 1], [1, 3], [2, 5]]


def test_bars_keep_their_order_and_show_their_numbers():
    ax = plots.plot_bars(["好き", "嫌い", "走る"], [0.5, 1, -0.5]).axes[0]
    assert (ticks(ax.yaxis), bar_lengths(ax)) == (["好き", "嫌い", "走る"], [0.5, 1, -0.5])
    assert [text.get_text() for text in ax.texts] == ["0.5", "1", "−0.5"]
    assert ax.yaxis_inverted()


def test_histograms_share_their_bins():
    figure = plots.plot_histogram({"a": [[0, 0], [0, 4]], "b": [3, np.nan]}, bins=2)
    a, b = (steps.get_data() for steps in figure.axes[0].patches)
    assert a.edges.tolist() == b.edges.tolist() == [0, 2, 4]
    assert (a.values.tolist(), b.values.tolist()) == ([0.75, 0.25], [0, 1])
    assert says(figure, "not finite: 1")


@pytest.mark.parametrize("hidden", [-np.inf, -1e9, -1e4])
def test_a_very_low_number_masks_as_minus_infinity_does(hidden):
    assert says(plots.plot_mask([[0, hidden], [-5, 0]]), "the 3 of 4 pairs")
