"""A fused linear kernel gives the very bits of the separate kernels that it stands for."""

import pytest

from pyneuro.backends import Activation, Binary
from tests.kernels.cases.activations import activation, activation_backward
from tests.kernels.cases.elementwise import binary
from tests.kernels.cases.linear import linear, linear_backward
from tests.kernels.draw import FLOATS, Draw
from tests.kernels.running import assert_near, naming, run

SIZES = [(1, 9, 5), (3, 17, 33), (7, 5, 3), (13, 19, 17)]

pytestmark = [
    pytest.mark.parametrize("dtype", FLOATS, ids=str),
    pytest.mark.parametrize("kind", Activation, ids=lambda kind: kind.name),
]


def assert_same_bits(backend, fused, separate, *outputs):
    with naming(fused):
        got, expected = run(backend, fused), run(backend, separate)
        for output in outputs:
            assert_near("the fused result", got(output), expected(output), 0)


def test_forward(any_backend, kind, dtype):
    draw = Draw(0, dtype)
    for m, k, n in SIZES:
        layer = draw.normal(m, k), draw.weights(n, k), draw.normal(n)
        residual, out, activated = draw.normal(m, n), draw.blank(m, n), draw.blank(m, n)
        separate = (
            linear(*layer, out, None, None, None)
            .then(binary(Binary.ADD, out, residual, out))
            .then(activation(kind, out, activated))
        )
        fused = linear(*layer, out, residual, kind, activated)
        assert_same_bits(any_backend, fused, separate, out, activated)


def test_backward(any_backend, kind, dtype):
    draw = Draw(0, dtype)
    for m, n, k in SIZES:
        saved, grad_x = draw.normal(m, k), draw.blank(m, k)
        args = draw.normal(m, k), draw.weights(n, k), draw.normal(m, n), grad_x, None, None
        separate = linear_backward(*args, None, None).then(
            activation_backward(kind, saved, grad_x, grad_x)
        )
        assert_same_bits(any_backend, linear_backward(*args, kind, saved), separate, grad_x)
