from tests.kernels.draw import INF, NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

layer_norm = Entry("layer_norm", ulps=8, strides=Strides.DENSE_ROWS)
layer_norm_backward = Entry("layer_norm_backward", ulps=32, strides=Strides.DENSE_ROWS)
rms_norm = Entry("rms_norm", ulps=8, strides=Strides.DENSE_ROWS)
rms_norm_backward = Entry("rms_norm_backward", ulps=32, strides=Strides.DENSE_ROWS)

LARGE_SHAPES = [(1031, 129), (5, 20_011)]


def gain(draw, x):
    return draw.maybe(draw.normal(x.shape[1], scale=0.3, shift=1))


def epsilon(draw, x):
    """Few or repeated entries can have so little spread that a small ε magnifies every error."""
    return 0.1 if x.shape[1] < 5 or draw.repeating else draw.pick(1e-5, 0.1)


def layer_case(draw, x):
    bias = draw.maybe(draw.normal(x.shape[1]))
    return layer_norm(x, gain(draw, x), bias, epsilon(draw, x), draw.like(x))


def rms_case(draw, x):
    return rms_norm(x, gain(draw, x), epsilon(draw, x), draw.like(x))


def plain_layer_norm(draw, x, eps=1e-5):
    x = draw.array(x)
    return layer_norm(x, None, None, eps, draw.like(x))


def spoiled(draw, value):
    x = draw.normal(3, 19)
    x[1, -1] = value
    return x


for entry, make in [(layer_norm, layer_case), (rms_norm, rms_case)]:
    entry.drawn(lambda d, make=make: (make(d, d.normal(*s, shift=0.5)) for s in d.row_shapes()))
    entry.large(lambda d, make=make: (make(d, d.normal(*s, shift=0.5)) for s in LARGE_SHAPES))


@layer_norm.oracle
def _(torch, x, weight, bias, eps, out):
    return torch.nn.functional.layer_norm(x, x.shape[1:], weight, bias, eps)


@rms_norm.oracle
def _(torch, x, weight, eps, out):
    return torch.nn.functional.rms_norm(x, x.shape[1:], weight, eps)


@layer_norm.edges
def _(draw):
    # PyTorch's own rounding is too coarse to judge rows that are so far from 0.
    far = plain_layer_norm(draw, [[10000, 10001, 10002]]).unlike_pytorch()
    yield far.gives(5e-5, out=[-1.2247, 0, 1.2247])
    for n in (3, 37):
        constant = plain_layer_norm(draw, [[0.1] * n, [-7777.7] * n, [1e15 / 3] * n])
        yield constant.gives(0, out=0).unlike_pytorch()
    yield plain_layer_norm(draw, [[1, 1]], eps=0.0).gives(out=NAN)
    for value in (NAN, INF):
        yield layer_case(draw, spoiled(draw, value))


@rms_norm.edges
def _(draw):
    x = draw.array([[3, 4], [0, 0]])
    case = rms_norm(x, draw.array([1, 2]), 1e-12, draw.like(x))
    yield case.gives(out=[[0.848528, 2.262742], [0, 0]])
    for value in (NAN, INF):
        yield rms_case(draw, spoiled(draw, value))


def backward(draw, entry, forward, inputs, grad=None):
    x = forward["x"]
    grad = draw.normal(*x.shape) if grad is None else draw.array(grad)
    inputs = [forward[name] for name in inputs]
    grads = [draw.like(x)] + [draw.maybe(draw.like(array)) for array in inputs[1:]]
    case = entry(x, forward["weight"], forward["eps"], grad, *grads)
    return forward.then(case, [(forward["out"], grad)], zip(inputs, grads, strict=True))


@layer_norm_backward.follows(layer_norm)
def through_layer_norm(draw, forward, grad=None):
    return backward(draw, layer_norm_backward, forward, ("x", "weight", "bias"), grad)


@rms_norm_backward.follows(rms_norm)
def through_rms_norm(draw, forward, grad=None):
    return backward(draw, rms_norm_backward, forward, ("x", "weight"), grad)


@layer_norm_backward.edges
def _(draw):
    far = plain_layer_norm(draw, [[10000, 10001, 10002]], eps=0.0).unlike_pytorch()
    yield through_layer_norm(draw, far, [[1, 0, 0]]).gives(grad_x=[0.204124, -0.408248, 0.204124])
    constant = plain_layer_norm(draw, [[5, 5]], eps=0.25)
    yield through_layer_norm(draw, constant, [[1, 0]]).gives(grad_x=[1, -1])
    yield through_layer_norm(draw, layer_case(draw, spoiled(draw, NAN)))


@rms_norm_backward.edges
def _(draw):
    forward = rms_norm(draw.array([[1, 1]]), None, 0.0, draw.blank(1, 2))
    yield through_rms_norm(draw, forward, [[1, 0]]).gives(grad_x=[0.5, -0.5])
    yield through_rms_norm(draw, rms_case(draw, spoiled(draw, NAN)))
