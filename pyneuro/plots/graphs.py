"""The graph of operations that autograd recorded."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.autograd import Tensor
from pyneuro.autograd.graph import Node
from pyneuro.nn import Module
from pyneuro.plots.canvas import figure_of, note
from pyneuro.plots.diagrams import Point, box_size, diagram
from pyneuro.plots.labels import label, number
from pyneuro.plots.layout import lay_out, rank
from pyneuro.plots.style import BLUE, GREY, ORANGE

_BOXES = 50  # a larger graph is drawn from its output back, as far as this allows
_SIDEWAYS = 7  # with more ranks than this, the graph runs down the page
_BETWEEN = 0.4  # inches from one rank to the next


def plot_graph(
    output: Tensor,
    names: Module | Mapping[str, Tensor] | None = None,
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw the operations that lead to ``output`` from the tensors that require gradients.

    ``names`` names tensors: a dict, or a model for its parameters. A leaf, a named tensor or the
    output that is a single number shows its value and, once it has one, its gradient.
    """
    if not isinstance(output, Tensor) or not output.requires_grad:
        raise ValueError(
            "plot_graph: needs a tensor with a graph; compute it outside no_grad(), "
            "from a tensor that has requires_grad=True"
        )
    tensors = dict(names.named_parameters() if isinstance(names, Module) else names or {})
    known: dict[int, dict[str, Tensor]] = defaultdict(dict)  # one operation may make several
    for name, tensor in tensors.items():
        known[id(tensor.grad_fn or tensor)][name] = tensor
    known.setdefault(id(output.grad_fn or output), {"": output})
    items, edges, total = _walk(output.grad_fn or output)
    texts = [_lines(item, known[id(item)]) for item in items]
    sizes = [box_size(lines) for lines in texts]

    # The layout speaks of "along" the arrows and "across" them; `turned` makes those x and y.
    sideways = max(rank(len(items), edges)) < _SIDEWAYS

    def turned(along: float, across: float) -> Point:
        return (along, across) if sideways else (across, along)

    lengths, breadths = zip(*(turned(*size) for size in sizes), strict=True)
    layout = lay_out(breadths, edges)
    thickness = [0.0] * (max(layout.ranks) + 1)
    for length, place in zip(lengths, layout.ranks, strict=False):
        thickness[place] = max(thickness[place], length)
    starts = list(accumulate((length + _BETWEEN for length in thickness), initial=0.0))
    middles = [starts[place] + thickness[place] / 2 for place in layout.ranks]
    breadth = max(
        layout.offsets + [x + b / 2 for x, b in zip(layout.offsets, breadths, strict=False)]
    )

    with diagram(ax, title, *turned(starts[-1] - _BETWEEN, breadth)) as sheet:
        for index, item in enumerate(items):
            colors = ("#f3f4f6", GREY) if isinstance(item, Node) else ("#e1f0fa", BLUE)
            if index == len(items) - 1:
                colors = ("#fdeee2", ORANGE)
            centre = turned(middles[index], layout.offsets[index])
            sheet.box(centre, sizes[index], texts[index], *colors)
        for source, *waypoints, target in layout.routes:
            # Keeping straight for the whole of a rank steers the arrow clear of that rank's boxes.
            stops = [(middles[source] + lengths[source] / 2, layout.offsets[source])]
            for stop in [source, *waypoints]:
                end = starts[layout.ranks[stop] + 1] - _BETWEEN
                if stop != source:
                    stops.append((starts[layout.ranks[stop]], layout.offsets[stop]))
                stops.append((end, layout.offsets[stop]))
            entry = starts[layout.ranks[target]] - 0.08, middles[target] - lengths[target] / 2
            stops += [(along, layout.offsets[target]) for along in entry]
            sheet.arrow([turned(*stop) for stop in stops], sideways)
        if total > len(items):
            note(sheet.ax, f"the {len(items)} nearest the output, of {total:,} boxes")
    return figure_of(sheet.ax)


def _walk(last: Node | Tensor) -> tuple[list[Node | Tensor], list[tuple[int, int]], int]:
    """The items nearest ``last``, inputs first; their edges; and the whole graph's size."""
    found, seen = [last], {id(last)}
    for item in found:  # breadth first: the list grows as it is read
        for source in _sources(item):
            if id(source) not in seen:
                seen.add(id(source))
                found.append(source)
    items = sorted(found[:_BOXES], key=lambda item: item.time if isinstance(item, Node) else -1)
    places = {id(item): place for place, item in enumerate(items)}
    edges = {
        (places[id(source)], target)
        for target, item in enumerate(items)
        for source in _sources(item)
        if id(source) in places
    }
    return items, sorted(edges), len(found)


def _sources(item: Node | Tensor) -> list[Node | Tensor]:
    return [edge[0] for edge in item.edges if edge] if isinstance(item, Node) else []


def _lines(item: Node | Tensor, tensors: dict[str, Tensor]) -> list[str]:
    """What a box says: what it is, and then its shape or its numbers."""
    name = label(", ".join(tensors), 40)
    shapes: list[tuple[int, ...] | None]
    if isinstance(item, Node):
        heading = f"{name} = {item.operation}" if name else item.operation
        shapes = [tensor.shape for tensor in tensors.values()] or [item.shape]
        results = list(tensors.values())
    else:
        heading, shapes, results = name or "leaf", [item.shape], [item]
    if len(results) != 1 or results[0].numel() != 1:
        sizes = [str(tuple(shape) or "scalar") for shape in shapes if shape is not None]
        return [heading, label(", ".join(sizes), 40)]
    lines = [heading, f"value {number(results[0].item())}"]
    if results[0].grad is not None:
        lines.append(f"grad {number(results[0].grad.item())}")
    return lines
