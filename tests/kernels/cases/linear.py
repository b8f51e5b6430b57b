from pyneuro.backends import Activation
from tests.kernels.cases.activations import activate, activation
from tests.kernels.cases.matmul import LARGE_SIZES, sizes
from tests.kernels.draw import NAN
from tests.kernels.memory import Strides
from tests.kernels.table import Entry

LAYOUT = {"strides": Strides.DENSE_ROWS, "any_strides": ("x", "weight")}
linear = Entry("linear", ulps=32, **LAYOUT)
linear_backward = Entry("linear_backward", ulps=48, **LAYOUT)


@linear.oracle
def _(torch, x, weight, bias, out, residual, kind, activated):
    y = torch.nn.functional.linear(x, weight, bias)
    y = y if residual is None else y + residual
    return y, None if kind is None else activate(torch, kind, y)


def forward_case(draw, m, k, n):
    out = draw.blank(m, n)
    kind = draw.maybe(draw.pick(*Activation))
    activated = None if kind is None else draw.pick(out, draw.like(out))
    bias, residual = draw.maybe(draw.normal(n)), draw.pick(draw.normal(m, n), None)
    return linear(draw.normal(m, k), draw.weights(n, k), bias, out, residual, kind, activated)


@linear.drawn
def _(draw):
    for size in sizes(draw):
        yield forward_case(draw, *size)


@linear.edges
def _(draw):
    x, weight = draw.array([[1, 0, 2]]), draw.array([[0.5, -1, 0.25]])
    yield linear(x, weight, draw.array([-0.5]), draw.blank(1, 1), None, None, None).gives(out=0.5)
    weight, bias = draw.array([[1, 0, 2], [-1, 1, 0]]), draw.array([1, -3])
    for x, out, activated in [([[1, 2, 0]], [2, -2], [2, 0]), ([[1, 2, NAN]], NAN, NAN)]:
        case = linear(
            draw.array(x), weight, bias, draw.blank(1, 2), None, Activation.RELU, draw.blank(1, 2)
        )
        yield case.gives(out=out, activated=activated)
    out, residual = draw.blank(1, 2), draw.array([[1, 1]])
    case = linear(draw.normal(1, 0), draw.normal(2, 0), bias, out, residual, Activation.RELU, out)
    yield case.gives(out=[2, 0])


@linear.large
def _(draw):
    for size in LARGE_SIZES:
        yield forward_case(draw, *size)


def backward_case(draw, m, k, n):
    """A linear layer, which may follow an activation, and then its backward pass."""
    z, weight, bias = draw.normal(m, k), draw.weights(n, k), draw.normal(n)
    kind = draw.pick(None, draw.pick(*Activation))
    x = z if kind is None else draw.like(z)
    forward = linear(x, weight, bias, draw.blank(m, n), None, None, None)
    saved = None
    if kind is not None:
        forward = activation(kind, z, x).then(forward)
        saved = x if kind.slope_uses_output else z
    grad = draw.normal(m, n, scale=max(m / 8, 1) ** -0.5)  # keeps sums over the rows near 1
    grad_x = draw.maybe(draw.like(x)) if kind is None else draw.like(x)
    grads = [grad_x, draw.maybe(draw.like(weight)), draw.maybe(draw.like(bias))]
    case = linear_backward(x, weight, grad, *grads, kind, saved)
    return forward.then(case, [(forward["out"], grad)], zip((z, weight, bias), grads, strict=True))


@linear_backward.drawn
def _(draw):
    # Each of the three axes is the depth of one product, and the width of another.
    for turn, size in enumerate(sizes(draw)):
        yield backward_case(draw, *size[turn % 3 :], *size[: turn % 3])
    for size in [(0, 3, 4), (3, 0, 4), (3, 4, 0)] * 2:
        yield backward_case(draw, *size)


@linear_backward.edges
def _(draw):
    x, weight = draw.array([[1, 2, 0], [0, 1, 1]]), draw.array([[1, 0, 2], [-1, 1, 0]])
    grad = draw.array([[1, 2], [3, 4]])
    outputs = draw.like(x), draw.like(weight), draw.blank(2)
    case = linear_backward(x, weight, grad, *outputs, Activation.RELU, x).unlike_pytorch()
    yield case.gives(
        grad_x=[[-1, 2, 0], [0, 4, 6]], grad_weight=[[1, 5, 3], [2, 8, 4]], grad_bias=[4, 6]
    )


@linear_backward.large
def _(draw):
    for size in [*LARGE_SIZES, (2053, 33, 67)]:
        yield backward_case(draw, *size)
