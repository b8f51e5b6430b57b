"""Cross-entropy against class labels."""

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, check_dtype, check_probability, float_backend_of
from pyneuro.autograd.dtypes import int64
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.backends import Array, Binary, Reduction, run
lazy from pyneuro.autograd.tensor import Tensor


def class_cross_entropy(
    logits: Tensor,
    targets: Tensor,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """−ln softmax(logits)[target] for logits (N, C) and labels (N,).

    The mean is over the rows that are not ignored, and is 0 if there are none.
    """
    name = "cross_entropy"
    float_backend_of(name, logits)
    backend = backend_of(name, logits, targets)
    check_dtype(name, "the class labels", targets, int64)
    check_probability(name, "label_smoothing", label_smoothing)
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    labels, dtype = targets._array, logits._array.dtype
    if logits._array.ndim != 2 or labels.shape != logits._array.shape[:1]:
        raise ValueError(
            f"{name}: expected logits (N, C) and labels (N,), "
            f"got {logits.shape} and {targets.shape}"
        )
    z, smoothing = raw.dense_rows(backend, logits._array), float(label_smoothing)
    loss, count = backend.empty(labels.shape, dtype), backend.empty((), dtype)
    run(backend.kernels.cross_entropy, z, labels, ignore_index, smoothing, loss, count)
    if reduction != "none":
        losses, loss = loss, backend.empty((), dtype)
        run(backend.kernels.reduce, Reduction.SUM, losses[None, :, None], loss[None, None])
    if reduction == "mean":
        run(backend.kernels.binary, Binary.DIV, loss, count, loss)

    def backward(grad: Array) -> Grads:
        if reduction == "mean":
            grad = raw.div(backend, grad, count)
        grad_z = backend.empty(z.shape, dtype)
        kernel = backend.kernels.cross_entropy_backward
        run(kernel, z, labels, ignore_index, smoothing, raw.expand(grad, labels.shape), grad_z)
        return (grad_z,)

    return record(name, wrap(loss, backend), (logits,), backward, (logits, targets), fresh=True)
