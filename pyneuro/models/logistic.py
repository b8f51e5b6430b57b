"""Logistic regression: a linear model for two classes."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.models.fitting.convex import ConvexModel, Solution, StepCallback
from pyneuro.models.fitting.newton import minimize_cross_entropy
from pyneuro.nn import functional as F
from pyneuro.nn.layer import Placement


class LogisticRegression(ConvexModel):
    """Rows (N, F) to logits z = w·x + b, (N,). The probability of class 1 is σ(z).

    ``fit`` takes targets of 0 and 1, and minimises Σ −log p(y) + ½ α ‖w‖². Without the penalty,
    classes that a plane can separate have no minimum.
    """

    def __init__(self, features: int, alpha: float = 1.0, **placement: Unpack[Placement]) -> None:
        super().__init__(features, 1, alpha, **placement)

    def solve(self, x: Tensor, y: Tensor, on_step: StepCallback) -> Solution:
        targets = y.double()[:, None]  # (N, 1)
        zeros, ones = int((targets == 0).sum()), int((targets == 1).sum())
        if not zeros or not ones or zeros + ones < len(y):
            raise ValueError(
                f"LogisticRegression.fit: of {len(y)} targets, {zeros} are 0 and {ones} are 1; "
                "give some of each and nothing else, or use SoftmaxRegression for more classes"
            )
        return minimize_cross_entropy(
            x,
            targets,
            self.alpha,
            loss=lambda z: F.binary_cross_entropy_with_logits(z, targets, reduction="sum"),
            probabilities=Tensor.sigmoid,
            on_step=on_step,
        )
