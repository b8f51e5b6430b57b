"""Curves: functions, fits to data, series of numbers, and a descent along a function."""

from collections.abc import Mapping

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from pyneuro.plots.arrays import Floats, Values, check_length, extent, floats, limits, named
from pyneuro.plots.calling import Function, Functions, by_name, curve, slope
from pyneuro.plots.canvas import (
    Entries,
    count_along_x,
    drawing,
    figure_of,
    legend,
    log_scale,
    name_axes,
    note,
)
from pyneuro.plots.points import dots, trail
from pyneuro.plots.style import GREY, INK, line_style
from pyneuro.plots.thinning import outline, sample

_SAMPLES = 401  # odd, so that a range around 0 includes 0


def plot_functions(
    functions: Functions,
    low: float = -4.0,
    high: float = 4.0,
    *,
    slopes: bool = False,
    xlabel: str = "x",
    ylabel: str = "",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a function of a tensor, or a dict of them. ``slopes`` adds each derivative, dashed."""
    what = "plot_functions: the function"
    x = np.linspace(*limits("plot_functions: low and high", (low, high)), _SAMPLES)
    with drawing(ax, title) as ax:
        entries: Entries = []
        for index, (name, function) in enumerate(by_name(functions).items()):
            (line,) = ax.plot(x, curve(what, function, x), **line_style(index))
            entries.append((line, name or ("value" if slopes else "")))
            if slopes:
                ax.plot(x, slope(what, function, x), "--", color=line.get_color(), linewidth=1.6)
        if slopes:
            entries.append((Line2D([], [], color=GREY, linestyle="--", linewidth=1.6), "slope"))
        name_axes(ax, xlabel, ylabel)
        legend(ax, entries)
    return figure_of(ax)


def plot_fit(
    x: Values,
    y: Values,
    fits: Functions | None = None,
    *,
    held_out: tuple[Values, Values] | None = None,
    xlabel: str = "x",
    ylabel: str = "y",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw data points and the curve of each fit. The view stays on the data, if a fit strays."""
    groups = [_pairs("plot_fit: ", x, y)]
    if held_out is not None:
        groups.append(_pairs("plot_fit: held-out ", *held_out))
    every = np.concatenate(groups)
    grid = np.linspace(*extent(every[:, 0], margin=0.04), _SAMPLES)

    with drawing(ax, title) as ax:
        entries: Entries = []
        remarks = []
        looks = {"training": {"color": GREY}, "held out": {"color": "white", "edgecolors": INK}}
        for points, (name, look) in zip(groups, looks.items(), strict=False):
            shown, remark = sample(len(points))
            remarks.append(remark)
            drawn = dots(ax, points[shown], len(every), linewidths=0.8, zorder=1.5, **look)
            entries.append((drawn, name if held_out is not None else ""))
        for index, (name, fit) in enumerate(by_name({} if fits is None else fits).items()):
            (line,) = ax.plot(grid, curve("plot_fit: the fit", fit, grid), **line_style(index))
            entries.append((line, name))
        ax.set_ylim(extent(every[:, 1], margin=0.25))
        name_axes(ax, xlabel, ylabel)
        legend(ax, entries)
        note(ax, *remarks)
    return figure_of(ax)


def plot_series(
    series: Values | Mapping[str, Values],
    x: Values | None = None,
    *,
    log: bool = False,
    log_x: bool = False,
    xlabel: str = "step",
    ylabel: str = "",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a list of numbers, or a dict of lists, against ``x`` or else against 1, 2, 3, …"""
    lines = named("plot_series: series", series, 1)
    longest = max(map(len, lines.values()))
    places = np.arange(1.0, longest + 1) if x is None else floats("plot_series: x", x, 1)
    check_length("plot_series: x", places, longest)
    every = np.concatenate(list(lines.values()))
    hidden = np.count_nonzero(~np.isfinite(every) | (log & (every <= 0)))

    with drawing(ax, title) as ax:
        entries: Entries = []
        remarks = []
        for index, (name, y) in enumerate(lines.items()):
            shown, remark = outline(np.where(y > 0, y, np.nan) if log else y)
            remarks.append(remark)
            marker = "o" if len(y) <= 30 else ""
            (line,) = ax.plot(places[shown], y[shown], marker=marker, **line_style(index))
            entries.append((line, name))
        if log:
            log_scale(ax, "y")
        if log_x:
            log_scale(ax, "x")
        elif np.all(places == np.round(places)):
            count_along_x(ax)
        name_axes(ax, xlabel, ylabel)
        legend(ax, entries)
        kind = "positive and finite" if log else "finite"
        note(ax, *remarks, f"values left out as not {kind}: {hidden:,}" if hidden else "")
    return figure_of(ax)


def plot_descent(
    function: Function,
    paths: Values | Mapping[str, Values],
    xlim: tuple[float, float] | None = None,
    *,
    xlabel: str = "w",
    ylabel: str = "loss",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a function of one number, and on it the places that each descent visited."""
    what = "plot_descent: the function"
    visits = named("plot_descent: paths", paths, 1)
    every = np.concatenate(list(visits.values()))
    xlim = extent(every, margin=0.2) if xlim is None else limits("plot_descent: xlim", xlim)
    x = np.linspace(*xlim, _SAMPLES)
    with drawing(ax, title) as ax:
        ax.plot(x, curve(what, function, x), color=GREY)
        ax.set(xlim=xlim, ylim=ax.get_ylim())  # a diverging path leaves the picture
        entries: Entries = []
        for index, (name, path) in enumerate(visits.items()):
            points = np.column_stack([path, curve(what, function, path)])
            entries.append((trail(ax, points, index), name))
        name_axes(ax, xlabel, ylabel)
        legend(ax, entries)
        note(ax, "a ring marks the start, and a star the end")
    return figure_of(ax)


def _pairs(what: str, x: Values, y: Values) -> Floats:
    across, up = floats(what + "x", x, 1), floats(what + "y", y, 1)
    check_length(what + "y", up, len(across))
    return np.column_stack([across, up])
