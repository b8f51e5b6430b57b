"""Normalising each example over its last axes."""

import math
from collections.abc import Sequence

import numpy as np

from pyneuro.autograd import raw
from pyneuro.autograd.checks import check_shape, float_backend_of
from pyneuro.autograd.graph import Grads, needs_grad, record, wrap
from pyneuro.autograd.shapes import as_ints
from pyneuro.backends import Array, run
lazy from pyneuro.autograd.tensor import Tensor


class _Layout:
    """The kernels see a matrix with one example a row, and parameters that are vectors."""

    def __init__(
        self, name: str, input: Tensor, features: int | Sequence[int], *parameters: Tensor | None
    ) -> None:
        self.backend = float_backend_of(name, input, *parameters)
        self.shape, self.dtype = input.shape, input.dtype
        self.features = as_ints(name, (features,))
        if not self.features or self.shape[-len(self.features) :] != self.features:
            raise RuntimeError(
                f"{name}: the input's shape {self.shape} must end with "
                f"normalized_shape {self.features}"
            )
        for role, parameter in zip(("the weight", "the bias"), parameters, strict=False):
            check_shape(name, role, parameter, self.features)
        self.matrix = math.prod(self.shape[: -len(self.features)]), math.prod(self.features)

    def rows(self, x: Array) -> Array:
        """An array of the input's shape, as that matrix."""
        return raw.dense_rows(self.backend, raw.reshape(self.backend, x, self.matrix))

    def vector(self, parameter: Tensor | None) -> Array | None:
        """A parameter's values."""
        if parameter is None:
            return None
        return raw.contiguous(self.backend, parameter._array).reshape(self.matrix[1])

    def new_rows(self) -> Array:
        """Room for a result."""
        return self.backend.empty(self.matrix, self.dtype)

    def new_vector(self, needed: bool) -> Array | None:
        """Room for a parameter's gradient."""
        return self.backend.empty(self.matrix[1:], self.dtype) if needed else None

    def restore(self, grad_x: Array, *vectors: Array | None) -> Grads:
        """The gradients in the shapes of the input and the parameters."""
        others = (None if grad is None else grad.reshape(self.features) for grad in vectors)
        return grad_x.reshape(self.shape), *others


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x − mean) / √(variance + eps) · weight + bias."""
    layout = _Layout("layer_norm", input, normalized_shape, weight, bias)
    backend, x, gain = layout.backend, layout.rows(input._array), layout.vector(weight)
    y = layout.new_rows()
    run(backend.kernels.layer_norm, x, gain, layout.vector(bias), float(eps), y)
    weight_needs_grad, bias_needs_grad = needs_grad(weight), needs_grad(bias)

    def backward(grad: Array) -> Grads:
        grad_x = layout.new_rows()
        grad_weight = layout.new_vector(weight_needs_grad)
        grad_bias = layout.new_vector(bias_needs_grad)
        kernel = backend.kernels.layer_norm_backward
        run(kernel, x, gain, float(eps), layout.rows(grad), grad_x, grad_weight, grad_bias)
        return layout.restore(grad_x, grad_weight, grad_bias)

    out = wrap(y.reshape(layout.shape), backend)
    return record("layer_norm", out, (input, weight, bias), backward, (input, weight), fresh=True)


def rms_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """x / √(mean(x²) + eps) · weight. By default eps is the precision of the dtype."""
    layout = _Layout("rms_norm", input, normalized_shape, weight)
    backend, x, gain = layout.backend, layout.rows(input._array), layout.vector(weight)
    guard = float(np.finfo(x.dtype).eps if eps is None else eps)
    y = layout.new_rows()
    run(backend.kernels.rms_norm, x, gain, guard, y)
    weight_needs_grad = needs_grad(weight)

    def backward(grad: Array) -> Grads:
        grad_x, grad_weight = layout.new_rows(), layout.new_vector(weight_needs_grad)
        kernel = backend.kernels.rms_norm_backward
        run(kernel, x, gain, guard, layout.rows(grad), grad_x, grad_weight)
        return layout.restore(grad_x, grad_weight)

    out = wrap(y.reshape(layout.shape), backend)
    return record("rms_norm", out, (input, weight), backward, (input, weight), fresh=True)
