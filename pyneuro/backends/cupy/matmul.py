"""Plans matrix products. cuBLAS reads most layouts in place, and the rest are copied first."""

import math

from pyneuro.backends.cupy.cublas import Product, Stored
from pyneuro.backends.cupy.elementwise import copy
from pyneuro.backends.cupy.half_precision import multiply_in_half, should_use_half
from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.small_matmul import is_small_product, launch_small_product
from pyneuro.backends.cupy.view import View, merged_axes


def matmul(plan: Plan, a: View, b: View, out: View) -> None:
    if not (out.size and a.shape[-1]):  # there are no sums, or all are empty
        copy(plan, 0, out)
        return
    if is_small_product(plan, a, out):
        launch_small_product(plan, a, b, out)
        return
    batch = out.shape[:-2]
    left, right = (_readable(plan, x.broadcast(batch + x.shape[-2:])) for x in (a, b))
    stored = _as_stored(out)
    result = stored if stored and _is_packed_in_order(stored) else _new(plan, out)
    if should_use_half(a, out):
        multiply_in_half(plan, math.prod(batch), left, right, result)
    else:
        plan.add(Product(plan.device.blas, math.prod(batch), left, right, result))
    if result is not stored:
        copy(plan, result.view, out)


def _as_stored(x: View) -> Stored | None:
    """cuBLAS wants rows or columns without gaps, that go forwards, and one step for the batch."""
    batch = merged_axes(x.shape[:-2], [x.steps])
    batch_step = batch[0][1][0]
    if len(batch) > 1 or batch_step < 0:
        return None
    for transposed, view in ((False, x), (True, x.T)):
        (rows, columns), (row_step, column_step) = view.shape[-2:], view.steps[-2:]
        if (columns == 1 or column_step == 1) and (rows == 1 or row_step >= columns):
            return Stored(x, transposed, columns if rows == 1 else row_step, batch_step)
    return None


def _is_packed_in_order(result: Stored) -> bool:
    """A result cannot be transposed, and each of its matrices must end before the next starts."""
    *batch, rows, _ = result.view.shape
    apart = math.prod(batch) == 1 or result.batch_step >= rows * result.row_step
    return apart and not result.transposed


def _new(plan: Plan, like: View) -> Stored:
    rows, columns = like.shape[-2:]
    return Stored(plan.scratch(like.shape, like.dtype), False, columns, rows * columns)


def _readable(plan: Plan, x: View) -> Stored:
    if stored := _as_stored(x):
        return stored
    shared = not any(x.strides[:-2])  # one matrix serves the whole batch, so copy it once
    x = x.laid_out(x.shape[-2:], x.strides[-2:]) if shared else x
    stored = _new(plan, x)
    copy(plan, x, stored.view)
    return stored._replace(batch_step=0) if shared else stored
