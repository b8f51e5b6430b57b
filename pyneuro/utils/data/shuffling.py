"""Random orders. They are worked out on the host, so that no backend can change them."""

import numpy as np

from pyneuro.autograd.generator import Generator, default_generator
from pyneuro.backends import Array, host_step
from pyneuro.backends.splitmix import random_bits


def next_key(generator: Generator | None) -> int:
    """Take one draw from a generator, to name a stream of random bits."""
    host_step("shuffling a dataset")
    (key,) = (generator or default_generator)._next_key()
    return key % 2**64


def stream(key: int, count: int, start: int = 0) -> Array:
    """``count`` numbers of a stream, from position ``start``, as uint64."""
    positions = np.arange(start, start + count, dtype=np.uint64)
    return np.asarray(random_bits(key, positions))  # type: ignore[arg-type]


def permutation(key: int, count: int) -> Array:
    """The integers below ``count``, shuffled by sorting a random number for each."""
    return np.argsort(stream(key, count))  # a stream never repeats a number, so there are no ties
