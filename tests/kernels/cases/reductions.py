import numpy as np

from pyneuro.backends import Reduction
from tests.kernels.draw import BOOL, EVERY_DTYPE, FLOAT32, INF, INT64, NAN, WIDTHS
from tests.kernels.table import Entry

reduce = Entry("reduce", ulps=8, dtypes=EVERY_DTYPE)
arg_reduce = Entry("arg_reduce", dtypes=EVERY_DTYPE)

EXTREMES = (Reduction.MAX, Reduction.MIN)
LARGE_SHAPES = [(1, 300_007, 1), (1, 100_003, 3), (1, 521, 523), (521, 523, 1), (7, 1031, 37)]


def shapes(draw):
    yield from [(0, 3, 2), (2, 3, 0), (1, 1, 1), (1, 1031, 1), (2, 263, 3)]
    for width in WIDTHS[draw.pick(0, 1, 2) :: 3]:
        yield draw.pick(1, 3), width, 1
        yield draw.pick(1, 2), draw.pick(1, 2, 5, 17), width


def reduce_case(draw, op, x):
    counts = x.dtype == BOOL and op not in EXTREMES
    case = reduce(op, x, draw.blank(x.shape[0], x.shape[2], dtype=INT64 if counts else x.dtype))
    return case.within({Reduction.SUM: 8, Reduction.PROD: 32}.get(op, 0))


def arg_case(draw, op, x):
    return arg_reduce(op, x, draw.blank(x.shape[0], x.shape[2], dtype=INT64))


def terms(draw, op, shape):
    """Numbers whose sum or product stays near 1 in size."""
    spread = max(shape[1], 1) ** -0.5
    if draw.is_float and op == Reduction.SUM:
        # Terms with digits to spare, so that the definition's float64 total is all but exact.
        return draw.normal(*shape, scale=spread, dtype=FLOAT32).astype(draw.dtype)
    if draw.is_float and op == Reduction.PROD:
        return draw.normal(*shape, scale=spread, shift=-1)
    return draw.numbers(*shape)


def with_one(draw, value):
    """Lines of 37 with the value at each position in turn, along the last axis and across it."""
    x = np.where(np.eye(37, dtype=bool), draw.array(value), draw.numbers(37, 37))
    return x[:, :, None], x[None, :, :]


@reduce.oracle
def _(torch, op, x, out):
    names = {Reduction.MAX: "amax", Reduction.MIN: "amin"}
    return getattr(x, names.get(op, op.name.lower()))(1)


@reduce.drawn
def _(draw):
    for op in Reduction:
        for shape in shapes(draw):
            yield reduce_case(draw, op, terms(draw, op, shape))


@reduce.edges
def _(draw):
    yield reduce_case(draw, Reduction.SUM, draw.numbers(2, 0, 3)).gives(out=0)
    yield reduce_case(draw, Reduction.PROD, draw.numbers(2, 0, 3)).gives(out=1)
    for op in EXTREMES:  # each special value alone, so that a wrong starting value shows
        yield reduce_case(draw, op, np.tile(draw.special()[:, None, None], (1, 19, 1)))
    if draw.is_float:
        x = draw.array([[[1, 2], [3, 4], [-5, 6]]])
        for op, results in zip(Reduction, [[-1, 12], [-15, 48], [3, 6], [-5, 2]], strict=True):
            yield reduce_case(draw, op, x).gives(out=results)
            for spoiled in with_one(draw, NAN):
                yield reduce_case(draw, op, spoiled).gives(out=NAN)
        for x in with_one(draw, INF):
            yield reduce_case(draw, Reduction.SUM, x).gives(out=INF)
        yield reduce_case(draw, Reduction.SUM, draw.array([[[INF], [-INF]]])).gives(out=NAN)
        yield reduce_case(draw, Reduction.PROD, draw.array([[[0], [NAN]]])).gives(out=NAN)
    elif draw.dtype == INT64:
        x = draw.array([[[2**62, 2**53], [2**62, 1]]])
        yield reduce_case(draw, Reduction.SUM, x).gives(out=[-(2**63), 2**53 + 1])
        yield reduce_case(draw, Reduction.PROD, draw.integers(0, 9, 2, 99, 3) * 2 + 1)
    else:
        yield reduce_case(draw, Reduction.SUM, np.ones((1, 300, 2), bool)).gives(out=300)


@reduce.large
def _(draw):
    for shape in LARGE_SHAPES:
        yield reduce_case(draw, Reduction.SUM, terms(draw, Reduction.SUM, shape))
    for shape in LARGE_SHAPES[::2]:
        yield reduce_case(draw, Reduction.MAX, draw.numbers(*shape))
    # Added one at a time in float32, half a million tenths come to 50,177.
    for inner in (1, 2):
        tenths = np.full((1, 500_000, inner), np.float32(0.1), draw.dtype)
        yield reduce_case(draw, Reduction.SUM, tenths).gives(0.05, out=50_000)


@arg_reduce.oracle
def _(torch, op, x, out):
    x = x.long() if x.dtype == torch.bool else x
    return x.argmax(1) if op == Reduction.MAX else x.argmin(1)


@arg_reduce.drawn
def _(draw):
    for op in EXTREMES:
        for shape in shapes(draw):
            ties = draw.integers(0, 4, *shape, dtype=draw.dtype)
            yield arg_case(draw, op, draw.pick(ties, draw.numbers(*shape)))


@arg_reduce.edges
def _(draw):
    for op in EXTREMES:
        yield arg_case(draw, op, np.tile(draw.special()[:, None, None], (1, 19, 1))).gives(out=0)
        yield arg_case(draw, op, draw.special()[None, 1:, None])
        if draw.is_float:
            yield arg_case(draw, op, draw.array([[[INF], [-INF], [NAN], [NAN]]])).gives(out=2)
            for x in with_one(draw, NAN):
                yield arg_case(draw, op, x)


@arg_reduce.large
def _(draw):
    for shape in LARGE_SHAPES[::2]:
        yield arg_case(draw, draw.pick(*EXTREMES), draw.integers(0, 99, *shape, dtype=draw.dtype))
