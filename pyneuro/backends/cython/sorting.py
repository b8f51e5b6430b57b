"""The kernels that are not hot, written with NumPy's sorting and searching.

Each implements its namesake in ``backends/python/ordering.py`` or ``indexing.py``.
"""

from collections.abc import Callable

import numpy as np

from pyneuro.backends.contract import Array, Out

_SMALL = 1024  # entries, for which each call of NumPy costs more than its work


def nonzero(mask: Array, out: Out, /) -> None:
    out[...] = mask.nonzero()[0]


def top_k(x: Array, largest: bool, out: Out, /) -> None:
    (rows, n), k = x.shape, out.shape[1]
    if not 0 < k <= n // 8 or x.size < 4096:  # so few values are sorted sooner than folded
        out[...] = _order(x, largest)[:, :k]
        return
    # Fold each row many times over itself, keeping the better values. The k-th best of those
    # is an edge that all the winners reach, and few others, so only they have to be sorted.
    width = min(n // 8, max(512, 8 * k))
    folded = x[:, : n - n % width].reshape(rows, -1, width)
    folded = folded.max(axis=1) if largest else folded.min(axis=1)
    place = width - k if largest else k - 1
    edge = np.partition(folded, place, axis=1)[:, place, None]
    found = (~(x < edge if largest else x > edge)).ravel().nonzero()[0]  # NaN passes too
    row, column = np.divmod(found, n)
    order = _order(x[row, column][None], largest)[0]
    order = order[np.argsort(row[order], stable=True)]
    out[...] = column[order][row.searchsorted(np.arange(rows))[:, None] + np.arange(k)]


def _order(x: Array, descending: bool) -> Array:
    """The positions that sort each row, ties by position."""
    n = x.shape[1]
    if x.size <= _SMALL and descending:  # sorting the reversed row backwards keeps ties in order
        places: Array = n - 1 - x[:, ::-1].argsort(axis=1, kind="stable")
        return places[:, ::-1]
    keys = ~_integer_keys(x) if descending else _integer_keys(x)
    if keys.itemsize == 8 or n >= 2**32:
        return keys.argsort(axis=1, kind="stable")
    # With the position in its low half each key is unique, so a quick unstable sort will do.
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(n)
    packed.sort(axis=1)
    packed &= 2**32 - 1
    return packed


def _integer_keys(x: Array) -> Array:
    """Integers in the order of x's values, with −0 equal to 0 and NaN the largest."""
    if x.dtype.kind != "f":
        return x
    signed = np.int32 if x.itemsize == 4 else np.int64
    # A float's bits, less the sign, count upwards with its size.
    sizes: Array = abs(x).view(signed)
    keys: Array = np.where(x < 0, -sizes, sizes)
    keys[x != x] = np.iinfo(signed).max
    return keys


def search_sorted(edges: Array, values: Array, out: Out, /) -> None:
    for row in range(len(edges)):
        out[row] = edges[row].searchsorted(values[row], side="right")


KERNELS: dict[str, Callable[..., None]] = {
    kernel.__name__: kernel for kernel in (nonzero, top_k, search_sorted)
}
