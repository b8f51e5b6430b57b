"""The plain loops that define convolution: by hand, and against the matrix products."""

import doctest

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pyneuro as pn
from pyneuro.backends.python import convolution as plain
from pyneuro.backends.python.convolution import Spacing
from pyneuro.nn import functional as F
from tests.nn.oracle import assert_close, normal

spacings = st.builds(Spacing, st.integers(1, 3), st.integers(0, 5), st.integers(1, 3))


def test_the_example_in_the_docstring():
    assert doctest.testmod(plain) == (0, 1)


def test_a_convolution_by_hand():
    # The padded signal is 0 1 2 3 0, and its windows are (0, 1) and (2, 3).
    x, weight, spacing = [[1.0, 2.0, 3.0]], [[[10.0, 1.0]]], Spacing(stride=2, padding=1)
    assert plain.conv1d(x, weight, [0.5], spacing) == [[1.5, 23.5]]
    grads = plain.conv1d_backward(x, weight, spacing, [[1.0, 2.0]])
    assert grads == ([[1, 20, 2]], [[[4, 7]]], [3])


def test_a_transposed_convolution_by_hand():
    # 1 · (10, 0, 1) and, one place later, 2 · (10, 0, 1).
    x, weight, spacing = [[1.0, 2.0]], [[[10.0, 1.0]]], Spacing(dilation=2)
    assert plain.conv_transpose1d(x, weight, [0.5], spacing) == [[10.5, 20.5, 1.5, 2.5]]
    grads = plain.conv_transpose1d_backward(x, weight, spacing, [[1.0, 2.0, 3.0, 4.0]])
    assert grads == ([[13, 24]], [[[5, 11]]], [10])


def by_definition(name, x, weight, bias, grad, groups, spacing, **extra):
    """y and the gradients of x, W and b, worked out for each example and group of channels."""
    forward, backward = getattr(plain, name), getattr(plain, f"{name}_backward")
    y, grad_x, grad_weight, grad_bias = map(np.zeros_like, (grad, x, weight, bias))
    for example, group in np.ndindex(len(x), groups):
        ins, filters, outs = (
            slice(group * count // groups, (group + 1) * count // groups)
            for count in (x.shape[1], len(weight), len(bias))
        )
        inputs = x[example, ins].tolist(), weight[filters].tolist()
        found = forward(*inputs, bias[outs].tolist(), spacing, **extra)
        assert np.shape(found) == y[example, outs].shape
        y[example, outs] = found
        grads = backward(*inputs, spacing, grad[example, outs].tolist())
        grad_x[example, ins] = grads[0]
        grad_weight[filters] += grads[1]
        grad_bias[outs] += grads[2]
    return y, grad_x, grad_weight, grad_bias


@pytest.mark.parametrize("name", ["conv1d", "conv_transpose1d"])
def test_the_matrix_products_equal_the_definition(backend, name):
    @settings(max_examples=60)
    @given(spacings, st.integers(1, 4), st.integers(1, 11), st.integers(1, 2), st.integers(0, 2))
    def check(spacing, taps, length, groups, end):
        span = (taps - 1) * spacing.dilation + 1
        if name == "conv1d":
            assume(length + 2 * spacing.padding >= span)
            weight, extra = normal(6, 4 // groups, taps), {}
        else:
            assume((length - 1) * spacing.stride + span > 2 * spacing.padding)
            weight = normal(4, 6 // groups, taps)
            extra = {"output_padding": end % max(spacing.stride, spacing.dilation)}
        arrays = normal(2, 4, length, seed=1), weight, normal(6)
        tensors = [pn.tensor(array, requires_grad=True) for array in arrays]
        y = getattr(F, name)(*tensors, groups=groups, **spacing._asdict(), **extra)
        grad = normal(*y.shape, seed=2)
        y.backward(pn.tensor(grad))

        expected = by_definition(name, *arrays, grad, groups, spacing, **extra)
        for fast, defined in zip([y, *(t.grad for t in tensors)], expected, strict=True):
            assert_close(fast, defined, 1e-12)

    check()
