"""Pooling against PyTorch."""

import numpy as np
import pytest

import pyneuro as pn
from tests.nn.oracle import check_layer, normal

WINDOWS = [(2,), (3, 1), (3, 2, 1), (2, 2, 1), (2, 3), (7,)]
LAYERS = [(name, window) for name in ("MaxPool1d", "AvgPool1d") for window in WINDOWS]
LAYERS += [(f"Adaptive{kind}Pool1d", (size,)) for kind in ("Max", "Avg") for size in (1, 3, 9)]


@pytest.mark.parametrize(("name", "arguments"), LAYERS, ids=str)
def test_values_and_gradients(name, arguments, backend, torch):
    for x in (normal(2, 3, 7), normal(2, 7), np.ones((1, 1, 7))):  # the last is all ties
        check_layer(torch, lambda lib: getattr(lib.nn, name)(*arguments), x)


@pytest.mark.parametrize(
    ("arguments", "shape", "message"),
    [
        ((5,), (1, 4), "must fit"),
        ((2, 1, 2), (1, 4), "twice that padding"),
        ((2, 0), (1, 4), "stride must be at least 1"),
        ((2,), (1, 1, 4, 4), r"\(N, C, L\)"),
    ],
)
def test_mistakes_are_named(arguments, shape, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        pn.nn.MaxPool1d(*arguments)(pn.ones(shape))


def test_an_unsupported_argument_raises():
    with pytest.raises(TypeError, match="ceil_mode"):
        pn.nn.MaxPool1d(2, ceil_mode=True)
