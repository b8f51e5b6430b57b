"""Position encodings."""

from collections.abc import Sequence

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Values, floats
from pyneuro.plots.canvas import count_along_x, drawing, figure_of, legend, name_axes
from pyneuro.plots.matrices import plot_matrix
from pyneuro.plots.style import line_style


def plot_positions(
    encodings: Values,
    entries: Sequence[int] | None = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw (positions, width) encodings as a heat map, or the chosen ``entries`` as waves."""
    table = floats("plot_positions: encodings", encodings, 2)
    if entries is None:
        with drawing(ax, title, (7.4, 4.4)) as ax:
            return plot_matrix(table.T, xlabel="position", ylabel="entry", ax=ax)
    width = table.shape[1]
    if not all(0 <= entry < width for entry in entries):
        raise ValueError(f"plot_positions: entries must be from 0 to {width - 1}, not {entries}")
    with drawing(ax, title, (7.4, 3.6)) as ax:
        lines = []
        for index, entry in enumerate(entries):
            (line,) = ax.plot(table[:, entry], linewidth=1.8, **line_style(index))
            lines.append((line, f"entry {entry}"))
        count_along_x(ax)
        name_axes(ax, "position", "value")
        legend(ax, lines, "beside")
    return figure_of(ax)
