"""The random bits are SplitMix64's, and the numbers made from them have the right distributions."""

import numpy as np
import pytest

from pyneuro.backends.splitmix import random_bits
from tests.kernels.cases import random as cases
from tests.kernels.draw import FLOAT32, FLOATS, INT64, Draw
from tests.kernels.running import run

COUNT = 20_000
PUBLISHED = {
    0: [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F],
    1234567: [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ],
}


def sample(backend, case):
    return run(backend, case)(case["out"]).astype(float)


def assert_mean(values, mean, variance):
    assert abs(values.mean() - mean) < 4 * (variance / values.size) ** 0.5


@pytest.mark.parametrize("seed", PUBLISHED)
def test_the_bits_are_splitmix64s(seed):
    assert [random_bits(seed, i) for i in range(len(PUBLISHED[seed]))] == PUBLISHED[seed]


def test_a_negative_key_is_its_twos_complement():
    assert random_bits(-1, 5) == random_bits(2**64 - 1, 5)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_uniform_moments(any_backend, dtype):
    draw = Draw(1, dtype)
    x = sample(any_backend, cases.uniform(draw.key(), draw.blank(COUNT)))
    assert 0 <= x.min() <= x.max() < 1
    assert_mean(x, 1 / 2, 1 / 12)
    assert_mean((x - 0.5) ** 2, 1 / 12, 1 / 180)
    assert_mean((x[1:] - 0.5) * (x[:-1] - 0.5), 0, 1 / 144)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normal_moments(any_backend, dtype):
    draw = Draw(2, dtype)
    x = sample(any_backend, cases.normal(draw.key(), draw.blank(COUNT)))
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert_mean(x**power, mean, variance)
    assert_mean(x[1:] * x[:-1], 0, 1)


def test_integers_are_equally_likely(any_backend):
    draw = Draw(3, INT64)
    x = sample(any_backend, cases.integers(draw.key(), -2, 5, draw.blank(COUNT)))
    assert set(x) == set(range(-2, 5))
    for value in range(-2, 5):
        assert_mean(x == value, 1 / 7, 6 / 49)


def test_dropout_keeps_the_mean(any_backend):
    draw = Draw(4, FLOAT32)
    x = sample(
        any_backend, cases.dropout(np.ones(COUNT, FLOAT32), 0.2, draw.key(), draw.blank(COUNT))
    )
    assert set(x) == {0, 1.25}
    assert_mean(x, 1, 0.25)
