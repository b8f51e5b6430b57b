"""Points in the plane, coloured by their class."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import PathCollection
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from pyneuro.plots.arrays import Floats, Values, check_length, floats, on_host
from pyneuro.plots.canvas import color_bar, drawing, figure_of, legend, name_axes, note
from pyneuro.plots.style import BLUE, COLORS, MARKERS, MISSING, color, line_style
from pyneuro.plots.thinning import Indices, sample

_CLASSES = 11


def plot_codes(
    codes: Values,
    labels: Values | Sequence[object] | None = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw each row of ``codes`` as a point, coloured by its label: a class, or an amount.

    Rows of more than two numbers are seen along the two directions in which they vary most.
    """
    rows = floats("plot_codes: codes", codes, 1, 2)
    rows = rows.reshape(len(rows), -1)
    # As objects, since an array of strings would give every row the room of the longest.
    kinds = None if labels is None else np.asarray(on_host(labels), dtype=object).reshape(-1)
    if kinds is not None:
        check_length("plot_codes: labels", kinds, len(rows))
    shown, remark = sample(len(rows))
    finite = np.isfinite(rows[shown]).all(axis=1)
    shown = shown[finite]
    points, names = _in_the_plane(rows[shown], shown)

    with drawing(ax, title, (6.4, 4.6)) as ax:
        if kinds is None:
            dots(ax, points, color=BLUE)
        elif _are_amounts(kinds[shown].tolist()):
            color_bar(ax, dots(ax, points, c=kinds[shown].astype(float), cmap="viridis"))
        else:
            _dots_by_class(ax, points, kinds[shown].tolist())
        name_axes(ax, *names)
        note(ax, remark, "" if finite.all() else "without the codes that are not finite")
    return figure_of(ax)


def dots(ax: Axes, points: Floats, among: int = 0, /, **style: Any) -> PathCollection:
    """Draw (x, y) rows, smaller if they are ``among`` many. A crowd goes into an SVG as pixels."""
    crowd = among or len(points)
    area = np.clip(8000 / max(crowd, 1), 9, 42)
    look = {"s": area, "edgecolors": "white", "linewidths": 0.5 if crowd <= 500 else 0}
    look |= {"alpha": 0.9 if crowd <= 500 else 0.6, "rasterized": crowd > 500}
    return ax.scatter(points[:, 0], points[:, 1], **(look | style))


def trail(ax: Axes, points: Floats, index: int) -> Line2D:
    """Draw path ``index`` through (x, y) rows, with a ring at its start and a star at its end."""
    style = line_style(index)
    marker = "o" if len(points) <= 200 else ""
    (line,) = ax.plot(*points.T, marker=marker, markersize=4, linewidth=1.5, **style)
    ends = {"color": style["color"], "linestyle": "", "zorder": 3}
    ax.plot(*points[0], marker="o", markersize=10, mfc="white", mew=2, **ends)
    ax.plot(*points[-1], marker="*", markersize=17, mec="white", mew=0.8, **ends)
    return line


def class_style(index: int) -> dict[str, Any]:
    """The colour and shape of the points of a class. The first 64 classes all differ."""
    marker = MARKERS[(index + index // len(COLORS)) % len(MARKERS)]
    return {"color": color(index), "marker": marker}


def _are_amounts(kinds: list[object]) -> bool:
    """Numbers of few different values are more likely to name classes."""
    return all(isinstance(kind, Real) for kind in kinds) and len(set(kinds)) > 2 * len(COLORS)


def _dots_by_class(ax: Axes, points: Floats, kinds: list[object]) -> None:
    """The most frequent classes get a colour each, and the rest share grey."""
    names = np.array([str(kind) for kind in kinds], dtype=object)
    counts = Counter(names)
    frequent = [name for name, _ in counts.most_common(_CLASSES)]
    frequent.sort(key=lambda name: (len(name) if name.isdigit() else 0, name))  # 9 before 10
    entries = [
        (dots(ax, points[names == name], len(points), **class_style(index)), name)
        for index, name in enumerate(frequent)
    ]
    if others := len(counts) - len(frequent):
        rest = points[~np.isin(names, frequent)]
        grey = dots(ax, rest, len(points), color=MISSING, zorder=0.9)
        entries.append((grey, f"{others:,} more"))
    legend(ax, entries, "beside")


def _in_the_plane(rows: Floats, places: Indices) -> tuple[Floats, tuple[str, str]]:
    """Two coordinates for each row, and their names."""
    size = rows.shape[1]
    if size == 1:
        return np.column_stack([rows, places + 1]), ("code", "row")
    if size == 2 or len(rows) < 2:
        return rows[:, :2], ("code 1", "code 2")
    centred = rows - rows.mean(axis=0)
    _, _, directions = np.linalg.svd(centred, full_matrices=False)
    names = f"principal component 1 of {size}", f"principal component 2 of {size}"
    return centred @ directions[:2].T, names
