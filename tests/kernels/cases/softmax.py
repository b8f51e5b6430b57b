import numpy as np

from tests.kernels.draw import INF, NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

softmax = Entry("softmax", ulps=16, relative=True, strides=Strides.DENSE_ROWS)
softmax_backward = Entry("softmax_backward", ulps=4, strides=Strides.DENSE_ROWS)
log_softmax = Entry("log_softmax", ulps=4, strides=Strides.DENSE_ROWS)
log_softmax_backward = Entry("log_softmax_backward", ulps=32, strides=Strides.DENSE_ROWS)

LARGE_SHAPES = [(1543, 65), (3, 50_257)]


def awkward_scores(draw):
    """Rows with special values, at every position of a vector and of the tail after it."""
    for n in (3, 21):
        diagonal = np.eye(n, dtype=bool)
        for value in (NAN, INF, -INF, 1e30, -1e30):
            yield np.where(diagonal, draw.array(value), draw.normal(n, n))
        for value in (0, NAN):
            yield np.where(diagonal, draw.array(value), draw.array(-INF))
    yield draw.normal(3, 37, shift=-1e4)


def of(draw, entry, scores):
    scores = draw.array(scores)
    return entry(scores, draw.like(scores))


def add_cases(entry, backward_entry):
    """The shapes are the same for softmax and its logarithm."""
    entry.drawn(lambda d: (of(d, entry, d.normal(*shape, scale=2)) for shape in d.row_shapes()))
    entry.large(lambda d: (of(d, entry, d.normal(*shape, scale=2)) for shape in LARGE_SHAPES))

    @backward_entry.follows(entry)
    def backward(draw, forward, grad=None):
        scores, result = forward["scores"], forward["out"]
        # The logarithm's backward pass adds up a whole row of gradients: keep that sum small.
        scale = max(scores.shape[1] / 256, 1) ** -0.5 if entry is log_softmax else 1
        grad = draw.normal(*scores.shape, scale=scale) if grad is None else draw.array(grad)
        case = backward_entry(result, grad, draw.like(scores))
        return forward.then(case, [(result, grad)], [(scores, case["out"])])

    return backward


through_softmax = add_cases(softmax, softmax_backward)
through_log_softmax = add_cases(log_softmax, log_softmax_backward)


@softmax.oracle
def _(torch, scores, out):
    # Dividing by 1 changes only the rounding: the gradient's error falls from 3 units to under 1.
    probs = scores.softmax(1)
    return probs / probs.sum(1, keepdim=True)


@log_softmax.oracle
def _(torch, scores, out):
    return scores.log_softmax(1)


@softmax.edges
def _(draw):
    yield of(draw, softmax, [[2, 1, -1]]).gives(5e-4, out=[0.705, 0.259, 0.035])
    yield of(draw, softmax, [[1000, 999, -1000]]).gives(5e-5, out=[0.7311, 0.2689, 0])
    yield of(draw, softmax, [[0, -INF, 0]]).gives(0, out=[0.5, 0, 0.5])
    yield of(draw, softmax, [[1, NAN, 2]]).gives(out=NAN)
    yield of(draw, softmax, [[-INF] * 19]).gives(0, out=0).unlike_pytorch()
    for scores in awkward_scores(draw):
        yield of(draw, softmax, scores)


@log_softmax.edges
def _(draw):
    yield of(draw, log_softmax, [[1000, 0]]).gives(out=[0, -1000])
    yield of(draw, log_softmax, [[2, 1, -1]]).gives(out=[-0.349012, -1.349012, -3.349012])
    yield of(draw, log_softmax, [[-INF] * 19]).gives(out=-INF).unlike_pytorch()
    for scores in awkward_scores(draw):
        yield of(draw, log_softmax, scores)


@softmax_backward.edges
def _(draw):
    yield through_softmax(draw, of(draw, softmax, [[0, 0]]), [[1, 0]]).gives(out=[0.25, -0.25])
    yield through_softmax(draw, of(draw, softmax, [[-INF] * 19]).unlike_pytorch()).gives(0, out=0)
    for scores in awkward_scores(draw):
        yield through_softmax(draw, of(draw, softmax, scores))


@log_softmax_backward.edges
def _(draw):
    case = through_log_softmax(draw, of(draw, log_softmax, [[2, 1, -1]]), [[-1, 0, 0]])
    yield case.gives(5e-5, out=[-0.2946, 0.2595, 0.0351])
    masked = of(draw, log_softmax, [[-INF] * 19]).unlike_pytorch()
    yield through_log_softmax(draw, masked).gives(0, out=0)
    for scores in awkward_scores(draw):
        yield through_log_softmax(draw, of(draw, log_softmax, scores))
