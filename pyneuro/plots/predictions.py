"""Predictions beside the truth: classes, amounts, and a series in time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Floats, Values, check_length, floats, names_for
from pyneuro.plots.canvas import (
    count_along_x,
    drawing,
    figure_of,
    legend,
    name_axes,
    note,
)
from pyneuro.plots.labels import label
from pyneuro.plots.matrices import heat_map, show_values, size_for
from pyneuro.plots.points import dots
from pyneuro.plots.style import BLUE, GREEN, GREY, ORANGE, PALE
from pyneuro.plots.thinning import leading, outline, sample

_CLASSES = 20


def plot_confusion(
    counts: Values, labels: Sequence[object], *, title: str = "", ax: Axes | None = None
) -> Figure:
    """Draw ``counts[true class, predicted class]``, shaded by its share of the true class."""
    matrix = floats("plot_confusion: counts", counts, 2)
    check_length("plot_confusion: each row of counts", matrix[0], len(matrix))
    every_name = names_for("plot_confusion: labels", labels, len(matrix))
    totals = matrix.sum(axis=1)
    shown, remark = leading(totals, _CLASSES, "most frequent of {} classes")
    matrix, names = matrix[np.ix_(shown, shown)], [every_name[place] for place in shown]
    shares = matrix / np.where(totals > 0, totals, 1)[shown, None]

    with drawing(ax, title, size_for(names, names)) as ax:
        image, _ = heat_map(ax, shares, names, names, scale=1)
        show_values(ax, image, matrix, "share of the true class")
        name_axes(ax, "predicted", "true", grid=False)
        note(ax, remark)
    return figure_of(ax)


def plot_residuals(
    actual: Values, predicted: Values, name: str = "", *, title: str = "", ax: Axes | None = None
) -> Figure:
    """Draw each error, actual − predicted, against the prediction. A good fit leaves no pattern."""
    truth = floats("plot_residuals: actual", actual, 1)
    guesses = floats("plot_residuals: predicted", predicted, 1)
    check_length("plot_residuals: predicted", guesses, len(truth))
    with np.errstate(invalid="ignore"):
        errors = truth - guesses
    shown, remark = sample(len(errors))
    if remark:  # a sample would miss the outliers, which are what one looks for here
        shown = np.union1d(shown, np.argpartition(-np.abs(errors), 20)[:20])
        remark += ", and the 20 largest errors"

    with drawing(ax, title) as ax:
        dots(ax, np.column_stack([guesses[shown], errors[shown]]), color=BLUE)
        ax.axhline(0, color=GREY, linewidth=1.5)
        ax.locator_params("x", nbins=6)
        name_axes(ax, f"predicted {label(name, 40)}".strip(), "actual − predicted")
        lost = np.count_nonzero(~np.isfinite(errors))
        note(ax, remark, f"errors left out as not finite: {lost:,}" if lost else "")
    return figure_of(ax)


def plot_forecast(
    series: Values,
    start: int,
    predicted: Values,
    future: Values = (),
    name: str = "value",
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a series, the predictions of ``series[start:]``, and the ``future`` after its end."""
    actual = floats("plot_forecast: series", series, 1)
    guesses = floats("plot_forecast: predicted", predicted, 1, empty=True)
    ahead = floats("plot_forecast: future", future, 1, empty=True)
    if not 0 <= start <= len(actual) - len(guesses):
        raise ValueError(
            f"plot_forecast: {len(guesses)} predictions from index {start} do not lie within a "
            f"series of {len(actual)}; pass those beyond its end as future"
        )
    first = max(0, start - max(100, 2 * (len(actual) - start)))  # a long past squeezes the rest
    parts: list[tuple[str, int, Floats, dict[str, Any]]] = [
        ("actual", first, actual[first:], {"color": BLUE}),
        ("predicted", start, guesses, {"color": ORANGE}),
        ("forecast", len(actual), ahead, {"color": GREEN, "linestyle": "--"}),
    ]

    with drawing(ax, title) as ax:
        entries = []
        remarks = [f"the last {len(actual) - first:,} of {len(actual):,} steps" if first else ""]
        for part, offset, values, style in parts:
            if len(values):
                shown, remark = outline(values)
                remarks.append(remark)
                (line,) = ax.plot(offset + shown + 1, values[shown], **style)
                line.set_linewidth(1.8 if len(actual) - first < 400 else 0.9)
                line.set_marker("o" if len(values) == 1 else "none")
                entries.append((line, part))
        ax.axvspan(start + 0.5, start + len(guesses) + 0.5, color=PALE, alpha=0.5, zorder=0)
        count_along_x(ax)
        name_axes(ax, "time step", name)
        legend(ax, entries, "above")
        note(ax, *remarks)
    return figure_of(ax)
