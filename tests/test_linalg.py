"""Lp norms and matrix norms."""

import math

import numpy as np
import pytest

import pyneuro as pn
from pyneuro import linalg
from tests.nn.oracle import assert_close, check_function, normal

pytestmark = pytest.mark.usefixtures("backend")
POWERS = [0.5, 1, 1.5, 2, 3, -1, -2.5, math.inf, -math.inf]


def linalg_of(lib):
    return linalg if lib is pn else lib.linalg


@pytest.mark.parametrize("p", POWERS)
@pytest.mark.parametrize("axes", [(), (1,), ((0, 2), True)], ids=str)
def test_vector_norms_match_pytorch(torch, p, axes):
    def norms(lib, x):
        return linalg_of(lib).vector_norm(x, p, *axes), x.norm(p, *axes)

    check_function(torch, norms, normal(2, 3, 4))


@pytest.mark.parametrize("order", [None, "fro", 1, -1, math.inf, -math.inf])
def test_matrix_norms_match_pytorch(torch, order):
    def norms(lib, x):
        norm = linalg_of(lib).norm
        return norm(x[0], order), norm(x, order, (2, 0), True), norm(x), norm(x, 3, -1)

    check_function(torch, norms, normal(2, 3, 4))


@pytest.mark.parametrize("p", [0, *POWERS])
def test_special_values_match_pytorch(torch, p):
    rows = [[0, 0], [0, -2], [math.inf, 1], [-math.inf, 0], [math.inf, math.inf], [math.nan, 1]]
    ours = linalg.vector_norm(pn.tensor(rows), p, 1)
    np.testing.assert_allclose(ours.tolist(), torch.linalg.vector_norm(torch.tensor(rows), p, 1))


@pytest.mark.parametrize("p", [0, *POWERS])
def test_the_slope_at_a_zero_is_zero(p):
    x = pn.tensor([[0.0, 0.0], [0.0, -2.0]], requires_grad=True)
    linalg.vector_norm(x, p, dim=1).sum().backward()
    assert_close(x.grad, [[0, 0], [0, -1 if p > 0 else 0]])


@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e20])
def test_a_high_power_neither_overflows_nor_vanishes(scale):
    x = pn.tensor([30 * scale, -40 * scale], requires_grad=True)
    (size := x.norm(100)).backward()
    assert_close(size / scale, 40)
    assert_close(x.grad, [0, -1])


def test_dtype_and_empty_input():
    assert linalg.vector_norm(pn.tensor([3e20, 4e20]), dtype=pn.float64).item() == pytest.approx(
        5e20
    )
    assert linalg.vector_norm(pn.ones(2, 0), 3, 1).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: linalg.norm(pn.ones(2, 2), 2), "ord=2 is not supported.*vector_norm"),
        (lambda: linalg.norm(pn.ones(2, 2, 2), 1), "expected two axes"),
        (lambda: linalg.norm(pn.ones(2), "fro"), "for matrices"),
        (lambda: linalg.vector_norm(pn.ones(2), "fro"), "must be a number"),
        (lambda: linalg.vector_norm(pn.ones(0), -1), "no entries"),
        (lambda: linalg.vector_norm(pn.tensor([1, 2])), "float tensor"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((IndexError, RuntimeError, TypeError, ValueError), match=message):
        mistake()
