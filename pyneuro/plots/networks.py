"""Networks as neurons and the weights between them."""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import Circle

from pyneuro.nn import Linear, Module, Sequential
from pyneuro.plots.arrays import Floats, Values, check_length, floats, largest
from pyneuro.plots.canvas import figure_of, inches, note
from pyneuro.plots.diagrams import Diagram, Point, diagram
from pyneuro.plots.labels import number
from pyneuro.plots.style import BLUE, GREY, INK, MISSING, ORANGE

type Layer = dict[int, Point]
"""Where each neuron that is drawn goes, by its index."""

_NEURONS = 9  # a larger layer shows its first and last four
_LAYERS = 24
_RADIUS = 0.23  # inches
_NUMBERED = 8  # weights are written out if there are no more than this between two layers


def plot_network(
    network: Module | Sequence[int] | Sequence[Values],
    values: Sequence[Values] | None = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw a model of Linear layers, a list of (outputs, inputs) weights, or a list of sizes.

    ``values`` has a vector for each layer, the input included, to write in its neurons.
    """
    sizes, weights = _sizes_and_weights(network)
    if not 2 <= len(sizes) <= _LAYERS or min(sizes) < 1:
        raise ValueError(f"plot_network: needs 2 to {_LAYERS} layers, none empty, but got {sizes}")
    vectors = []
    if values is not None:
        check_length("plot_network: values, one for each layer,", values, len(sizes))
        vectors = [floats("plot_network: values", vector).reshape(-1) for vector in values]
        for vector, size in zip(vectors, sizes, strict=True):
            check_length("plot_network: a layer's values", vector, size)

    tallest = min(max(sizes), _NEURONS)
    room = 6.5 if ax is None else inches(ax)[0] - 0.7
    gap = float(np.clip(room / (len(sizes) - 1), 1.0, 2.8))
    pitch = 0.85 if tallest <= 4 else 0.54
    across, down = gap * (len(sizes) - 1) + 1.0, pitch * tallest
    with diagram(ax, title, across, down + 0.45) as sheet:
        layers = [
            _place(sheet, size, (0.5 + gap * depth, down / 2), pitch)
            for depth, size in enumerate(sizes)
        ]
        scale = max(map(largest, weights), default=1.0)
        for depth, (before, after) in enumerate(pairwise(layers)):
            _connect(sheet, before, after, weights[depth] if weights else None, scale)
        for depth, layer in enumerate(layers):
            role = "input" if depth == 0 else "output" if depth == len(sizes) - 1 else "hidden"
            sheet.write((0.5 + gap * depth, down + 0.25), f"{role}\n{sizes[depth]:,}")
            if vectors:
                for index, place in layer.items():
                    text = number(vectors[depth][index], 2)
                    sheet.write(place, text, min(11, 44 / len(text)))
        note(
            sheet.ax,
            "blue weights are positive, orange negative" if weights else "",
            "" if _has_known_order(network) else "layers are in the order of their definition",
        )
    return figure_of(sheet.ax)


def _has_known_order(network: object) -> bool:
    """Whether the layers run in the order of their definition, as in a ``Sequential``."""
    if not isinstance(network, Module):
        return True
    branches = [child for child in network.children() if _find_linear_layers(child)]
    is_ordered = len(branches) <= 1 or isinstance(network, Sequential)
    return is_ordered and all(map(_has_known_order, branches))


def _find_linear_layers(module: Module) -> list[Linear]:
    return [layer for layer in module.modules() if isinstance(layer, Linear)]


def _sizes_and_weights(
    network: Module | Sequence[int] | Sequence[Values],
) -> tuple[list[int], list[Floats]]:
    if isinstance(network, Module):
        layers = _find_linear_layers(network)
        if not layers:
            raise ValueError(
                f"plot_network: {type(network).__name__} has no Linear layer; "
                "plot_graph draws any computation"
            )
        network = [layer.weight for layer in layers]
    sizes = [int(size) for size in network if isinstance(size, Integral)]
    if len(sizes) == len(network):
        return sizes, []
    weights = [np.atleast_2d(floats("plot_network: weights", matrix, 1, 2)) for matrix in network]
    for before, after in pairwise(weights):
        if before.shape[0] != after.shape[1]:
            raise ValueError(
                f"plot_network: a layer of {before.shape[0]} outputs is followed by one of "
                f"{after.shape[1]} inputs; each must feed the next, or else use plot_graph"
            )
    return [weights[0].shape[1], *(len(matrix) for matrix in weights)], weights


def _place(sheet: Diagram, size: int, centre: Point, pitch: float) -> Layer:
    """Draw a column of neurons, with dots for those that are left out."""
    half = _NEURONS // 2
    slots = [*range(size)] if size <= _NEURONS else [*range(half), None, *range(size - half, size)]
    layer = {}
    for slot, index in enumerate(slots):
        place = centre[0], centre[1] + pitch * (slot - (len(slots) - 1) / 2)
        if index is None:
            sheet.write(place, "⋮", 18)
        else:
            sheet.ax.add_artist(Circle(place, _RADIUS, fc="white", ec=INK, lw=1.4, zorder=3))
            layer[index] = place
    return layer


def _connect(
    sheet: Diagram, before: Layer, after: Layer, weight: Floats | None, scale: float
) -> None:
    """Join each neuron to each of the next layer, by a line as thick as its weight is large."""
    pairs = [(source, target) for target in after for source in before]
    segments = [np.array([before[source], after[target]]) for source, target in pairs]
    if weight is None:
        sheet.ax.add_collection(LineCollection(segments, colors=GREY, linewidths=0.8, alpha=0.7))
        return
    strengths = np.array([weight[target, source] for source, target in pairs])
    colors = [BLUE if w > 0 else ORANGE if w < 0 else MISSING for w in strengths]
    thickest = 3.6 if len(pairs) <= 20 else 2.2
    widths = (0.7 + thickest * np.nan_to_num(np.abs(strengths) / scale, posinf=1)) * sheet.scale
    sheet.ax.add_collection(LineCollection(segments, colors=colors, linewidths=widths, alpha=0.75))
    if len(pairs) <= _NUMBERED:
        # Lines cross in the middle, so each number sits near the end with fewer lines a neuron.
        along = (
            0.5 if 1 in (len(before), len(after)) else 0.27 if len(before) >= len(after) else 0.73
        )
        backing = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"}
        for (start, end), strength in zip(segments, strengths, strict=True):
            x, y = start + along * (end - start)
            sheet.write((x, y), number(strength, 2), 10, bbox=backing)
