"""What the convex models share: one linear layer, a penalty, and a ``fit`` that checks its data.

In the shapes, N is the rows, F the features and K the outputs.
"""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple, Unpack

from pyneuro.autograd import Tensor, no_grad
from pyneuro.nn import Linear, init
from pyneuro.nn.layer import Placement

type StepCallback = Callable[[int, float], None]
"""Receives the number of steps so far, and the objective per row."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached the minimum."""


class Fit(NamedTuple):
    """How a fit went. ``losses`` has the objective, per row, after each step."""

    converged: bool
    losses: list[float]


class Solution(NamedTuple):
    """A solver's weights (K, F) and biases (K,), and how it came by them."""

    weight: Tensor
    bias: Tensor
    fit: Fit


class ConvexModel(Linear):
    """A linear layer whose loss is bowl-shaped, so that where it starts makes no difference."""

    def __init__(
        self, features: int, outputs: int, alpha: float, **placement: Unpack[Placement]
    ) -> None:
        if not 0 <= alpha < math.inf:
            raise ValueError(f"{type(self).__name__}: alpha is {alpha}; give a number of 0 or more")
        super().__init__(features, outputs, **placement)
        self.alpha = alpha

    def reset_parameters(self) -> None:
        """Start from zero: there is no symmetry for random weights to break."""
        for parameter in self.parameters():
            init.zeros_(parameter)

    def forward(self, input: Tensor) -> Tensor:
        """Rows (N, F) to (N, K), or to (N,) if there is one output."""
        outputs = super().forward(input)
        return outputs.squeeze(-1) if self.out_features == 1 else outputs

    def fit(self, x: Tensor, y: Tensor, *, on_step: StepCallback | None = None) -> Fit:
        """Set the weights to the minimum for rows x (N, F) and targets y (N,).

        The model takes x's float type. If the minimum is not reached, that is a warning.
        ``on_step(step, loss)`` is called after each step of the solver.
        """
        self._check(x, y)
        if x.is_floating_point():
            self.to(dtype=x.dtype)
        with no_grad():
            # Centred columns are independent of the bias, which makes every solver's job easier.
            # A constant column must come out as exact zeros, and its mean may be off by rounding.
            centred = x.double() - x[0].double()
            shift = centred.mean(0)
            centred -= shift
            weight, bias, fit = self.solve(centred, y, on_step or (lambda step, loss: None))
            bias = bias - weight @ (x[0].double() + shift)
            self.load_state_dict({"weight": weight, "bias": bias})
        if not fit.converged:
            warnings.warn(
                f"{type(self).__name__} did not converge in {len(fit.losses):,} steps, so its "
                f"coefficients are not final; a greater alpha than {self.alpha:g} would settle it",
                ConvergenceWarning,
                stacklevel=2,
            )
        return fit

    def solve(self, x: Tensor, y: Tensor, on_step: StepCallback) -> Solution:
        """Minimise the model's objective, given float64 columns whose means are zero."""
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"features={self.in_features}, outputs={self.out_features}, alpha={self.alpha:g}"

    def _check(self, x: Tensor, y: Tensor) -> None:
        name = f"{type(self).__name__}.fit"
        if not isinstance(x, Tensor) or not isinstance(y, Tensor):
            raise TypeError(
                f"{name}: got {type(x).__name__} and {type(y).__name__}; "
                "give tensors, which pn.tensor makes from arrays and lists"
            )
        if y.ndim != 1 or len(y) == 0 or x.shape != (len(y), self.in_features):
            raise ValueError(
                f"{name}: got x of shape {x.shape} and y of shape {y.shape}; "
                f"give (rows, {self.in_features}) and (rows,), with at least one row"
            )
        for label, values in (("x", x), ("y", y)):
            if not values.isfinite().all():
                raise ValueError(f"{name}: {label} holds NaN or infinity; fill or drop those rows")
