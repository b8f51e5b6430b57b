"""The coefficients of a linear model."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Values, floats, names_for
from pyneuro.plots.bars import plot_bars
from pyneuro.plots.canvas import drawing, figure_of, name_axes, note
from pyneuro.plots.matrices import heat_map, show_values, size_for
from pyneuro.plots.thinning import leading

_INPUTS, _CLASSES = 20, 12


def plot_coefficients(
    names: Sequence[object],
    values: Values,
    classes: Sequence[object] | None = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw the coefficients, largest first: bars for a vector, a map for (classes, inputs)."""
    weights = np.atleast_2d(floats("plot_coefficients: values", values, 1, 2))
    inputs = names_for("plot_coefficients: names", names, weights.shape[1])
    sizes = np.abs(weights).max(axis=0)
    order = np.argsort(-sizes, kind="stable")
    if len(weights) == 1:
        ranked = [inputs[place] for place in order]
        return plot_bars(ranked, weights[0, order], xlabel="coefficient", title=title, ax=ax)

    outputs = names_for("plot_coefficients: classes", classes, len(weights))
    kept, some_inputs = leading(sizes[order], _INPUTS, "largest of {} inputs")
    weights, rows = weights[:, order[kept]], [inputs[place] for place in order[kept]]
    kept, some_classes = leading(np.abs(weights).max(axis=1), _CLASSES, "largest of {} classes")
    matrix, columns = weights[kept].T, [outputs[place] for place in kept]
    with drawing(ax, title, size_for(rows, columns)) as ax:
        image, _ = heat_map(ax, matrix, rows, columns, signed=True)
        show_values(ax, image, matrix, "coefficient", decimals=2)
        name_axes(ax, "class", "", grid=False)
        note(ax, some_inputs, some_classes)
    return figure_of(ax)
