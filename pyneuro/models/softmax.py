"""Softmax regression: a linear model for any number of classes."""

from typing import Unpack

from pyneuro.autograd import Tensor
from pyneuro.models.fitting.convex import ConvexModel, Solution, StepCallback
from pyneuro.models.fitting.newton import minimize_cross_entropy
from pyneuro.nn import functional as F
from pyneuro.nn.layer import Placement


class SoftmaxRegression(ConvexModel):
    """Rows (N, F) to logits z = W x + b, (N, classes). The probabilities are softmax(z).

    ``fit`` takes class numbers from 0 up, and minimises Σ −log p(y) + ½ α ‖W‖².
    """

    def __init__(
        self, features: int, classes: int, alpha: float = 1.0, **placement: Unpack[Placement]
    ) -> None:
        if classes < 2:
            raise ValueError(f"SoftmaxRegression: classes is {classes}; give 2 or more")
        super().__init__(features, classes, alpha, **placement)

    def solve(self, x: Tensor, y: Tensor, on_step: StepCallback) -> Solution:
        labels, last = y.long(), self.out_features - 1
        if ((labels != y) | (labels < 0) | (labels > last)).any():
            raise ValueError(
                f"SoftmaxRegression.fit: got targets from {y.min().item()} to {y.max().item()}; "
                f"give whole numbers from 0 to {last}"
            )
        targets = F.one_hot(labels, self.out_features).double()  # (N, classes)
        if 0 in (counts := targets.sum(0).tolist()):
            raise ValueError(
                f"SoftmaxRegression.fit: no row has class {counts.index(0)}, so its bias would "
                "fall for ever; give a row of every class"
            )
        return minimize_cross_entropy(
            x,
            targets,
            self.alpha,
            loss=lambda z: F.cross_entropy(z, labels, reduction="sum"),
            probabilities=lambda z: z.softmax(1),
            on_step=on_step,
        )
