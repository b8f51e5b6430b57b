"""The affine map at the heart of every layer."""

import math

from pyneuro.autograd import raw
from pyneuro.autograd.checks import check_shape, float_backend_of
from pyneuro.autograd.graph import Grads, needs_grad, record, wrap
from pyneuro.backends import Array, Backend, run
lazy from pyneuro.autograd.tensor import Tensor


def dense_or_none(backend: Backend, vector: Tensor | None) -> Array | None:
    """The array of an optional bias or gain, as the kernels want it."""
    return None if vector is None else raw.dense_rows(backend, vector._array)


def linear_gradients(
    backend: Backend, x: Array, weight: Array, grad: Array, needed: tuple[bool, bool, bool]
) -> tuple[Array | None, Array | None, Array | None]:
    """The gradients of the matrix x, the weight and the bias, as far as they are ``needed``."""
    dtype = grad.dtype
    grad_x = backend.empty(x.shape, dtype) if needed[0] else None
    grad_weight = backend.empty(weight.shape, dtype) if needed[1] else None
    grad_bias = backend.empty(weight.shape[:1], dtype) if needed[2] else None
    if any(needed):
        kernel = backend.kernels.linear_backward
        run(kernel, x, weight, grad, grad_x, grad_weight, grad_bias, None, None)
    return grad_x, grad_weight, grad_bias


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """y = x Wᵀ + b, for x of shape (…, k), W of shape (n, k) and b of shape (n,)."""
    backend = float_backend_of("linear", input, weight, bias)
    x, w = input._array, weight._array
    shape = x.shape
    if w.ndim != 2 or shape[-1:] != w.shape[1:]:
        raise RuntimeError(
            f"linear: an input of shape {shape} cannot be multiplied by a weight of shape "
            f"{w.shape}; expected (…, in_features) and (out_features, in_features)"
        )
    check_shape("linear", "the bias", bias, w.shape[:1])
    if x.ndim != 2:
        x = raw.reshape(backend, x, (math.prod(shape[:-1]), shape[-1]))
    y = backend.empty((len(x), len(w)), x.dtype)
    run(backend.kernels.linear, x, w, dense_or_none(backend, bias), y, None, None, None)
    out = wrap(y if len(shape) == 2 else y.reshape(*shape[:-1], len(w)), backend)
    needed = needs_grad(input), needs_grad(weight), needs_grad(bias)

    def backward(grad: Array) -> Grads:
        grad_x, grad_w, grad_b = linear_gradients(backend, x, w, raw.rows(backend, grad), needed)
        return None if grad_x is None else grad_x.reshape(shape), grad_w, grad_b

    saved = (weight if needed[0] else None, input if needed[1] else None)
    return record("linear", out, (input, weight, bias), backward, saved, fresh=True)
