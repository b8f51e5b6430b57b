import numpy as np

from tests.kernels.cases.softmax import LARGE_SHAPES, awkward_scores
from tests.kernels.draw import INF, INT64, NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

LAYOUT = {"strides": Strides.DENSE_ROWS, "any_strides": ("targets", "losses", "grad")}
cross_entropy = Entry("cross_entropy", ulps=8, **LAYOUT)
cross_entropy_backward = Entry("cross_entropy_backward", ulps=8, **LAYOUT)

IGNORE = -100
BAD_TARGETS = (7, 5, -1, 2**32)


def loss(draw, logits, targets, ignore=IGNORE, smoothing=0.0):
    logits, targets = draw.array(logits), draw.array(targets, INT64)
    return cross_entropy(logits, targets, ignore, smoothing, draw.blank(len(logits)), draw.blank())


def random_loss(draw, rows, classes):
    ignore = draw.pick(IGNORE, 0)
    targets = draw.integers(0, classes, rows)
    targets[2::3] = ignore
    case = loss(draw, draw.normal(rows, classes, scale=2), targets, ignore, draw.pick(0.0, 0.1))
    # With smoothing, the loss is a sum over every class, and each addition rounds.
    return case.within(32) if case["smoothing"] else case


@cross_entropy.oracle
def _(torch, logits, targets, ignore, smoothing, losses, count):
    losses = torch.nn.functional.cross_entropy(
        logits, targets, ignore_index=ignore, label_smoothing=smoothing, reduction="none"
    )
    return losses, (targets != ignore).sum().clamp(min=1).double()


@cross_entropy.drawn
def _(draw):
    for rows, classes in draw.row_shapes():
        yield random_loss(draw, rows, max(classes, 1))
    yield loss(draw, draw.normal(2, 5), [4, 0], smoothing=1.0)


@cross_entropy.edges
def _(draw):
    yield loss(draw, [[2, 1, -1]], [0]).gives(losses=0.349012, count=1)
    yield loss(draw, [[2, 1, -1]], [0], smoothing=0.3).gives(losses=0.749012)
    yield loss(draw, [[1000, 0], [1000, 0]], [0, 1]).gives(losses=[0, 1000], count=2)
    yield loss(draw, [[1, 0, -INF]] * 2, [0, 2]).gives(losses=[0.313262, INF])
    yield loss(draw, [[1, 0, -INF]], [0], smoothing=0.1).gives(losses=INF)
    yield loss(draw, [[1, 2], [NAN, INF]], [IGNORE, IGNORE]).gives(0, losses=0, count=1)
    yield loss(draw, [[-INF] * 3], [1]).gives(losses=INF).unlike_pytorch()
    for logits in awkward_scores(draw):
        yield loss(draw, logits, np.zeros(len(logits)))
    for bad in BAD_TARGETS:
        message = f"cross_entropy: target {bad} is out of range for 5 classes"
        yield loss(draw, draw.normal(2, 5), [0, bad]).raises(IndexError, message)


@cross_entropy.large
def _(draw):
    for shape in LARGE_SHAPES:
        yield random_loss(draw, *shape)


def backward_alone(draw, forward, grad):
    inputs = [forward[name] for name in ("logits", "targets", "ignore", "smoothing")]
    return cross_entropy_backward(*inputs, grad, draw.like(forward["logits"]))


@cross_entropy_backward.follows(cross_entropy)
def backward(draw, forward, grad=None):
    grad = draw.normal(len(forward["logits"])) if grad is None else draw.array(grad)
    case = backward_alone(draw, forward, grad).within(forward.ulps)
    return forward.then(case, [(forward["losses"], grad)], [(forward["logits"], case["out"])])


@cross_entropy_backward.edges
def _(draw):
    case = backward(draw, loss(draw, [[2, 1, -1]], [0]), [1])
    yield case.gives(5e-5, out=[-0.2946, 0.2595, 0.0351])
    yield backward(draw, loss(draw, [[1, 0, -INF]], [0]), [1]).gives(out=[-0.268941, 0.268941, 0])
    ignored = loss(draw, [[1, 2], [NAN, INF]], [IGNORE, IGNORE]).unlike_pytorch()
    yield backward(draw, ignored).gives(0, out=0)
    yield backward(draw, loss(draw, [[-INF] * 3], [1]).unlike_pytorch(), [1]).gives(out=[0, -1, 0])
    for logits in awkward_scores(draw):
        yield backward(draw, loss(draw, logits, np.zeros(len(logits))))
    for bad in BAD_TARGETS:
        case = backward_alone(draw, loss(draw, draw.normal(2, 5), [0, bad]), draw.normal(2))
        yield case.raises(IndexError, f"cross_entropy: target {bad} is out of range for 5 classes")
