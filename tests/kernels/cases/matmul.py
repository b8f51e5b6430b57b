import numpy as np

from tests.kernels.draw import INF, NAN
from tests.kernels.table import Entry

matmul = Entry("matmul", ulps=32, dense_rows=("out",))

# A tile is 6 rows by 2 or 4 vectors, and the depth is cut into blocks of a few hundred. One to
# four rows, and narrow outputs, take paths of their own.
ROWS = (1, 2, 3, 4, 5, 6, 7, 11, 12, 13)
COLUMNS = (1, 2, 3, 4, 5, 7, 8, 9, 10, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 129)
DEPTHS = (127, 128, 129, 255, 256, 257, 383, 385, 511, 513, 769, 1031)

LARGE_SIZES = [(197, 211, 199), (131, 1031, 67), (2, 521, 1031), (1031, 263, 10), (7, 4099, 33)]


def sizes(draw):
    """(m, k, n) around the edges of every tile."""
    yield from [(0, 3, 4), (3, 0, 4), (3, 4, 0), (0, 0, 0), (1, 1, 1), (97, 5, 3), (53, 9, 67)]
    for n in COLUMNS:
        yield draw.pick(*ROWS[:4]), draw.pick(1, 2, 3, 8, 17, 33), n
        yield draw.pick(*ROWS[4:]), draw.pick(1, 2, 3, 8, 17), n
    for k in DEPTHS:
        yield draw.pick(*ROWS[:7]), k, draw.pick(1, 3, 9, 17)
    yield 7, 521, 33


def product(draw, a, b):
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return matmul(a, b, draw.blank(*batch, a.shape[-2], b.shape[-1]))


def random_product(draw, m, k, n, batch_a=(), batch_b=()):
    b = draw.normal(*batch_b, k, n, scale=max(k, 1) ** -0.5)
    return product(draw, draw.normal(*batch_a, m, k), b)


@matmul.oracle
def _(torch, a, b, out):
    return (a @ b).expand(out.shape)


@matmul.drawn
def _(draw):
    for size in sizes(draw):
        yield random_product(draw, *size)
    for batches in [((3,), (3,)), ((2,), ()), ((), (2,)), ((2, 1), (1, 3)), ((0,), (1,))]:
        yield random_product(draw, 7, 5, 17, *batches)
        yield random_product(draw, 1, draw.pick(0, 9), 3, *batches)
    yield matmul(draw.normal(2, 3), draw.normal(1, 3, 5), draw.blank(2, 4, 2, 5))


@matmul.edges
def _(draw):
    swap, stretch = draw.array([[0, 1], [1, 0]]), draw.array([[1, 0], [0, 2]])
    yield product(draw, swap, stretch).gives(out=[[0, 2], [1, 0]])
    yield product(draw, draw.array([[0, 2], [1, 0]]), draw.array([[3], [1]])).gives(out=[[2], [3]])
    yield product(draw, draw.normal(2, 0), draw.normal(0, 3)).gives(out=0)
    yield product(draw, draw.array([[0, 1]]), draw.array([[NAN, INF], [1, 1]])).gives(out=NAN)
    for m, value in [
        (2, NAN),
        (7, NAN),
        (3, INF),
        (13, -INF),
    ]:  # spoils its own row and column only
        a, b = draw.normal(m, 19), draw.weights(19, 21)
        a[-1, -1] = b[0, 0] = value
        yield product(draw, a, b)


@matmul.large
def _(draw):
    for size in [*LARGE_SIZES, (1, 1031, 521), (1031, 521, 1), (13, 67, 4099)]:
        yield random_product(draw, *size)
    yield random_product(draw, 37, 32, 41, (12, 4), (12, 4))
    yield random_product(draw, 67, 131, 61, (5,), ())
