"""Ridge regression: least squares with a penalty that keeps the weights small."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.autograd.dtypes import float32
from pyneuro.models.fitting.conjugate_gradients import conjugate_gradients
from pyneuro.models.fitting.convex import ConvexModel, Fit, Solution, StepCallback
from pyneuro.nn.layer import Placement

_TOLERANCE = 1e-12
_FLOAT32_ROUNDING = 1e-7


class Ridge(ConvexModel):
    """ŷ = w·x + b, from rows (N, F) to predictions (N,). ``fit`` minimises Σ (y − ŷ)² + α ‖w‖²."""

    def __init__(self, features: int, alpha: float = 1.0, **placement: Unpack[Placement]) -> None:
        super().__init__(features, 1, alpha, **placement)

    def solve(self, x: Tensor, y: Tensor, on_step: StepCallback) -> Solution:
        """The gradient is zero where (XᵀX + α I) w = Xᵀy."""
        bias = y.double().mean()
        y = y.double() - bias
        pull, spread = y @ x, y.dot(y)
        # In float32 a column that is the sum of others differs from it by rounding. With no
        # penalty, a closer fit would use that difference, through weights in the millions.
        rounded = self.alpha == 0 and self.weight.dtype == float32
        tolerance = _FLOAT32_ROUNDING if rounded else _TOLERANCE
        negligible = tolerance * (x * x).sum(0).sqrt() * spread.sqrt()  # for each column's scale

        losses = []
        # XᵀX is never formed: rounding it would lose what tells nearly equal columns apart.
        for w, residual in conjugate_gradients(lambda v: (x @ v) @ x + self.alpha * v, pull):
            losses.append(max(0.0, (spread - w.dot(pull + residual)).item()) / len(x))
            on_step(len(losses) - 1, losses[-1])
            if converged := bool((residual.abs() <= negligible).all()):
                break
        return Solution(w[None], bias[None], Fit(converged, losses[1:] or losses))
