"""Where a classifier of points in the plane changes its mind."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Floats, Values, check_length, extent, floats, names_for
from pyneuro.plots.calling import Function, outputs
from pyneuro.plots.canvas import Entries, drawing, figure_of, legend, name_axes, note
from pyneuro.plots.points import class_style, dots
from pyneuro.plots.style import INK, color
from pyneuro.plots.thinning import sample

_GRID = 120  # points along each side
_EXTRAPOLATION = 1000  # times the grid's extent


def plot_boundary(
    model: Function,
    points: Values,
    labels: Values,
    classes: Sequence[object] | None = None,
    *,
    threshold: float | None = None,
    xlabel: str = "x₁",
    ylabel: str = "x₂",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Tint the plane by the class that ``model`` predicts, under (N, 2) points labelled 0, 1, …

    The model gives a score for each class, or for two classes one number, which means class 1
    above ``threshold``. By default that is 0.5 for a probability, and 0 for a logit.
    """
    places = floats("plot_boundary: points", points, 2)
    check_length("plot_boundary: each point", places[0], 2)
    truth = floats("plot_boundary: labels", labels, 1)
    check_length("plot_boundary: labels", truth, len(places))
    x, y = (np.linspace(*extent(along, 0.1), _GRID) for along in places.T)
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    scores, threshold_remark = _scores(model, grid), ""
    if scores.size == len(grid):
        if threshold is None:
            threshold = 0.5 if _is_probability(model, grid, scores) else 0.0
            threshold_remark = "the output is taken for a probability" if threshold else ""
        scores = np.column_stack([np.full(len(grid), threshold), scores])
    elif threshold is not None:
        raise ValueError(
            f"plot_boundary: threshold={threshold} needs a single output, "
            f"but the model gives {scores.shape[1]}"
        )
    names = names_for("plot_boundary: classes", classes, scores.shape[1])
    if len(strays := np.setdiff1d(truth, np.arange(len(names)))):
        raise ValueError(
            f"plot_boundary: the model tells {len(names)} classes apart, so labels must be whole "
            f"numbers from 0 to {len(names) - 1}, but one is {strays[0]:g}"
        )
    shown, remark = sample(len(places))
    ranked = np.sort(scores, axis=1)

    with drawing(ax, title, (6.0, 4.6)) as ax:
        for index in np.unique(scores.argmax(axis=1)):
            # A class's lead over its best rival passes smoothly through 0 at the boundary.
            own = scores[:, index]
            lead = own - np.where(own == ranked[:, -1], ranked[:, -2], ranked[:, -1])
            field = np.ma.masked_invalid(lead.reshape(_GRID, _GRID))
            ax.contourf(x, y, field, [0, np.inf], colors=[color(index)], alpha=0.16)
            if np.any(lead < 0) and np.any(lead > 0):
                ax.contour(x, y, field, [0], colors=INK, linewidths=1.2)
        entries: Entries = []
        for index in np.unique(truth[shown]).astype(int):
            members = places[shown][truth[shown] == index]
            drawn = dots(ax, members, len(shown), zorder=3, **class_style(index))
            entries.append((drawn, f"class {index}" if classes is None else names[index]))
        name_axes(ax, xlabel, ylabel, grid=False)
        legend(ax, entries, "beside")
        note(ax, remark, threshold_remark)
    return figure_of(ax)


def _scores(model: Function, grid: Floats) -> Floats:
    """The model's output: a score for each point and class, or one for each point."""
    scores = outputs("plot_boundary: the model", model, grid)
    if scores.ndim not in (1, 2) or len(scores) != len(grid):
        raise ValueError(
            f"plot_boundary: for points of shape {grid.shape} the model must give shape "
            f"({len(grid)}, classes) or ({len(grid)},), but gave {scores.shape}"
        )
    return scores


def _is_probability(model: Function, grid: Floats, scores: Floats) -> bool:
    """Whether the output stays in [0, 1]. A weak model's logit does too, but only near the data."""
    if scores.min() < 0 or scores.max() > 1:
        return False
    center = grid.mean(axis=0)
    distant = _scores(model, center + _EXTRAPOLATION * (grid - center))
    return not np.any((distant < 0) | (distant > 1))
