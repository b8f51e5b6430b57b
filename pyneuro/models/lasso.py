"""The lasso: least squares with a penalty that sets the least useful weights to exactly zero."""

from typing import Unpack

from pyneuro.autograd import Tensor, ops
from pyneuro.autograd.factories import arange
from pyneuro.models.fitting.conjugate_gradients import Product
from pyneuro.models.fitting.convex import ConvexModel, Fit, Solution, StepCallback
from pyneuro.models.ridge import Ridge
from pyneuro.nn.layer import Placement

MAX_STEPS = 50_000
_TOLERANCE = 1e-10
_MOST_COLUMNS_FOR_GRAM = 1000


def soft_threshold(w: Tensor, threshold: Tensor | float) -> Tensor:
    """sign(w) · max(|w| − threshold, 0): move towards zero, and stop there.

    A gradient step on |w| would overshoot zero and swing about it for ever.
    """
    return w - w.clamp(-threshold, threshold)


class Lasso(ConvexModel):
    """ŷ = w·x + b, from rows (N, F) to (N,). ``fit`` minimises Σ (y − ŷ)² / 2N + α Σ |w|."""

    def __init__(self, features: int, alpha: float = 1.0, **placement: Unpack[Placement]) -> None:
        super().__init__(features, 1, alpha, **placement)

    def solve(self, x: Tensor, y: Tensor, on_step: StepCallback) -> Solution:
        """Take a gradient step on the squares, then a soft threshold, with momentum (FISTA)."""
        if self.alpha == 0:
            return Ridge(self.in_features, 0.0, dtype=self.weight.dtype).solve(x, y, on_step)
        bias = y.double().mean()
        y = y.double() - bias
        gram, pull, spread = _gram_product(x), y @ x, y.dot(y)
        lengths = (x * x).sum(0).sqrt()
        lengths = ops.where(lengths > 0, lengths, 1.0)
        # Each column has a rate to suit its scale, and none is so high as to overshoot.
        rate = 1 / (lengths**2 * _steepest(lambda v: gram(v / lengths) / lengths, x))
        threshold = rate * self.alpha * len(x)
        negligible = _TOLERANCE * rate * lengths * spread.sqrt()

        w = ahead = x.new_zeros(self.in_features)
        losses: list[float] = []
        run_up, converged = 0, False
        while len(losses) < MAX_STEPS and not converged:
            gradient = gram(ahead) - pull
            squares = (spread + ahead.dot(gradient - pull)).item()
            losses.append(squares / (2 * len(x)) + self.alpha * ahead.abs().sum().item())
            on_step(len(losses), losses[-1])

            previous, w = w, soft_threshold(ahead - rate * gradient, threshold)
            step, velocity = w - ahead, w - previous
            converged = bool((step.abs() <= negligible).all())
            run_up = 0 if velocity.dot(step / rate) < 0 else run_up + 1  # uphill: drop the momentum
            ahead = w + run_up / (run_up + 3) * velocity
        return Solution(w[None], bias[None], Fit(converged, losses))


def _gram_product(x: Tensor) -> Product:
    """v ↦ XᵀX v. With few columns, XᵀX is worked out once, and the rows are not read again."""
    rows, columns = x.shape
    if columns > min(rows, _MOST_COLUMNS_FOR_GRAM):
        return lambda v: (x @ v) @ x
    gram = x.T @ x
    return lambda v: gram @ v


def _steepest(product: Product, x: Tensor) -> float:
    """The greatest curvature in any direction. Multiplying again and again turns v that way."""
    v = arange(1, x.shape[1] + 1, dtype=x.dtype, backend=x.backend).sin()  # any irregular start
    for _ in range(30):
        v = product(v / (v.norm().item() or 1.0))
    return 1.05 * max(float(v.norm().item()), 1.0)
