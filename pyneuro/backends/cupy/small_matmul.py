"""Plans the launch of small_matmul.cu."""

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.sources import FLOAT32, THREADS, pieces, variants
from pyneuro.backends.cupy.view import View, any_steps, dense_rows
from pyneuro.backends.operators import Activation

SMALL_TILE, LARGE_TILE = 16, 32
SOURCE = variants("small_matmul.cu", (FLOAT32,), SIZE=(SMALL_TILE, LARGE_TILE))

MAX_MULTIPLICATIONS_PER_MULTIPROCESSOR = 2**19
"""An estimate of the size beyond which cuBLAS's larger tiles are faster."""
_LOADS = 4


def _choose_tile(plan: Plan, out: View) -> tuple[int, int]:
    """The tile's size and the number of tiles. Large ones must occupy half the multiprocessors."""
    rows, columns = out.shape
    size = LARGE_TILE
    if 2 * pieces(rows, size) * pieces(columns, size) < plan.device.multiprocessors:
        size = SMALL_TILE
    return size, pieces(rows, size) * pieces(columns, size)


def is_small_product(plan: Plan, a: View, out: View) -> bool:
    if out.dtype != FLOAT32 or len(out.shape) != 2:
        return False
    size, tile_count = _choose_tile(plan, out)
    tiles_each = max(1, tile_count / plan.device.multiprocessors)
    return tiles_each * size**2 * max(a.shape[1], 64) <= MAX_MULTIPLICATIONS_PER_MULTIPROCESSOR


def launch_small_product(
    plan: Plan,
    a: View,
    b: View,
    out: View,
    *,
    bias: View | None = None,
    residual: View | None = None,
    kind: Activation | None = None,
    activated: View | None = None,
    saved: View | None = None,
) -> None:
    """out = a b, followed by the epilogue of ``linear`` or of ``linear_backward``."""
    size, tile_count = _choose_tile(plan, out)
    factors = [(any_steps(x, 2), x.shape[0]) for x in (a, b.T)]
    epilogue = bias, dense_rows(residual), kind, dense_rows(activated), dense_rows(saved)
    plan.launch(
        SOURCE[FLOAT32, size],
        "small_matmul",
        tile_count,
        (factors, a.shape[1], dense_rows(out), epilogue),
        shared=2 * (_LOADS * THREADS + size) * 4 * FLOAT32.itemsize,
    )
