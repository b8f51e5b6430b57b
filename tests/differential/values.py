"""Random shapes, and the numbers that fill them."""

import math

import numpy as np

SPECIAL = (0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 100.0, -100.0)
HUGE_AND_TINY = (1e30, -1e30, 3e38, 1e-30, -1e-30, 1e-40, 1e9, 1e-9)
LARGE_INTEGERS = (2**24 + 1, 2**40, -(2**40) - 1, 2**62)
MOST_ENTRIES = 80


def random_size(rng):
    """Mostly small. 17 fills a vector register and leaves one entry over."""
    return rng.choices((0, 1, 2, 3, 4, 5, 17), (2, 10, 20, 20, 10, 3, 2))[0]


def random_shape(rng, ndim):
    if ndim in (1, 2) and rng.random() < 0.03:  # more than the kernels take in one block
        return rng.choice([(300,)] if ndim == 1 else [(67, 5), (5, 67)])
    while True:
        shape = tuple(random_size(rng) for _ in range(ndim))
        if math.prod(size or 1 for size in shape) <= MOST_ENTRIES:
            return shape


def filled(shape, dtype, draw):
    """An array with a call of ``draw`` for each entry."""
    return np.array([draw() for _ in range(math.prod(shape))], dtype).reshape(shape)


def random_values(rng, shape, dtype):
    """Most tensors are ordinary: if all held a NaN, few results would say anything."""
    if dtype == "bool":
        share = rng.choice((0.0, 0.3, 0.5, 0.5, 0.8, 1.0))
        return filled(shape, dtype, lambda: rng.random() < share)
    if dtype == "int64":
        unusual = LARGE_INTEGERS if rng.random() < 0.05 else ()
        return filled(shape, dtype, _now_and_then(rng, unusual, lambda: rng.randint(-3, 5)))
    ordinary = rng.choice(
        (
            lambda: round(rng.gauss(0, 1.5), 3),
            lambda: round(rng.uniform(0.05, 2), 3),
            lambda: rng.randint(-4, 4) / 2,  # ties, and the corners of abs, round and the like
        )
    )
    unusual = rng.choices(((), SPECIAL, HUGE_AND_TINY), (82, 13, 5))[0]
    return filled(shape, dtype, _now_and_then(rng, unusual, ordinary))


def _now_and_then(rng, unusual, ordinary):
    return lambda: rng.choice(unusual) if unusual and rng.random() < 0.35 else ordinary()
