"""Turning scores into probabilities along an axis."""

from collections.abc import Callable

from pyneuro.autograd import raw
from pyneuro.autograd.checks import backend_of, float_backend_of
from pyneuro.autograd.dtypes import DType
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.autograd.shapes import as_axis
from pyneuro.backends import Array, run
lazy from pyneuro.autograd.tensor import Tensor


def _by_rows(
    name: str,
    input: Tensor,
    dim: int,
    kernel: Callable[[Array, Array], None],
    backward_kernel: Callable[[Array, Array, Array], None],
) -> Tensor:
    backend, shape = float_backend_of(name, input), input.shape
    axis = as_axis(name, dim, len(shape))
    scores = raw.rows(backend, input._array, axis)
    result = backend.empty(scores.shape, scores.dtype)
    run(kernel, scores, result)
    out = wrap(raw.from_rows(backend, result, shape, axis), backend)

    def backward(grad: Array) -> Grads:
        grad_scores = backend.empty(result.shape, result.dtype)
        run(backward_kernel, result, raw.rows(backend, grad, axis), grad_scores)
        return (raw.from_rows(backend, grad_scores, shape, axis),)

    return record(name, out, (input,), backward, saved=(out,), fresh=True)


def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """p_k = exp(z_k) / Σ_j exp(z_j). Scores that are all −∞ give zeros."""
    kernels = backend_of("softmax", input).kernels
    scores = input if dtype is None else input.to(dtype)
    return _by_rows("softmax", scores, dim, kernels.softmax, kernels.softmax_backward)


def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """ln p_k = z_k − ln Σ_j exp(z_j), which stays accurate where p_k would round to 0."""
    kernels = backend_of("log_softmax", input).kernels
    scores = input if dtype is None else input.to(dtype)
    return _by_rows("log_softmax", scores, dim, kernels.log_softmax, kernels.log_softmax_backward)
