"""Ranking, running totals and search: the pieces from which sampling is built."""

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.lists import Vector, store
from pyneuro.backends.python.scalar import is_nan


def rank(x: float) -> tuple[bool, float]:
    """What to compare in place of x, so that NaN counts as the largest value."""
    return (True, 0) if is_nan(x) else (False, x)


def top_k(x: Vector, k: int, largest: bool) -> list[int]:
    """The positions of the k best entries, best first. Equal entries keep their order."""
    positions = sorted(range(len(x)), key=lambda i: rank(x[i]), reverse=largest)
    return positions[:k]


def cumsum(x: Vector) -> Vector:
    """y_i = x_0 + x_1 + … + x_i."""
    totals = []
    so_far: float = 0  # an int, so that sums of integers stay exact
    for x_i in x:
        so_far += x_i
        totals.append(so_far)
    return totals


def search_sorted(edges: Vector, value: float) -> int:
    """How many of the ascending edges are ≤ value, found by halving the range of answers."""
    low, high = 0, len(edges)
    while low < high:
        middle = (low + high) // 2
        if rank(edges[middle]) <= rank(value):
            low = middle + 1
        else:
            high = middle
    return low


# The same, for arrays.


def top_k_kernel(x: Array, largest: bool, out: Out) -> None:
    k = out.shape[1]
    store(out, [top_k(row, k, largest) for row in x.tolist()])


def cumsum_kernel(x: Array, out: Out) -> None:
    store(out, [cumsum(row) for row in x.tolist()])


def search_sorted_kernel(edges: Array, values: Array, out: Out) -> None:
    for r, row_edges in enumerate(edges.tolist()):
        store(out[r], [search_sorted(row_edges, value) for value in values[r].tolist()])
