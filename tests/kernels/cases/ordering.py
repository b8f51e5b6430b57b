import numpy as np

from tests.kernels.draw import BOOL, EVERY_DTYPE, INF, INT64, NAN
from tests.kernels.table import Entry

top_k = Entry("top_k", dtypes=EVERY_DTYPE)
cumsum = Entry("cumsum", ulps=2, dtypes=EVERY_DTYPE)
search_sorted = Entry("search_sorted", dtypes=EVERY_DTYPE)


def top_k_case(draw, x, k, largest):
    return top_k(x, largest, draw.blank(len(x), k, dtype=INT64))


@top_k.oracle
def _(torch, x, largest, out):
    return x.sort(descending=largest, stable=True).indices[:, : out.shape[1]]


@top_k.drawn
def _(draw):
    for rows, n in draw.row_shapes():
        x = draw.pick(draw.numbers(rows, n), draw.integers(0, 4, rows, n, dtype=draw.dtype))
        yield top_k_case(draw, x, draw.pick(n, n // 2, min(n, 1)), draw.pick(True, False))


@top_k.edges
def _(draw):
    x = np.tile(draw.special(), (1, 2))
    for largest in (True, False):
        yield top_k_case(draw, x, x.size, largest)
    if draw.is_float:
        x = draw.array([[1, 3, NAN, 3, INF]])
        yield top_k_case(draw, x, 4, True).gives(out=[2, 4, 1, 3])
        yield top_k_case(draw, x, 5, False).gives(out=[0, 1, 3, 4, 2])


def cumsum_case(draw, x):
    return cumsum(x, draw.blank(*x.shape, dtype=INT64 if x.dtype == BOOL else x.dtype))


@cumsum.oracle
def _(torch, x, out):
    return x.cumsum(1)


@cumsum.drawn
def _(draw):
    for shape in draw.row_shapes():
        yield cumsum_case(draw, draw.numbers(*shape))


@cumsum.edges
def _(draw):
    yield cumsum_case(draw, draw.array([[1, 0, 1, 1]])).gives(out=[1, 1, 2, 3])
    yield cumsum_case(draw, np.tile(draw.special()[:, None], (1, 3)))
    if draw.is_float:
        yield cumsum_case(draw, draw.array([[1, INF, -INF, 1]])).gives(out=[1, INF, NAN, NAN])
        yield cumsum_case(draw, np.full((1, 5000), np.float32(0.1), draw.dtype))


def search_case(draw, edges, values):
    return search_sorted(edges, values, draw.blank(*values.shape, dtype=INT64))


@search_sorted.oracle
def _(torch, edges, values, out):
    if edges.dtype == torch.bool:
        edges, values = edges.long(), values.long()
    return torch.searchsorted(edges.contiguous(), values.contiguous(), right=True)


@search_sorted.drawn
def _(draw):
    for rows, n in draw.row_shapes():
        edges = np.sort(draw.numbers(rows, n))
        yield search_case(draw, edges, draw.pick(edges.copy(), draw.numbers(rows, n % 7)))


@search_sorted.edges
def _(draw):
    if draw.is_float:
        values = draw.array([[-INF, 0.2, 0.5, 1, NAN]])
        yield search_case(draw, draw.array([[0.2, 0.2, 1]]), values).gives(out=[0, 2, 2, 3, 3])
        case = search_case(draw, draw.array([[0.2, NAN]]), values).gives(out=[0, 1, 1, 1, 2])
        yield case.unlike_pytorch()  # whose search does not expect NaN among the edges
    else:
        yield search_case(draw, np.sort(draw.special())[None], draw.special()[None])
