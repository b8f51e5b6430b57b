"""Labelled bars, and histograms."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Values, check_length, extent, named, names_for
from pyneuro.plots.canvas import drawing, figure_of, legend, log_scale, name_axes, note
from pyneuro.plots.labels import label, number
from pyneuro.plots.style import BLUE, GREY, ORANGE, SIZE, SMALL, TEXT, color
from pyneuro.plots.thinning import leading

_BARS = 24


def plot_bars(
    labels: Sequence[object],
    values: Values | Mapping[str, Values],
    *,
    xlabel: str = "",
    log: bool = False,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a bar and its number for each label; for a dict of series, a group of bars."""
    series = named("plot_bars: values", values, 1)
    names = names_for("plot_bars: labels", labels, len(next(iter(series.values()))))
    for lengths in series.values():
        check_length("plot_bars: each series", lengths, len(names))
    sizes = np.abs(list(series.values())).max(axis=0)
    shown, remark = leading(sizes, max(4, _BARS // len(series)), "largest of {}")
    height = max(2.4, 1.3 + len(shown) * (0.05 + 0.22 * len(series)))

    with drawing(ax, title, (SIZE[0], height)) as ax:
        thickness = 0.76 / len(series)
        entries = []
        for index, (name, every) in enumerate(series.items()):
            lengths = every[shown]
            places = np.arange(len(shown)) + (index - (len(series) - 1) / 2) * thickness
            colors = color(index) if name else [ORANGE if x < 0 else BLUE for x in lengths]
            finite = np.where(np.isfinite(lengths), lengths, 0)
            bars = ax.barh(places, finite, thickness, color=colors)
            for place, length, value in zip(places, finite, lengths, strict=True):
                _write_value(ax, place, None if log and length <= 0 else length, value)
            entries.append((bars[0], name))
        ax.use_sticky_edges = all(np.all(every[shown] >= 0) for every in series.values())
        ax.margins(x=0.2)  # room for the numbers
        if log:
            # No bar can start from 0 here, so all start from a power of ten below the shortest.
            drawn = np.concatenate([every[shown] for every in series.values()])
            low, high = extent(np.log10(drawn[drawn > 0]), margin=0.25)
            ax.set_xlim(10 ** np.floor(low - 0.1), 10 ** (high + 0.25))
            log_scale(ax, "x")
        else:
            ax.axvline(0, color=GREY, linewidth=0.8)
            ax.locator_params("x", nbins=5)
        ax.set_yticks(range(len(shown)), [label(names[place]) for place in shown], **TEXT)
        ax.set_ylim(len(shown) - 0.4, -0.6)
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        name_axes(ax, xlabel, "", grid=False)
        legend(ax, entries, "beside")
        note(ax, remark, "logarithmic scale" if log else "")
    return figure_of(ax)


def plot_histogram(
    values: Values | Mapping[str, Values],
    *,
    bins: int = 50,
    xlabel: str = "value",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw how the entries of a tensor, or of each in a dict, are spread. All share their bins."""
    series = named("plot_histogram: values", values)
    finite = {name: entries[np.isfinite(entries)] for name, entries in series.items()}
    if bins < 1:
        raise ValueError(f"plot_histogram: needs at least 1 bin, but got {bins}")
    edges = np.linspace(*extent(np.concatenate([*finite.values()])), bins + 1)
    lost = sum(series[name].size - finite[name].size for name in series)

    with drawing(ax, title) as ax:
        entries = []
        for index, (name, numbers) in enumerate(finite.items()):
            shares = np.histogram(numbers, edges)[0] / max(1, len(numbers))
            fill = (color(index), 0.3)
            steps = ax.stairs(shares, edges, fill=True, fc=fill, ec=color(index), linewidth=1.8)
            entries.append((steps, name))
        name_axes(ax, xlabel, "share of the values")
        legend(ax, entries)
        note(ax, f"values left out as not finite: {lost:,}" if lost else "")
    return figure_of(ax)


def _write_value(ax: Axes, place: float, end: float | None, value: float) -> None:
    """Write ``value`` just past the ``end`` of its bar, or at the left edge if it has no bar."""
    leftwards = end is not None and end < 0
    ax.annotate(
        number(value),
        (end or 0, place),
        (-4 if leftwards else 4, 0),
        xycoords=("axes fraction" if end is None else "data", "data"),
        textcoords="offset points",
        ha="right" if leftwards else "left",
        va="center",
        fontsize=SMALL + 1,
    )
