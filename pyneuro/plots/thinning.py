"""Ways to draw much data with little ink. Each also gives a remark that says what it did."""

import numpy as np
from numpy.typing import NDArray

from pyneuro.plots.arrays import Floats

Indices = NDArray[np.intp]

POINTS = 3000  # more than a picture can show apart


def sample(count: int) -> tuple[Indices, str]:
    """Which of ``count`` points to draw: the same random ones every time, in their order."""
    if count <= POINTS:
        return np.arange(count), ""
    chosen = np.random.default_rng(0).choice(count, POINTS, replace=False)
    return np.sort(chosen), f"a random {POINTS:,} of {count:,} points"


def outline(y: Floats) -> tuple[Indices, str]:
    """Which points of a line to draw: the lowest and highest of each stretch, so spikes survive."""
    if len(y) <= POINTS:
        return np.arange(len(y)), ""
    stretch = -(-2 * len(y) // POINTS)
    starts = np.arange(0, len(y), stretch)
    rows = np.pad(y, (0, -len(y) % stretch), mode="edge").reshape(-1, stretch)
    missing = ~np.isfinite(rows)
    lowest = starts + np.where(missing, np.inf, rows).argmin(axis=1)
    highest = starts + np.where(missing, -np.inf, rows).argmax(axis=1)
    chosen = np.unique(np.concatenate([[0], lowest, highest, [len(y) - 1]]))
    return chosen, "thinned to highs and lows"


def block_means(values: Floats, most: int, axis: int = 0) -> tuple[Floats, int]:
    """At most ``most`` means of runs of finite entries along ``axis``, and the length of a run."""
    run = max(1, -(-values.shape[axis] // most))
    if run == 1:
        return values, 1
    starts = np.arange(0, values.shape[axis], run)
    finite = np.isfinite(values)
    sums = np.add.reduceat(np.where(finite, values, 0), starts, axis)
    counts = np.add.reduceat(finite, starts, axis, dtype=np.intp)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan), run


def leading(sizes: Floats, most: int, kind: str) -> tuple[Indices, str]:
    """The places of the ``most`` largest sizes, in their order. ``kind`` ends the remark."""
    chosen = np.sort(np.argsort(-sizes, kind="stable")[:most])
    return chosen, f"the {most} {kind.format(f'{len(sizes):,}')}" if len(sizes) > most else ""
