"""The sizes of gradients, on the logarithmic scale that shows them vanish or explode."""

from collections.abc import Mapping

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.nn import Module
from pyneuro.plots.arrays import Values, floats, named
from pyneuro.plots.bars import plot_bars
from pyneuro.plots.curves import plot_series


def plot_gradient_norms(
    norms: Module | Values | Mapping[str, Module | Values],
    by: str = "layer",
    *,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Draw gradient norms in order, ``by`` layer or time step, say.

    A list of norms is a line, and a model after ``backward()`` is a bar for each of its layers.
    A dict of lists or of models is a line for each, and a dict of single norms a bar for each.
    """
    if isinstance(norms, Module):
        norms = _by_layer(norms)
    elif isinstance(norms, Mapping):
        norms = {
            name: list(_by_layer(value).values()) if isinstance(value, Module) else value
            for name, value in norms.items()
        }
    series = named("plot_gradient_norms: norms", norms, 0, 1)
    if all(values.ndim == 0 for values in series.values()):
        sizes = list(series.values())
        return plot_bars(list(series), sizes, xlabel="gradient norm", log=True, title=title, ax=ax)
    return plot_series(series, log=True, xlabel=by, ylabel="gradient norm", title=title, ax=ax)


def _by_layer(model: Module) -> dict[str, float]:
    """For each layer that has parameters of its own, the norm of all their gradients together."""
    norms = {}
    for name, layer in model.named_modules():
        grads = [p.grad for p in layer.parameters(recurse=False) if p.grad is not None]
        if grads:
            parts = [np.linalg.norm(floats(name, grad, empty=True)) for grad in grads]
            norms[f"{name} ({type(layer).__name__})".strip()] = float(np.linalg.norm(parts))
    if not norms:
        raise ValueError("plot_gradient_norms: the model has no gradients; call backward() first")
    return norms
