"""The loss curves of a training run."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from pyneuro.plots.arrays import Values, floats
from pyneuro.plots.canvas import (
    count_along_x,
    drawing,
    figure_of,
    legend,
    log_scale,
    name_axes,
    note,
)
from pyneuro.plots.labels import label, number
from pyneuro.plots.style import BLUE, GREY, ORANGE
from pyneuro.plots.thinning import block_means

_POINTS = 200  # the training curve is averaged down to at most this many
_WIDE_RANGE = 100  # past this ratio of largest to smallest, a linear scale hides the late progress


def plot_losses(
    losses: Values,
    validations: Sequence[tuple[int, float]] = (),
    baselines: Mapping[str, float] | None = None,
    title: str = "",
    unit: str = "",
    *,
    ax: Axes | None = None,
) -> Figure:
    """Draw each step's loss, the (step, loss) validations, and a level line for each baseline."""
    values = floats("plot_losses: losses", losses, 1, empty=True)
    checks = floats("plot_losses: validations", validations, empty=True)
    if checks.size and checks.shape[1:] != (2,):
        raise ValueError(
            f"plot_losses: validations must be (step, loss) pairs, but got shape {checks.shape}"
        )
    checks = checks.reshape(-1, 2)
    means, run = block_means(values, _POINTS)
    steps, _ = block_means(np.arange(1.0, len(values) + 1), _POINTS)
    baselines = baselines or {}

    with drawing(ax, title) as ax:
        entries = []
        if len(means):
            (line,) = ax.plot(steps, means, color=BLUE, marker="o" if len(means) == 1 else "")
            entries.append((line, "training"))
        if len(checks):
            (line,) = ax.plot(*checks.T, color=ORANGE, marker="o", markevery=-(-len(checks) // 40))
            entries.append((line, "validation"))
        for (name, loss), dashes in zip(baselines.items(), cycle([":", "--", "-."])):
            line = ax.axhline(loss, color=GREY, linestyle=dashes, linewidth=1.5)
            entries.append((line, f"{label(name, 32)}: {number(loss)}"))

        drawn = np.concatenate([means, checks[:, 1], list(baselines.values())])
        drawn = drawn[np.isfinite(drawn)]
        if len(drawn) and 0 < _WIDE_RANGE * drawn.min() < drawn.max():
            log_scale(ax, "y")
        ax.set_xlim(left=0)
        count_along_x(ax)
        name_axes(ax, "step", f"loss ({unit})" if unit else "loss")
        legend(ax, entries)
        lost = np.count_nonzero(~np.isfinite(values))
        note(
            ax,
            f"training: means of {run:,} steps" if run > 1 else "",
            f"steps with no finite loss: {lost:,}" if lost else "",
        )
    return figure_of(ax)
