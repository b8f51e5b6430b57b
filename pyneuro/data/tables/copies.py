"""Finding rows that were entered twice, on which a score would only measure memory."""

from collections.abc import Sequence

import numpy as np

from pyneuro.backends import Array

_RARE = 0.1  # the most twins that chance may be expected to give a row that counts as copied


def find_originals(inputs: Sequence[Array], target: Array | None, count: int) -> Array:
    """For each of ``count`` rows, the earliest row that it is a copy of, or else itself.

    Two people may well give the same three answers, and a model should be scored on both. So equal
    rows are copies only if chance can hardly explain them. Were the columns independent, a row
    would have about N · Π_j (the share of rows with its value in column j) twins.
    """
    rows, groups = np.arange(count), np.zeros(count, np.int64)
    twins = np.full(count, float(count))
    for values in inputs:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        twins *= counts[codes] / count
        first, groups = _refine(groups, codes)
        if len(first) == count:
            return rows
    if target is not None:
        first, groups = _refine(groups, np.unique(target, return_inverse=True)[1])
    originals: Array = np.where(twins < _RARE, first[groups], rows)
    return originals


def _refine(groups: Array, codes: Array) -> tuple[Array, Array]:
    """Part the rows that differ in ``codes``: each group's first row, and each row's group."""
    _, first, groups = np.unique(
        groups * len(codes) + codes, return_index=True, return_inverse=True
    )
    return first, groups
