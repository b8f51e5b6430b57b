"""Attention weights and masks."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Values, floats, largest, names_for, on_host
from pyneuro.plots.canvas import color_bar, drawing, figure_of, name_axes, note, panels
from pyneuro.plots.matrices import heat_map, show_values, size_for

_HEADS = 12
_RULED_OUT = -1e4  # added to a score, this gives a weight of 0 as surely as −∞ does


def plot_attention(
    weights: Values,
    query_labels: Sequence[object] | None = None,
    key_labels: Sequence[object] | None = None,
    *,
    allowed: Values | None = None,
    xlabel: str = "key",
    ylabel: str = "query",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw weights of shape (queries, keys), or (heads, queries, keys) as a grid on one scale.

    Pairs are grey where the mask ``allowed`` forbids them; see ``plot_mask``.
    """
    heads = floats("plot_attention: weights, for one sequence of the batch,", weights, 2, 3)
    heads = heads.reshape(-1, *heads.shape[-2:])
    queries = names_for("plot_attention: query_labels", query_labels, heads.shape[1])
    keys = names_for("plot_attention: key_labels", key_labels, heads.shape[2])
    if allowed is not None:
        mask = _allowed("plot_attention", allowed)
        if mask.shape != heads.shape[1:]:
            raise ValueError(
                f"plot_attention: allowed must have shape {heads.shape[1:]}, but got {mask.shape}"
            )
        heads = np.where(mask, heads, np.nan)
    size = size_for(queries, keys)
    masked = "" if allowed is None else "grey pairs are masked"

    if len(heads) == 1:
        with drawing(ax, title, size) as ax:
            image, remark = heat_map(ax, heads[0], queries, keys)
            show_values(ax, image, heads[0], decimals=2)
            name_axes(ax, xlabel, ylabel, grid=False)
            note(ax, remark, masked)
        return figure_of(ax)

    if ax is not None:
        raise ValueError(f"plot_attention: ax holds one head, not {len(heads)}; pass weights[0]")
    shown = heads[:_HEADS]
    left_out = f"the first {_HEADS} of {len(heads)} heads" if len(heads) > _HEADS else ""
    rows = ceil(len(shown) / (2 if len(shown) == 4 else 4))
    columns = ceil(len(shown) / rows)
    figure, grid = panels(columns, rows, title=title, size=(0.6 * size[0], 0.62 * size[1]))
    scale, signed = largest(shown), bool(np.any(shown[np.isfinite(shown)] < 0))
    for index, (head, panel) in enumerate(zip(shown, grid, strict=False)):
        with drawing(panel, f"head {index}"):
            image, remark = heat_map(panel, head, queries, keys, scale=scale, signed=signed)
            left, bottom = index % columns == 0, index + columns >= len(shown)
            panel.tick_params(labelleft=left, labelbottom=bottom)
            name_axes(panel, xlabel if bottom else "", ylabel if left else "", grid=False)
            if index == columns - 1:
                color_bar(panel, image)
            if index == len(shown) - 1:
                note(panel, remark, masked, left_out)
    for spare in grid[len(shown) :]:
        spare.remove()
    return figure


def plot_mask(
    allowed: Values,
    query_labels: Sequence[object] | None = None,
    key_labels: Sequence[object] | None = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw which keys each query may see: where a mask is True, or adds more than −10,000."""
    mask = _allowed("plot_mask", allowed)
    queries = names_for("plot_mask: query_labels", query_labels, mask.shape[0])
    keys = names_for("plot_mask: key_labels", key_labels, mask.shape[1])
    with drawing(ax, title, size_for(queries, keys)) as ax:
        _, remark = heat_map(ax, mask.astype(float), queries, keys, scale=1.3)
        name_axes(ax, "key", "query", grid=False)
        note(ax, f"blue: the {mask.sum():,} of {mask.size:,} pairs that are allowed", remark)
    return figure_of(ax)


def _allowed(operation: str, mask: Values) -> NDArray[np.bool_]:
    """The two kinds of mask that ``scaled_dot_product_attention`` takes, as booleans."""
    values = floats(f"{operation}: allowed", mask, 2)
    if np.asarray(on_host(mask)).dtype == bool:
        return values > 0
    if np.all((values == 0) | (values == 1)) and values.any():
        raise TypeError(f"{operation}: allowed holds 0s and 1s; make it boolean, by mask == 1")
    return values > _RULED_OUT
