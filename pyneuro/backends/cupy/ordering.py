"""Plans the launches of ordering.cu."""

import numpy as np

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.rows import launch_teams
from pyneuro.backends.cupy.sources import DTYPES, WARP, pieces, power_of_two, variants
from pyneuro.backends.cupy.view import View, any_steps, dense_rows

SOURCE = variants("ordering.cu", DTYPES)

LARGEST_TILE = 1024
ENTRY = np.dtype([("key", np.int64), ("position", np.int64)])


def top_k(plan: Plan, x: View, largest: bool, out: View) -> None:
    if not out.size:
        return
    source, (rows, n) = SOURCE[x.dtype], x.shape
    sorting = n, out.shape[1], any_steps(out, 2)
    width = min(LARGEST_TILE, power_of_two(n))
    runs, spare = (plan.scratch(x.shape, ENTRY) if n > width else None for _ in range(2))
    plan.launch(
        source,
        "sort_tiles",
        rows * pieces(n, width),
        (sorting, width, any_steps(x, 2), largest, dense_rows(runs)),
        threads=max(WARP, width // 2),
        shared=2 * width * ENTRY.itemsize,
    )
    while width < n:
        merged = spare if 2 * width < n else None
        plan.launch_each(
            source, "merge_runs", x.size, sorting, rows, width, dense_rows(runs), dense_rows(merged)
        )
        runs, spare, width = merged, runs, 2 * width


def cumsum(plan: Plan, x: View, out: View) -> None:
    arrays = any_steps(x, 2), any_steps(out, 2)
    rows, n = x.shape
    launch_teams(plan, SOURCE[x.dtype], "cumsum", rows, n, rows, n, arrays)


def search_sorted(plan: Plan, edges: View, values: View, out: View) -> None:
    arrays = [any_steps(x, 2) for x in (edges, values, out)]
    plan.launch_each(
        SOURCE[edges.dtype], "search_sorted", out.size, edges.shape, out.shape[1], arrays
    )
