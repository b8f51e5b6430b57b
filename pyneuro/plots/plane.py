"""The plane: a loss over two weights with optimisers' paths, balls of norms, and vectors."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Floats, Values, check_length, extent, largest, limits, named
from pyneuro.plots.calling import Function, outputs
from pyneuro.plots.canvas import Entries, drawing, figure_of, legend, name_axes, note
from pyneuro.plots.labels import label, number
from pyneuro.plots.points import trail
from pyneuro.plots.style import GREY, TEXT, color, line_style

_GRID = 61  # points along each side; the loss is called once at each


def plot_contours(
    loss: Function,
    paths: Values | Mapping[str, Values] | None = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    *,
    xlabel: str = "w₁",
    ylabel: str = "w₂",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw the contours of ``loss(w)``, for a tensor w of two numbers, and paths of such points."""
    visits = {} if paths is None else named("plot_contours: paths", paths, 2)
    for path in visits.values():
        check_length("plot_contours: each point of a path", path[0], 2)
    every = np.concatenate(list(visits.values()) or [np.array([[-2.0, -2.0], [2.0, 2.0]])])
    xlim = extent(every[:, 0], margin=0.2) if xlim is None else limits("plot_contours: xlim", xlim)
    ylim = extent(every[:, 1], margin=0.2) if ylim is None else limits("plot_contours: ylim", ylim)
    x, y = np.linspace(*xlim, _GRID), np.linspace(*ylim, _GRID)
    heights = np.ma.masked_invalid([[_height(loss, across, up) for across in x] for up in y])

    with drawing(ax, title, (6.4, 4.8)) as ax:
        # Bands of set areas show a narrow valley as well as a round bowl; even steps would not.
        shares = np.linspace(0, 1, 13) ** 2
        levels = np.unique(np.quantile(heights.compressed() if heights.count() else 0, shares))
        if len(levels) > 2:
            shades = [str(shade) for shade in np.linspace(1, 0.84, len(levels) - 1)]
            ax.contourf(x, y, heights, levels, colors=shades, zorder=0)
            ax.contour(x, y, heights, levels[1:-1], colors="0.6", linewidths=0.7, linestyles="-")
        entries = [(trail(ax, visits[name], index), name) for index, name in enumerate(visits)]
        ax.set(xlim=xlim, ylim=ylim)
        name_axes(ax, xlabel, ylabel, grid=False)
        legend(ax, entries)
        note(ax, "lighter is lower", "a ring marks the start, a star the end" if visits else "")
    return figure_of(ax)


def plot_norms(
    powers: Sequence[float] = (0.5, 1, 2, np.inf),
    radius: float = 1.0,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw, for each p, the points whose norm ‖w‖ₚ = (Σ|wᵢ|ᵖ)^(1/p) equals ``radius``."""
    if not (radius > 0 and all(p > 0 for p in powers)):
        raise ValueError(f"plot_norms: needs positive powers and radius, not {powers} and {radius}")
    angles = np.linspace(0, 2 * np.pi, 721)
    directions = np.column_stack([np.cos(angles), np.sin(angles)]).round(12)  # exact corners
    directions /= np.abs(directions).max(axis=1, keepdims=True)  # so that no power overflows

    with drawing(ax, title, (6.4, 4.4)) as ax:
        entries: Entries = []
        for index, p in enumerate(powers):
            points = radius * directions / np.linalg.norm(directions, p, axis=1, keepdims=True)
            (line,) = ax.plot(*points.T, **line_style(index))
            entries.append((line, f"p = {number(p)}"))
        _cross_at_zero(ax)
        name_axes(ax, "w₁", "w₂", grid=False)
        legend(ax, entries, "beside")
    return figure_of(ax)


def plot_vectors(
    vectors: Mapping[str, Values], *, title: str = "", ax: Axes | None = None
) -> Figure:
    """Draw each named vector of two numbers as an arrow from the origin."""
    tips = named("plot_vectors: vectors", vectors, 1)
    for tip in tips.values():
        check_length("plot_vectors: each vector", tip, 2)
    every: Floats = np.array([[0.0, 0.0], *tips.values()])
    room = 0.4 * largest(every)

    with drawing(ax, title, (5.2, 4.5)) as ax:
        for index, (name, (x, y)) in enumerate(tips.items()):
            arrow = {"arrowstyle": "-|>", "color": color(index), "lw": 2.2, "mutation_scale": 20}
            ax.annotate("", (x, y), (0, 0), arrowprops=arrow | {"shrinkA": 0, "shrinkB": 0})
            ax.annotate(
                label(name),
                (x, y),
                (0, 6 if y >= 0 else -6),
                textcoords="offset points",
                ha="center",
                va="bottom" if y >= 0 else "top",
                color=color(index),
                **TEXT,
            )
        ax.update_datalim(np.concatenate([every - room, every + room]))
        ax.autoscale_view()
        _cross_at_zero(ax)
        name_axes(ax, "", "")
    return figure_of(ax)


def _height(loss: Function, x: float, y: float) -> float:
    result = outputs("plot_contours: the loss", loss, np.array([x, y]))
    if result.size != 1:
        raise ValueError(f"plot_contours: the loss must be one number, not of shape {result.shape}")
    return float(result.item())


def _cross_at_zero(ax: Axes) -> None:
    """Draw the axes through the origin, on equal scales so that angles and circles are true."""
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.set_aspect("equal")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
