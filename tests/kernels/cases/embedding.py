import numpy as np

from tests.kernels.draw import INT64, NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

LAYOUT = {"strides": Strides.DENSE_ROWS, "any_strides": ("ids",)}
embedding = Entry("embedding", **LAYOUT)
embedding_backward = Entry("embedding_backward", ulps=16, **LAYOUT)


def lookup(draw, tokens, n, width):
    return embedding(draw.normal(tokens, width), draw.integers(0, tokens, n), draw.blank(n, width))


def bad_ids(draw):
    for bad in (7, 5, -1, 2**32):
        message = f"embedding: token id {bad} is out of range for a table of 5 rows"
        yield draw.array([0, bad], INT64), message


@embedding.oracle
def _(torch, table, ids, out):
    return torch.nn.functional.embedding(ids, table)


@embedding.drawn
def _(draw):
    for n, width in draw.row_shapes():
        yield lookup(draw, draw.pick(1, 3, 11), n, width)


@embedding.edges
def _(draw):
    table, ids = draw.array([[1, 2], [NAN, 4], [5, 6]]), draw.array([2, 0, 2], INT64)
    yield embedding(table, ids, draw.blank(3, 2)).gives(out=[[5, 6], [1, 2], [5, 6]])
    for ids, message in bad_ids(draw):
        yield embedding(draw.normal(5, 3), ids, draw.blank(2, 3)).raises(IndexError, message)


@embedding.large
def _(draw):
    yield lookup(draw, 65, 2053, 129)
    yield lookup(draw, 5003, 521, 67)


@embedding_backward.follows(embedding)
def _(draw, forward):
    table, ids = forward["table"], forward["ids"]
    padding = draw.pick(-1, 0, len(table) - 1)
    grad = draw.normal(*forward["out"].shape)
    case = embedding_backward(ids, padding, grad, draw.like(table))
    counted = np.where((ids == padding)[:, None], 0, grad)
    return forward.then(case, [(forward["out"], counted)], [(table, case["out"])])


@embedding_backward.edges
def _(draw):
    ids, grad = draw.array([0, 0, 2, 3], INT64), draw.array([[1], [1], [1], [NAN]])
    case = embedding_backward(ids, 3, grad, draw.blank(4, 1)).unlike_pytorch()
    yield case.gives(out=[[2], [0], [1], [0]])
    for ids, message in bad_ids(draw):
        case = embedding_backward(ids, -1, draw.normal(2, 3), draw.blank(5, 3))
        yield case.raises(IndexError, message)
