"""Plans the launches of embedding.cu."""

from pyneuro.backends.cupy.elementwise import copy
from pyneuro.backends.cupy.faults import Kind
from pyneuro.backends.cupy.indexing import scatter
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import WARP, pieces, variants
from pyneuro.backends.cupy.view import View, any_steps, dense_rows

SOURCE = variants("embedding.cu")

SEARCHERS = 512
MOST_COMPARISONS = 2**25
"""Searching costs tokens × ids, so beyond this the ids are sorted instead."""


def embedding(plan: Plan, table: View, ids: View, out: View) -> None:
    arrays = dense_rows(table), any_steps(ids, 1), dense_rows(out)
    plan.launch_each(
        SOURCE[out.dtype], "embedding", ids.size * WARP, ids.size, table.shape, arrays, plan.fault
    )


def embedding_backward(plan: Plan, ids: View, padding: int, grad: View, out: View) -> None:
    tokens, width = out.shape
    blocks = tokens * pieces(width, WARP)
    if blocks * max(ids.size, 8 * SEARCHERS) <= MOST_COMPARISONS:
        args = ids.size, out.shape, any_steps(ids, 1), padding, dense_rows(grad), dense_rows(out)
        plan.launch(
            SOURCE[out.dtype],
            "embedding_backward",
            blocks,
            (args, plan.fault),
            threads=SEARCHERS,
            shared=8 * SEARCHERS,
        )
        return
    copy(plan, 0, out)
    index = ids.unsqueezed(1).broadcast(grad.shape)
    scatter(plan, grad, 0, index, False, True, out, Kind.BAD_TOKEN)
    if padding >= 0:
        copy(plan, 0, out[padding])
