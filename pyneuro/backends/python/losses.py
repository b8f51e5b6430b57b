"""Cross-entropy: how surprised the model is by the right answer."""

from pyneuro.backends.contract import Array, Out
from pyneuro.backends.python.elementwise import scaled, subtract
from pyneuro.backends.python.lists import Vector, store
from pyneuro.backends.python.softmax import log_softmax, softmax


def one_hot(target: int, classes: int, smoothing: float) -> Vector:
    """The label y: 1 at the target and 0 elsewhere, with a share ε spread over every class."""
    label = [smoothing / classes] * classes
    label[target] += 1 - smoothing
    return label


def cross_entropy(logits: Vector, label: Vector) -> float:
    """L = −Σ_k y_k ln p_k, where p = softmax(z). For a one-hot label this is −ln p_target."""
    log_probs = log_softmax(logits)
    loss = 0.0
    for y, log_p in zip(label, log_probs, strict=True):
        if y != 0:  # 0 · ln 0 counts as 0: ruling out a wrong class costs nothing
            loss -= y * log_p
    return loss


def cross_entropy_backward(logits: Vector, label: Vector, grad_loss: float) -> Vector:
    """∂L/∂z = p − y, the prediction minus the truth, times the gradient of this loss."""
    probs = softmax(logits)
    error = subtract(probs, label)
    return scaled(grad_loss, error)


# The same, for arrays.


def cross_entropy_kernel(
    logits: Array, targets: Array, ignore: int, smoothing: float, losses: Out, count: Out
) -> None:
    rows, classes = logits.shape
    counted = _counted_targets(targets, ignore, classes)
    row_losses = [0.0] * rows
    for i, target in counted.items():
        row_losses[i] = cross_entropy(logits[i].tolist(), one_hot(target, classes, smoothing))
    store(losses, row_losses)
    store(count, max(1, len(counted)))


def cross_entropy_backward_kernel(
    logits: Array, targets: Array, ignore: int, smoothing: float, grad: Array, out: Out
) -> None:
    rows, classes = logits.shape
    grad_logits = [[0.0] * classes for _ in range(rows)]
    for i, target in _counted_targets(targets, ignore, classes).items():
        label = one_hot(target, classes, smoothing)
        grad_logits[i] = cross_entropy_backward(logits[i].tolist(), label, grad.item(i))
    store(out, grad_logits)


def _counted_targets(targets: Array, ignore: int, classes: int) -> dict[int, int]:
    """The target of each row that is not ignored, by row number."""
    counted = {i: target for i, target in enumerate(targets.tolist()) if target != ignore}
    for target in counted.values():
        if not 0 <= target < classes:
            raise IndexError(
                f"cross_entropy: target {target} is out of range for {classes} classes"
            )
    return counted
