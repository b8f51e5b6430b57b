import numpy as np

from tests.kernels.draw import BOOL, EVERY_DTYPE, FLOATS, INT64, WIDTHS
from tests.kernels.table import Entry

gather = Entry("gather", dtypes=EVERY_DTYPE)
scatter = Entry("scatter", ulps=8, dtypes=EVERY_DTYPE)
nonzero = Entry("nonzero", dtypes=(BOOL,))
arange = Entry("arange", ulps=1, dtypes=(*FLOATS, INT64))

BAD_INDICES = [(7, True), (5, False), (-6, True), (-1, False), (2**32, False), (-(2**63), True)]


def selections(draw):
    """The shape of an array, an axis, an index into it, and whether that index wraps."""
    for shape in [(1,), (0, 3), (3, 0), (4, 33), (33, 4)] + [draw.shape() for _ in range(8)]:
        for axis, size in enumerate(shape):
            count = draw.pick(0, 1, 3, 17, 17) if size else 0
            wrap = draw.pick(True, False)
            index_shape = (*shape[:axis], count, *shape[axis + 1 :])
            yield shape, axis, draw.integers(-size * wrap, max(size, 1), *index_shape), wrap


def wrapped(index, size):
    return index.where(index >= 0, index + size)


@gather.oracle
def _(torch, x, axis, index, wrap, out):
    return x.gather(axis, wrapped(index, x.shape[axis]))


@gather.drawn
def _(draw):
    for shape, axis, index, wrap in selections(draw):
        yield gather(draw.numbers(*shape), axis, index, wrap, draw.blank(*index.shape))


@gather.edges
def _(draw):
    x = draw.special()
    yield gather(x, 0, np.arange(len(x)), False, draw.like(x)).gives(0, out=x)
    index = draw.array([0, 0, -1], INT64)
    yield gather(draw.array([1, 1, 0]), 0, index, True, draw.blank(3)).gives(out=[1, 1, 0])
    for bad, wrap in BAD_INDICES:
        case = gather(
            draw.numbers(2, 5), 1, draw.array([[0], [bad]], INT64), wrap, draw.blank(2, 1)
        )
        yield case.raises(IndexError, f"index {bad} is out of range for size 5")
    case = gather(draw.numbers(0), 0, draw.array([0], INT64), True, draw.blank(1))
    yield case.raises(IndexError, "index 0 is out of range for size 0")


@gather.large
def _(draw):
    index = draw.integers(0, 300, 521, 257)
    yield gather(draw.numbers(300, 257), 0, index, False, draw.blank(521, 257))
    yield gather(draw.numbers(521, 300), 1, index, False, draw.blank(521, 257))


@scatter.oracle
def _(torch, values, axis, index, wrap, add, out):
    index = wrapped(index, out.shape[axis])
    if add:
        return out.scatter_add(axis, index, values)
    for j in range(index.shape[axis]):  # PyTorch does not promise that the last value stays
        out = out.scatter(axis, index.narrow(axis, j, 1), values.narrow(axis, j, 1))
    return out


@scatter.drawn
def _(draw):
    for shape, axis, index, wrap in selections(draw):
        values, add = draw.numbers(*index.shape), draw.pick(True, False)
        yield scatter(values, axis, index, wrap, add, draw.numbers(*shape)).within(16 * add)


@scatter.edges
def _(draw):
    index = draw.array([0, 0, 2], INT64)
    for add, values, results in [(True, [1, 1, 1], [2, 0, 1]), (False, [1, 0, 1], [0, 0, 1])]:
        case = scatter(draw.array(values), 0, index, False, add, draw.array([0, 0, 0]))
        yield case.gives(out=results)
    x = draw.special()
    yield scatter(x, 0, np.arange(len(x)), False, True, x[::-1].copy())
    for bad, wrap in BAD_INDICES:
        index = draw.array([[0], [bad]], INT64)
        case = scatter(draw.numbers(2, 1), 1, index, wrap, wrap, draw.numbers(2, 5))
        yield case.raises(IndexError, f"index {bad} is out of range for size 5")


@scatter.large
def _(draw):
    values, index = draw.normal(521, 257), draw.integers(0, 99, 521, 257)
    yield scatter(values, 0, index, False, True, draw.normal(99, 257))
    yield scatter(values, 1, index, False, True, draw.normal(521, 99))
    yield scatter(values, 0, index, False, False, draw.normal(99, 257))


@nonzero.oracle
def _(torch, mask, out):
    return mask.nonzero()[:, 0]


@nonzero.drawn
def _(draw):
    for n in (0, *WIDTHS):
        mask = draw.numbers(n)
        yield nonzero(mask, draw.blank(mask.sum(), dtype=INT64))


@nonzero.edges
def _(draw):
    yield nonzero(draw.array([0, 1, 1, 0, 1]), draw.blank(3, dtype=INT64)).gives(out=[1, 2, 4])
    yield nonzero(draw.array([0, 0]), draw.blank(0, dtype=INT64))


@arange.oracle
def _(torch, start, step, out):
    exact = isinstance(start, int) and isinstance(step, int)
    values = start + step * torch.arange(len(out), dtype=torch.int64 if exact else torch.float64)
    return values.to(getattr(torch, out.dtype.name))


@arange.drawn
def _(draw):
    for n in (0, *WIDTHS[::2]):
        yield arange(draw.pick(0, -3, 0.7), draw.pick(1, -2, 0.25), draw.blank(n))


@arange.edges
def _(draw):
    if draw.is_float:
        yield arange(1, 0.5, draw.blank(4)).gives(out=[1, 1.5, 2, 2.5])
        yield arange(0.0, 0.1, draw.blank(5003))
    else:
        yield arange(2**62, 1, draw.blank(2)).gives(out=[2**62, 2**62 + 1])
