"""Damped Newton-CG for a linear classifier's cross-entropy plus ½ α ‖W‖².

In the shapes, N is the rows, F the features and K the outputs. The bias is the last row of W.
"""

from collections.abc import Callable

from pyneuro.autograd import Tensor, ops
from pyneuro.models.fitting.conjugate_gradients import conjugate_gradients
from pyneuro.models.fitting.convex import Fit, Solution, StepCallback
from pyneuro.models.fitting.design_matrix import DesignMatrix

MAX_STEPS = 100
_LOGIT_TOLERANCE = 1e-6  # the fit has converged once no logit changes by this much
_LOSS_TOLERANCE = 1e-12  # a change in the loss per row that may be no more than rounding
_MIN_DAMPING = 1e-4
_MAX_SMALL_SIZE = 4096  # weights, up to which accurate Newton steps are cheap


def minimize_cross_entropy(
    x: Tensor,
    targets: Tensor,
    alpha: float,
    loss: Callable[[Tensor], Tensor],
    probabilities: Callable[[Tensor], Tensor],
    on_step: StepCallback,
) -> Solution:
    """Step to the minimum of the objective's quadratic approximation, and repeat.

    ``targets`` (N, K) is one-hot. ``loss`` and ``probabilities`` take logits (N, K).
    """
    design, squares = DesignMatrix(x), x * x
    penalty = x.new_full((x.shape[1] + 1, 1), alpha)
    penalty[-1] = 0.0

    def compute_objective(w: Tensor, logits: Tensor) -> float:
        return float((loss(logits) + (penalty * w * w).sum() / 2).item()) / len(x)

    def compute_hessian_diagonal(p: Tensor) -> Tensor:
        variance = p * (1 - p)
        return ops.cat([squares.T @ variance, variance.sum(0, keepdim=True)])

    w, logits = x.new_zeros(len(penalty), targets.shape[1]), x.new_zeros(targets.shape)
    # Among K classes p starts at 1/K, where the curvature is so low that Newton's step is about K
    # times too long. Levenberg–Marquardt damping adds curvature, and decays as the fit improves.
    damping: float = targets.shape[1] // 10  # with few classes, the line search suffices
    damping_scale = compute_hessian_diagonal(probabilities(logits))
    losses, converged = [compute_objective(w, logits)], False
    while len(losses) <= MAX_STEPS and not converged:
        p = probabilities(logits)
        gradient = design.multiply_transposed(p - targets) + penalty * w  # Σ (p − y) x + α w
        ridge = penalty + damping * damping_scale
        preconditioner = _Preconditioner(design, p, compute_hessian_diagonal(p) + ridge)
        step = _solve_newton_step(design, p, ridge, preconditioner, gradient)
        move = design.multiply(step)
        is_negligible = move.abs().max().item() < _LOGIT_TOLERANCE
        converged = is_negligible and damping == 0
        damping = 0 if is_negligible or damping < _MIN_DAMPING else damping / 3
        # Backtracking line search: far from the minimum, the full step may raise the objective.
        max_objective = losses[-1] + _LOSS_TOLERANCE
        while (reached := compute_objective(w + step, logits + move)) > max_objective:
            step, move, damping = step / 2, move / 2, damping * 2
        w, logits = w + step, logits + move
        losses.append(reached)
        on_step(len(losses) - 1, reached)
        if alpha == 0 and losses[-2] - reached < _LOSS_TOLERANCE and move.abs().max() > 0.1:
            break  # long steps that gain nothing: classes are separable, and there is no minimum
    return Solution(w[:-1].T, w[-1], Fit(converged, losses[1:]))


class _Preconditioner:
    """A change of variables s = T u, in which the Hessian Tᵀ H T is close to the identity.

    For each class, it centres and scales the features by their mean and variance under the row
    weights p (1 − p). ``diagonal`` (F + 1, K) is that of H.
    """

    def __init__(self, design: DesignMatrix, p: Tensor, diagonal: Tensor) -> None:
        bias_curvature = diagonal[-1]  # (K,)
        weighted_sums = design.multiply_transposed(p * (1 - p))
        self._means = ops.where(bias_curvature > 0, weighted_sums / bias_curvature, 0.0)
        self._means[-1] = 0.0
        # The floor is for a variance that cancellation has left with no correct digits.
        variances = (diagonal - self._means * weighted_sums).maximum(1e-8 * diagonal)
        self._scales = ops.where(variances > 0, variances.rsqrt(), 0.0)

    def apply(self, flat: Tensor) -> Tensor:
        """T u, from a flat vector to (F + 1, K)."""
        step = self._scales * flat.view(self._scales.shape)
        step[-1] -= (self._means * step).sum(0)
        return _center_classes(step)

    def apply_transposed(self, gradient: Tensor) -> Tensor:
        """Tᵀ g, from (F + 1, K) to a flat vector."""
        gradient = _center_classes(gradient)
        return (self._scales * (gradient - self._means * gradient[-1])).flatten()


def _center_classes(w: Tensor) -> Tensor:
    """Adding the same to every class changes no softmax, so exclude that direction."""
    return w - w.mean(1, keepdim=True) if w.shape[1] > 1 else w


def _solve_newton_step(
    design: DesignMatrix,
    p: Tensor,
    ridge: Tensor,
    preconditioner: _Preconditioner,
    gradient: Tensor,
) -> Tensor:
    """Solve (H + ridge) s = −g inexactly, since the next step corrects the remainder."""

    def multiply_by_hessian(flat: Tensor) -> Tensor:
        v = preconditioner.apply(flat)
        change_in_p = design.multiply(v).mul_(p)  # (N, K)
        change_in_p -= p * change_in_p.sum(1, keepdim=True)  # for K = 1, p (1 − p) times the move
        return preconditioner.apply_transposed(design.multiply_transposed(change_in_p) + ridge * v)

    b = -preconditioner.apply_transposed(gradient)
    is_small = len(b) <= _MAX_SMALL_SIZE
    squared_tolerance = (1e-3 if is_small else 0.1) ** 2 * b.dot(b).item()
    iterates = conjugate_gradients(multiply_by_hessian, b, reorthogonalize=is_small)
    for solution, residual in iterates:  # noqa: B007
        if residual.dot(residual).item() <= squared_tolerance:
            break
    return preconditioner.apply(solution)
