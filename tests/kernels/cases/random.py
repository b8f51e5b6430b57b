import math

import numpy as np

from tests.kernels.draw import FLOAT64, INF, INT64, NAN, WIDTHS
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

uniform = Entry("uniform", strides=Strides.CONTIGUOUS)
normal = Entry("normal", ulps=8, strides=Strides.CONTIGUOUS)
integers = Entry("integers", strides=Strides.CONTIGUOUS, dtypes=(INT64,))
dropout = Entry("dropout", ulps=2, relative=True, strides=Strides.CONTIGUOUS)

SHAPES = [(), (0,), (2, 0), (3, 5, 7)] + [(n,) for n in WIDTHS[::2]]
LARGE_SHAPE = (389, 397)


def stream(key, shape):
    """SplitMix64 in its usual form, a state that grows by a constant, for a whole array at once."""
    z = np.full(math.prod(shape), 0x9E3779B97F4A7C15, np.uint64).cumsum()
    z += np.uint64(key.item() % 2**64)
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def fractions(torch, key, shape, skip=0, digits=24):
    bits = (stream(key, shape) << skip) >> (64 - digits)
    return torch.tensor(bits / 2.0**digits).reshape(shape)


def zero_key(draw):
    """The stream that starts 0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4."""
    return draw.array([0], INT64)


for entry in (uniform, normal):
    entry.drawn(lambda d, entry=entry: (entry(d.key(), d.blank(*shape)) for shape in SHAPES))
    entry.large(lambda d, entry=entry: [entry(d.key(), d.blank(*LARGE_SHAPE))])


@uniform.oracle
def _(torch, key, out):
    return fractions(torch, key, out.shape, digits=53 if out.dtype == FLOAT64 else 24)


@uniform.edges
def _(draw):
    yield uniform(zero_key(draw), draw.blank(2)).gives(out=[0xE220A8 / 2**24, 0x6E789E / 2**24])


@normal.oracle
def _(torch, key, out):
    u, v = fractions(torch, key, out.shape), fractions(torch, key, out.shape, skip=24)
    return (-2 * torch.log1p(-u)).sqrt() * torch.cos(2 * math.pi * v)


@normal.edges
def _(draw):
    u, v = 0xE220A8 / 2**24, 0x397B1D / 2**24
    first = math.sqrt(-2 * math.log(1 - u)) * math.cos(2 * math.pi * v)
    yield normal(zero_key(draw), draw.blank(1)).gives(out=first)


@integers.oracle
def _(torch, key, low, high, out):
    values = [low + bits % (high - low) for bits in stream(key, out.shape).tolist()]
    return torch.tensor(values, dtype=torch.int64).reshape(out.shape)


@integers.drawn
def _(draw):
    for shape in SHAPES:
        low, high = draw.pick((0, 1), (0, 10), (-7, 58), (5, 2**40))
        yield integers(draw.key(), low, high, draw.blank(*shape))


@integers.edges
def _(draw):
    yield integers(zero_key(draw), 0, 256, draw.blank(2)).gives(out=[0xAF, 0xF4])
    yield integers(draw.key(), -(2**63), 2**63 - 1, draw.blank(19))


@integers.large
def _(draw):
    yield integers(draw.key(), -3, 1000, draw.blank(*LARGE_SHAPE))


@dropout.oracle
def drop(torch, x, p, key, out=None):
    return torch.where(fractions(torch, key, tuple(x.shape)) < p, x * 0, x / ((1 - p) or 1))


@dropout.drawn
def _(draw):
    for shape in SHAPES:
        p = draw.pick(0.1, 0.5, 0.9)
        yield dropout(draw.normal(*shape), p, draw.key(), draw.blank(*shape))


@dropout.edges
def _(draw):
    second = 0x6E789E / 2**24  # the second entry is dropped only if p is above this
    for x, p, results in [
        ([1, 1], 0.5, [2, 0]),
        ([1, 1], 0.0, [1, 1]),
        ([1, 1], 1.0, [0, 0]),
        ([INF, NAN], 0.5, [INF, NAN]),
        ([0, 1], second, [0, 1 / (1 - second)]),
        ([0, 1], second + 2**-30, [0, 0]),
    ]:
        yield dropout(draw.array(x), p, zero_key(draw), draw.blank(2)).gives(out=results)


@dropout.large
def _(draw):
    yield dropout(draw.normal(*LARGE_SHAPE), 0.1, draw.key(), draw.blank(*LARGE_SHAPE))
