"""Dropout: the one differentiable operation that draws random numbers."""

from pyneuro.autograd import raw
from pyneuro.autograd.checks import check_probability, float_backend_of
from pyneuro.autograd.generator import draw_dropout_key
from pyneuro.autograd.graph import Grads, record, wrap
from pyneuro.backends import Array, run
lazy from pyneuro.autograd.tensor import Tensor


def dropout(input: Tensor, p: float = 0.5, training: bool = True) -> Tensor:
    """Zero each entry with probability p, and divide the rest by 1 − p to keep the mean."""
    check_probability("dropout", "p", p)
    if p == 0 or not training:
        return input
    backend = float_backend_of("dropout", input)
    key = draw_dropout_key(backend, input.numel())

    def drop(x: Array) -> Array:  # the key gives the same mask again, so none is stored
        out = backend.empty(x.shape, x.dtype)
        run(backend.kernels.dropout, raw.contiguous(backend, x), float(p), key, out)
        return out

    def backward(grad: Array) -> Grads:
        return (drop(grad),)

    return record("dropout", wrap(drop(input._array), backend), (input,), backward, (), fresh=True)
