"""Plans the launches of normalization.cu."""

from pyneuro.backends.cupy.plan import Plan
from pyneuro.backends.cupy.reductions import sum_rows
from pyneuro.backends.cupy.rows import launch_teams
from pyneuro.backends.cupy.sources import THREADS, pieces, variants
from pyneuro.backends.cupy.view import View, dense_rows

SOURCE = variants("normalization.cu")

COLUMNS = 8
BAND_HEIGHT = 1024


def layer_norm(
    plan: Plan,
    x: View,
    weight: View | None,
    bias: View | None,
    eps: float,
    out: View,
    centered: bool = True,
) -> None:
    rows, n = x.shape
    norm = centered, float(eps), dense_rows(x), weight
    if n:
        launch_teams(
            plan, SOURCE[x.dtype], "normalize", rows, n, rows, n, norm, bias, dense_rows(out)
        )


def layer_norm_backward(
    plan: Plan,
    x: View,
    weight: View | None,
    eps: float,
    grad: View,
    grad_x: View,
    grad_weight: View | None,
    grad_bias: View | None,
    centered: bool = True,
) -> None:
    source, (rows, n) = SOURCE[x.dtype], x.shape
    if not n:
        return
    norm, notes = (
        (centered, float(eps), dense_rows(x), weight),
        plan.scratch((rows + 1, 3), x.dtype),
    )
    args = x.shape, norm, dense_rows(grad), dense_rows(grad_x), notes
    launch_teams(plan, source, "normalize_backward", rows, n, args)
    if not (grad_weight or grad_bias):
        return

    bands, wanted = max(1, pieces(rows, BAND_HEIGHT)), (grad_weight, grad_bias)
    totals = [
        out and (out.unsqueezed(0) if bands == 1 else plan.scratch((bands, n), x.dtype))
        for out in wanted
    ]
    plan.launch(
        source,
        "gain_gradients",
        bands * pieces(n, COLUMNS),
        (x.shape, BAND_HEIGHT, dense_rows(x), dense_rows(grad), notes, *map(dense_rows, totals)),
        shared=2 * THREADS * x.dtype.itemsize,
    )
    for of_bands, out in zip(totals, wanted, strict=True):
        if bands > 1 and of_bands and out:
            sum_rows(plan, of_bands, out)


def rms_norm(plan: Plan, x: View, weight: View | None, eps: float, out: View) -> None:
    layer_norm(plan, x, weight, None, eps, out, centered=False)


def rms_norm_backward(
    plan: Plan,
    x: View,
    weight: View | None,
    eps: float,
    grad: View,
    grad_x: View,
    grad_weight: View | None,
) -> None:
    layer_norm_backward(plan, x, weight, eps, grad, grad_x, grad_weight, None, centered=False)
