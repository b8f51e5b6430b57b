"""Laying out a graph in ranks, so that every arrow points the same way (Sugiyama's method).

1. Rank: each node goes one rank before the first node that uses it.
2. An edge that skips ranks gets a waypoint in each, so that it passes between the boxes.
3. Within a rank, each node moves towards the mean of its neighbours, which untangles the edges.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_SWEEPS = 6
_GAP, _WAYPOINT = 0.18, 0.0  # inches between neighbours, and the breadth of a passing edge


@dataclass
class Layout:
    """The rank and the offset across it of each node, and then of each waypoint."""

    ranks: list[int]
    offsets: list[float]
    routes: list[list[int]]  # for each edge: its source, its waypoints, its target


def rank(count: int, edges: Sequence[tuple[int, int]]) -> list[int]:
    """The ranks, from 0, of ``count`` nodes whose edges lead from a lower number to a higher."""
    ranks = [0] * count
    for source, target in sorted(edges, reverse=True):
        ranks[source] = min(ranks[source], ranks[target] - 1)
    first = min(ranks)
    return [value - first for value in ranks]


def lay_out(breadths: Sequence[float], edges: Sequence[tuple[int, int]]) -> Layout:
    """Place nodes that take up ``breadths`` across their rank. Offsets start from 0."""
    ranks, sizes = rank(len(breadths), edges), list(breadths)
    routes = []
    earlier, later = defaultdict(list), defaultdict(list)
    for source, target in edges:
        skipped = range(ranks[source] + 1, ranks[target])
        route = [source, *range(len(ranks), len(ranks) + len(skipped)), target]
        ranks += skipped
        sizes += [_WAYPOINT] * len(skipped)
        routes.append(route)
        for one, other in pairwise(route):
            later[one].append(other)
            earlier[other].append(one)

    rows = [[n for n, value in enumerate(ranks) if value == r] for r in range(max(ranks) + 1)]
    offsets, size = np.zeros(len(ranks)), np.array(sizes)
    for order, neighbours in [(rows[::-1], later), (rows, earlier)] * _SWEEPS:
        for row in order:
            wishes = {n: offsets[neighbours[n] or [n]].mean() for n in row}
            row.sort(key=wishes.__getitem__)
            offsets[row] = spread([wishes[n] for n in row], size[row].tolist())
    return Layout(ranks, (offsets - (offsets - size / 2).min()).tolist(), routes)


def spread(wishes: list[float], sizes: list[float]) -> list[float]:
    """Centres in the same order, near their ``wishes``, but with no two boxes touching."""
    packed = np.cumsum(np.add(sizes, _GAP)) - np.divide(sizes, 2)
    slack = wishes - packed  # the boxes are clear of each other if this never decreases
    pushed_on = np.maximum.accumulate(slack)
    pushed_back = np.minimum.accumulate(slack[::-1])[::-1]
    return list(packed + (pushed_on + pushed_back) / 2)
