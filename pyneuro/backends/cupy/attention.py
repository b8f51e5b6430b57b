"""Plans the launches of attention.cu."""

from typing import Any

from pyneuro.backends.base import Backend
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.random import dropout_settings
from pyneuro.backends.cupy.sources import FLOAT32, FLOAT64, pieces, variants
from pyneuro.backends.cupy.view import View, dense_rows

# As in tile.cuh.
TILE_THREADS, TILE = 128, 64
SHORT, TALL = 2, 8
"""The rows of a thread's patch. A tall one of float64 would take too many registers."""

SOURCE = variants("attention.cu", (FLOAT32,), ROWS=(SHORT, TALL), BFLOAT16=(0,))
SOURCE |= variants("attention.cu", (FLOAT64,), ROWS=(SHORT,), BFLOAT16=(0,))
SOURCE |= variants("attention.cu", (FLOAT32,), ROWS=(SHORT,), BFLOAT16=(1,))


class _Tiling:
    """Tall tiles use each number more often. Short ones keep every multiprocessor busy."""

    def __init__(self, plan: Plan, q: View, length: int) -> None:
        self.heads = q.shape[0] * q.shape[1]
        blocks = self.heads * (length // TILE)
        is_large = q.dtype == FLOAT32 and blocks >= plan.device.multiprocessors
        bfloat16 = is_large and Backend.matmul_precision == "medium" and plan.device.has_bfloat16
        rows = TALL if is_large and not bfloat16 else SHORT
        self.lanes = 4 if bfloat16 else 16
        self.height = TILE_THREADS // self.lanes * rows
        self.source = SOURCE[q.dtype, rows, bfloat16]
        # At most 40 KB, which every GPU allows a block.
        row_bytes = 2 * (TILE + 8) if bfloat16 else TILE * q.dtype.itemsize
        self.shared = (self.height + TILE) * row_bytes

    def blocks(self, length: int, columns: int) -> int:
        return self.heads * pieces(length, self.height) * columns

    def launch(self, plan: Plan, name: str, blocks: int, *args: Any) -> None:
        plan.launch(self.source, name, blocks, args, threads=TILE_THREADS, shared=self.shared)


def _heads(*arrays: View | None) -> list[Any]:
    return [dense_rows(array, 4) for array in arrays]


def _problem(
    q: View,
    k: View,
    v: View,
    mask: View | None,
    diagonal: int | None,
    scale: float,
    p: float,
    key: View | None,
) -> tuple[Any, ...]:
    (_, heads, queries, depth), (keys, width) = q.shape, v.shape[2:]
    diagonal = keys if diagonal is None else max(-queries, min(diagonal, keys))
    sizes = heads, queries, keys, depth, width
    return sizes, _heads(q, k, v, mask), diagonal, float(scale), dropout_settings(p, key)


def attention(plan: Plan, *args: Any) -> None:
    *inputs, out, memo = args
    queries, width = out.shape[2:]
    tiling, columns = _Tiling(plan, out, queries), max(1, pieces(width, TILE))
    problem = _problem(*inputs), tiling.heads
    tiling.launch(
        plan, "attention", tiling.blocks(queries, columns), problem, columns, _heads(out, memo)
    )


def attention_backward(plan: Plan, *args: Any) -> None:
    *inputs, out, memo, grad, grad_q, grad_k, grad_v = args
    (queries, depth), (keys, width) = grad_q.shape[2:], grad_v.shape[2:]
    tiling, columns = _Tiling(plan, out, min(queries, keys)), pieces(max(depth, width), TILE)
    problem = _problem(*inputs), tiling.heads

    rows = tiling.heads * queries
    expected = plan.scratch((max(rows, 1),), out.dtype)
    plan.launch_each(
        tiling.source,
        "expected_gradients",
        rows * tiling.lanes,
        problem,
        _heads(out, grad),
        expected,
    )
    key_blocks = tiling.blocks(keys, columns)
    blocks = key_blocks + tiling.blocks(queries, columns)
    gradients = _heads(memo, grad), expected, _heads(grad_q, grad_k, grad_v)
    tiling.launch(plan, "attention_backward", blocks, problem, columns, key_blocks, gradients)
