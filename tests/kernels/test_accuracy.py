"""The fast backends' own exp, log and the like are right to a few units in the last place."""

from functools import cache

import numpy as np
import pytest

from pyneuro.backends import Activation, Binary, Unary, find_backend
from tests.kernels.cases.activations import activation
from tests.kernels.cases.elementwise import binary, unary
from tests.kernels.draw import FLOAT64, FLOATS
from tests.kernels.memory import poisoned
from tests.kernels.running import assert_near, run

ULPS = {
    "exp": (unary, Unary.EXP, 3),
    "expm1": (unary, Unary.EXPM1, 4),
    "log": (unary, Unary.LOG, 3),
    "log1p": (unary, Unary.LOG1P, 4),
    "erf": (unary, Unary.ERF, 4),
    "sin": (unary, Unary.SIN, 4),
    "cos": (unary, Unary.COS, 4),
    "tanh": (activation, Activation.TANH, 4),
    "sigmoid": (activation, Activation.SIGMOID, 4),
    "silu": (activation, Activation.SILU, 4),
    "gelu": (activation, Activation.GELU, 6),
    "gelu_tanh": (activation, Activation.GELU_TANH, 6),
}


@cache
def sweep(dtype):
    """Numbers of every size, and many more where a function changes its method or overflows."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    overflow, underflow = np.log(float(limits.max)), -np.log(float(limits.tiny))
    sizes = np.concatenate(
        [
            np.exp(rng.uniform(-underflow, overflow, 3000)),
            np.exp(rng.uniform(-20, 20, 3000)),
            np.linspace(0, 10, 4001),
            np.linspace(10, 1.1 * overflow, 2000),
            np.linspace(underflow - 1, overflow + 1, 500),
            1 + np.outer([-1, 1], np.geomspace(float(limits.eps), 0.5, 200)).ravel(),
            np.arange(1, 500) * np.pi / 2,
        ]
    )
    return np.concatenate([sizes, -sizes]).astype(dtype)


def evaluate(backend, name, x):
    entry, op, _ = ULPS[name]
    out = poisoned(x.shape, x.dtype)
    return run(backend, entry(op, x, out))(out)


@cache
def defined(name, dtype):
    return evaluate(find_backend("python"), name, sweep(dtype).astype(FLOAT64))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ULPS)
def test_accuracy_over_the_whole_range(fast, name, dtype):
    x, limits = sweep(dtype), np.finfo(dtype)
    with np.errstate(over="ignore"):
        expected = defined(name, dtype).astype(dtype)
    size = abs(expected.astype(float))
    if name.startswith("gelu"):
        # The gate is 1 plus something near −1, so it is exact only beside 1.
        size = np.where(x < -1, 1, size)
    flushed = float(limits.tiny) * (np.clip(abs(x), 1, 1000) if name == "silu" else 1)
    allowed = ULPS[name][2] * float(limits.eps) * size + flushed
    assert_near(name, evaluate(fast, name, x), expected, allowed)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_exact_points_are_exact(fast, dtype):
    """A probability of 1 that came out a little over would make a loss negative."""
    zeros, ones, out = np.zeros(40, dtype), np.ones(40, dtype), poisoned((40,), dtype)
    at_zero = dict.fromkeys(ULPS.keys() - {"log"}, 0) | {"exp": 1, "cos": 1, "sigmoid": 0.5}
    assert {name: set(evaluate(fast, name, zeros)) for name in at_zero} == {
        name: {value} for name, value in at_zero.items()
    }
    assert set(evaluate(fast, "log", ones)) == {0}
    others = np.linspace(0.1, 3.9, 40, dtype=dtype)
    for base, exponent in [(others, zeros), (ones, others), (ones, -others)]:
        assert set(run(fast, binary(Binary.POW, base, exponent, out))(out)) == {1}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_accuracy_of_powers(fast, dtype):
    x, limits = abs(sweep(dtype)), np.finfo(dtype)
    y = np.random.default_rng(0).uniform(-4.5, 4.5, x.shape).astype(dtype)
    out = poisoned(x.shape, dtype)
    with np.errstate(all="ignore"):
        expected = (x.astype(np.longdouble) ** y).astype(dtype)
    allowed = 4 * float(limits.eps) * abs(expected.astype(float)) + float(limits.tiny)
    assert_near("pow", run(fast, binary(Binary.POW, x, y, out))(out), expected, allowed)


@pytest.mark.parametrize(("rows", "n", "columns"), [(1, 2**21 + 3, 1), (3, 2**15 + 3, 6)])
def test_long_dot_products_keep_their_digits(with_threads, rows, n, columns):
    a, b = np.full((rows, n), 0.1, np.float32), np.ones((columns, n), np.float32)
    out = poisoned((rows, columns), a.dtype)
    with_threads(1).kernels.matmul(a, b.T, out)
    assert_near("the product", out, np.full(out.shape, n / 10), 1e-4 * n / 10)
