"""Matrices as heat maps, with their numbers written in when there is room."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.image import AxesImage

from pyneuro.plots.arrays import Floats, Values, floats, largest, names_for
from pyneuro.plots.canvas import color_bar, drawing, figure_of, inches, name_axes, note
from pyneuro.plots.labels import label, number, width
from pyneuro.plots.style import AMOUNTS, INK, LETTER, LINE, MISSING, SIGNED, SMALL, TEXT
from pyneuro.plots.thinning import block_means

_CELLS = 400  # along one side; a larger matrix is averaged in blocks
_NUMBERED = 400  # cells in all; any more are too small for their numbers


def plot_matrix(
    values: Values,
    row_labels: Sequence[object] | None = None,
    column_labels: Sequence[object] | None = None,
    *,
    xlabel: str = "",
    ylabel: str = "",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a matrix, or a vector as one row: blue above zero, red below, grey if not finite."""
    matrix = np.atleast_2d(floats("plot_matrix: values", values, 1, 2))
    rows = names_for("plot_matrix: row_labels", row_labels, matrix.shape[0])
    columns = names_for("plot_matrix: column_labels", column_labels, matrix.shape[1])
    with drawing(ax, title, size_for(rows, columns)) as ax:
        image, remark = heat_map(ax, matrix, rows, columns)
        show_values(ax, image, matrix)
        name_axes(ax, xlabel, ylabel, grid=False)
        note(ax, remark)
    return figure_of(ax)


def size_for(rows: Sequence[str], columns: Sequence[str]) -> tuple[float, float]:
    """A figure size that gives a small matrix large cells, and a large one room for its labels."""
    left, below = (LETTER * _widest(names[:_CELLS]) for names in (rows, columns))
    wide, tall = (0 if _counts(names) else 1.2 * LINE * len(names) for names in (columns, rows))
    across = np.clip(0.8 * len(columns), 3.0, np.clip(wide, 4.8, 7.5))
    down = np.clip(0.6 * len(rows), 0.8, np.clip(tall, 4.0, 7.0))
    slanted = below > across / len(columns) and not _counts(columns)
    return float(across + left + 1.2), float(down + 1.4 + (0.7 * below if slanted else 0))


def heat_map(
    ax: Axes,
    matrix: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    scale: float | None = None,
    signed: bool | None = None,
) -> tuple[AxesImage, str]:
    """Colour the cells, ``scale`` darkest, and label the sides. Also says what was averaged."""
    cells, down = block_means(matrix, _CELLS, axis=0)
    cells, across = block_means(cells, _CELLS, axis=1)
    scale = scale or largest(cells)
    if signed is None:
        signed = bool(np.any(matrix[np.isfinite(matrix)] < 0))
    image = ax.imshow(
        cells,
        cmap=colormaps[SIGNED if signed else AMOUNTS].with_extremes(bad=MISSING),
        vmin=-scale if signed else 0,
        vmax=scale,
        aspect="auto",
        interpolation="none",
        origin="upper",
        extent=(-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5),
    )
    if max(matrix.shape) <= 32:
        rule: dict[str, Any] = {"colors": "white", "linewidth": 1.2}
        ax.vlines(np.arange(len(columns) - 1) + 0.5, -0.5, len(rows) - 0.5, **rule)
        ax.hlines(np.arange(len(rows) - 1) + 0.5, -0.5, len(columns) - 0.5, **rule)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, pad=5)
    _label_rows(ax, rows)
    _label_columns(ax, columns)
    return image, f"means of blocks of {down} × {across} entries" if down * across > 1 else ""


def show_values(
    ax: Axes, image: AxesImage, matrix: Floats, name: str = "", decimals: int | None = None
) -> None:
    """Write ``matrix`` over the cells of ``image`` if it fits, and otherwise add a colour bar."""
    if matrix.size > _NUMBERED or not _write_numbers(ax, image, matrix, decimals):
        color_bar(ax, image, name)


def _write_numbers(ax: Axes, image: AxesImage, matrix: Floats, decimals: int | None) -> bool:
    """Whether there was room."""
    texts = [_entry(value, decimals) for value in matrix.flat]
    across, down = inches(ax)
    letters = max(map(len, texts)) + 0.6
    fits = min(across / matrix.shape[1] / letters / LETTER, down / matrix.shape[0] / LINE)
    if fits < 0.8:
        return False
    red, green, blue, _ = image.to_rgba(np.ma.asarray(image.get_array())).reshape(-1, 4).T
    dark = 0.3 * red + 0.59 * green + 0.11 * blue < 0.5
    for (row, column), text, on_dark in zip(np.ndindex(matrix.shape), texts, dark, strict=True):
        ax.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            color="white" if on_dark else INK,
            fontsize=SMALL * min(fits, 1.3),
            in_layout=False,
        )
    return True


def _label_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the rows 0, 1, 2, …, or every few of them if they would collide."""
    room = inches(ax)[1] / LINE * 1.15
    places = _spaced(len(names), min(room, 12) if _counts(names) else room)
    ax.set_yticks(places, [label(names[place]) for place in places], **TEXT)


def _label_columns(ax: Axes, names: Sequence[str]) -> None:
    """Name the columns 0, 1, 2, …: level if the names fit, and otherwise turned."""
    across = inches(ax)[0]
    level = across / (LETTER * (1.15 * _widest(names[-_CELLS:]) + 0.15))
    if _counts(names) or len(names) <= level:
        places = _spaced(len(names), min(0.6 * level, 12) if _counts(names) else level)
        ax.set_xticks(places, [label(names[place]) for place in places], **TEXT)
        return
    places = _spaced(len(names), across / LINE * 1.15)
    ax.set_xticks(places, [label(names[place]) for place in places], **TEXT)
    crowded = len(places) * LINE * 1.4 > across
    for text in ax.get_xticklabels():
        text.set(rotation=90 if crowded else 45, rotation_mode="anchor", ha="right", va="center")


def _spaced(count: int, room: float) -> range:
    """Every place if ``room`` allows, or else every 2nd, 5th, 10th, 20th, …"""
    strides = (unit * 10**power for power in range(19) for unit in (1, 2, 5))
    return range(0, count, next(stride for stride in strides if count / stride <= max(room, 1)))


def _counts(names: Sequence[str]) -> bool:
    """Whether the names are just 0, 1, 2, …, of which a few say as much as all."""
    return all(name == str(place) for place, name in enumerate(names))


def _widest(names: Sequence[str]) -> int:
    return max(width(label(name)) for name in names)


def _entry(value: float, decimals: int | None) -> str:
    if np.isnan(value):
        return "–"
    if decimals is None or not np.isfinite(value) or abs(value) >= 1000:
        return number(value)
    return f"{round(value, decimals) + 0.0:.{decimals}f}".replace("-", "−")
